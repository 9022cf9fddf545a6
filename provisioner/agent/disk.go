package agent

import (
	"context"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"stoker/internal/compute"
	"stoker/provisioner/spark"
)

const (
	diskInterval = 5 * time.Second
	// An elastic disk grows by its type's size when it is this full, up to so many times that size.
	nearlyFull  = 0.9
	largestDisk = 5
)

func (m *monitor) diskSize(n spark.Node) int64 { return int64(n.Type.DiskGB)<<30 + m.diskGrown.Load() }

// followDisk holds the node's scratch space to its size. The folder that an engine's nodes share is
// shown as the driver's, but not held against it.
func (m *monitor) followDisk(ctx context.Context) {
	warned := false
	for ; ctx.Err() == nil; time.Sleep(diskInterval) {
		n := m.supervisor.Spark()
		if !n.Role.InEngine() || n.Standby || m.supervisor.justClaimed() {
			continue
		}
		scratch := diskUsage(n.Dir, n.LibrariesDir())
		if m.diskUsed.Store(scratch); n.Role == compute.Driver {
			m.diskUsed.Add(diskUsage(n.SharedDir, ""))
		}
		if n.Type.DiskGB > 0 {
			warned = m.holdDisk(n, scratch, warned)
		}
	}
}

// holdDisk grows a disk that is nearly full, or says once why not. A node that overfills its own ends, as a pod would.
func (m *monitor) holdDisk(n spark.Node, used int64, warned bool) (hasWarned bool) {
	step, s := int64(n.Type.DiskGB)<<30, m.supervisor
	for size := m.diskSize(n); float64(used) >= nearlyFull*float64(size); size = m.diskSize(n) {
		kind, why := compute.EventDidNotExpandDisk, "enable_elastic_disk is off"
		if host, err := disk.Usage(n.Dir); n.ElasticDisk && size >= largestDisk*step {
			why = "it has grown to its limit"
		} else if n.ElasticDisk && (err != nil || float64(host.Free)-s.bootstrap.DiskReserve*float64(host.Total) < float64(size+step-used)) {
			kind, why = compute.EventFailedToExpandDisk, "its host has no room"
		} else if n.ElasticDisk {
			m.diskGrown.Add(step)
			s.tell(compute.EventExpandedDisk, "the disk was nearly full, and grew from %d to %d GiB.", size>>30, (size+step)>>30)
			continue
		}
		if !warned {
			s.tell(kind, "the disk of %d GiB is nearly full, and does not grow: %s.", size>>30, why)
		}
		if used > size {
			code := map[compute.Role]compute.TerminationCode{compute.Driver: compute.DriverOutOfDisk, compute.Worker: compute.NodeUnreachable}[n.Role]
			s.fail(compute.Because(code, "The %s node overfilled its disk of %d GiB, which did not grow: %s. Choose a type with more disk than %s.",
				n.Name, size>>30, why, n.Type.ID))
		}
		return true
	}
	return false
}

func diskUsage(dir, except string) (used int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // files come and go
		}
		if path == except {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			used += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return used
}
