// Package logs keeps the files that agents send, and delivers them to where a spec asks.
//
// A log lives at CLUSTER/ENGINE/NODE/NAME/, as segments that are named for their offset in the whole.
// Rotation removes the oldest segment, so an offset never changes its meaning.
package logs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// Limits bound what one node can put on the server's disk.
type Limits struct {
	SegmentBytes  int64
	Segments      int // of one log
	LogsPerNode   int
	EventLogBytes int64 // it cannot be rotated, so it is cut off
}

// DefaultLimits keep the last 32 MiB of each log.
func DefaultLimits() Limits {
	return Limits{SegmentBytes: 4 << 20, Segments: 8, LogsPerNode: 70, EventLogBytes: 2 << 30}
}

// Archive is the folder of all logs.
type Archive struct {
	Dir    string
	Limits Limits
}

// Ref names one log.
type Ref struct {
	ClusterID, EngineID string
	Node                string // such as "driver" or "worker-2"
	Name                string // such as "stdout" or "executor-0.stderr"
}

var (
	logName  = regexp.MustCompile(`^(eventlog(\.task-\d{1,18})?|stdout|stderr|log4j|master|worker|task-\d{1,18}\.(out|result)|init-\d{1,2}-[\w-]{0,40}|executor-\d{1,9}\.std(out|err))$`)
	nodeName = regexp.MustCompile(`^(driver|worker-\d{1,9})$`)
)

// valid reports whether the parts that come from a node or a user are safe in a path.
func (r Ref) valid() bool {
	return nodeName.MatchString(r.Node) && logName.MatchString(r.Name) && (r.Node == string(compute.Driver) || !r.isEventLog())
}

func (r Ref) isEventLog() bool { return node.IsEventLog(r.Name) }

// EventLog names an engine's Spark event log.
func EventLog(clusterID, engineID string) Ref {
	return Ref{ClusterID: clusterID, EngineID: engineID, Node: string(compute.Driver), Name: node.EventLogFile}
}

func (a *Archive) path(r Ref) string {
	return filepath.Join(a.Dir, r.ClusterID, r.EngineID, r.Node, r.Name)
}

type segment struct {
	path       string
	start, end int64
	modified   time.Time
}

func (a *Archive) segments(r Ref) (segments []segment, err error) {
	if !r.valid() {
		return nil, nil
	}
	entries, err := readDir(a.path(r))
	for _, entry := range entries {
		start, badName := strconv.ParseInt(entry.Name(), 10, 64)
		info, rotatedAway := entry.Info()
		if badName == nil && rotatedAway == nil {
			segments = append(segments, segment{filepath.Join(a.path(r), entry.Name()), start, start + info.Size(), info.ModTime()})
		}
	}
	return segments, err
}

// readDir lists a folder in order of name. One that does not exist is empty.
func readDir(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Append stores a chunk. It drops what the archive already has, and files that it does not keep.
func (a *Archive) Append(peer node.Peer, chunk node.Chunk) error {
	ref := Ref{ClusterID: peer.ClusterID, EngineID: peer.EngineID, Node: peer.Name(), Name: chunk.File}
	if !ref.valid() || chunk.Offset < 0 || ref.isEventLog() && chunk.Offset > a.Limits.EventLogBytes {
		return nil
	}
	segments, err := a.segments(ref)
	if err != nil {
		return err
	}
	var last segment
	if len(segments) > 0 {
		last = segments[len(segments)-1]
	} else if err := errors.Join(a.makeRoom(ref), os.MkdirAll(a.path(ref), 0o700)); err != nil {
		return err
	}
	data := chunk.Data[min(max(0, last.end-chunk.Offset), int64(len(chunk.Data))):]
	if len(data) == 0 {
		return nil
	}

	full := last.end-last.start >= a.Limits.SegmentBytes && !ref.isEventLog()
	if len(segments) == 0 || full || chunk.Offset > last.end {
		last.path = filepath.Join(a.path(ref), fmt.Sprintf("%019d", max(chunk.Offset, last.end)))
		for _, old := range segments[:max(0, len(segments)+1-a.Limits.Segments)] {
			err = errors.Join(err, os.Remove(old.path))
		}
	}
	file, openErr := os.OpenFile(last.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if openErr != nil {
		return openErr
	}
	_, writeErr := file.Write(data)
	return errors.Join(err, writeErr, file.Close())
}

// makeRoom removes the stalest log of an executor or a task, from a node that has its fill of logs.
func (a *Archive) makeRoom(newcomer Ref) error {
	logs, err := a.nodeLogs(newcomer)
	if err != nil || len(logs) < a.Limits.LogsPerNode {
		return err
	}
	logs = slices.DeleteFunc(logs, func(log Log) bool { return filepath.Ext(log.Name) == "" })
	if len(logs) == 0 {
		return nil
	}
	return os.RemoveAll(a.path(slices.MinFunc(logs, func(a, b Log) int { return a.Modified.Compare(b.Modified) }).Ref))
}

// RemoveCluster removes all logs of a cluster.
func (a *Archive) RemoveCluster(clusterID string) error {
	return os.RemoveAll(filepath.Join(a.Dir, clusterID))
}

// Prune removes the logs of the engines that known does not list. It looks at the disk first: an
// engine's row comes before its logs, so one that is new meanwhile is never taken for forgotten.
func (a *Archive) Prune(known func() ([]string, error)) error {
	found, err := fs.Glob(os.DirFS(a.Dir), "*/*")
	if err != nil {
		return err
	}
	engineIDs, err := known()
	if err != nil {
		return err
	}
	slices.Sort(engineIDs)
	for _, dir := range found {
		if _, kept := slices.BinarySearch(engineIDs, filepath.Base(dir)); !kept {
			err = errors.Join(err, os.RemoveAll(filepath.Join(a.Dir, dir)))
		}
	}
	return err
}
