package logs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob" // opens s3:// URLs

	"stoker/internal/compute"
	"stoker/internal/notify"
	"stoker/store"
)

const (
	deliveryInterval = 5 * time.Minute
	deliveryTimeout  = 2 * time.Minute
)

// Courier delivers logs to the destinations that specs name: every five minutes, and when a run ends.
type Courier struct {
	Store   *store.Store
	Archive *Archive
	// Destinations are the allowed roots as configured. A bucket's may end in ?options for reaching it.
	Destinations []string

	mu       sync.Mutex
	attempts map[string]attempt // by engine
}

type attempt struct {
	at          time.Time
	destination string // where it succeeded; empty if it failed
}

// Roots returns destinations without their options, as specs name them.
func Roots(destinations []string) (roots []string) {
	for _, destination := range destinations {
		root, _, _ := strings.Cut(destination, "?")
		roots = append(roots, root)
	}
	return roots
}

// Run delivers until the context ends.
func (c *Courier) Run(ctx context.Context) error {
	if len(c.Destinations) == 0 {
		return nil
	}
	changed, cancel := c.Store.Changes.Subscribe(notify.Any)
	defer cancel()
	ticker := time.NewTicker(deliveryInterval / 30)
	defer ticker.Stop()
	for {
		if err := c.DeliverDue(ctx, ""); err != nil && ctx.Err() == nil {
			slog.Error("deliver logs", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-ticker.C:
		}
	}
}

// DeliverDue delivers what is due, of one cluster or of all. A failure is recorded on its engine.
func (c *Courier) DeliverDue(ctx context.Context, clusterID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	engines, err := store.Get(ctx, c.Store, (*store.Tx).EnginesToDeliver)
	if err != nil {
		return err
	}
	earlier := c.attempts
	c.attempts = map[string]attempt{}
	for _, engine := range engines {
		last, tried := earlier[engine.ID]
		if !tried {
			last.at = engine.CreatedAt
		}
		if due := time.Since(last.at) >= deliveryInterval || engine.EndedAt.After(last.at); due && (clusterID == "" || clusterID == engine.ClusterID) {
			var recordErr error
			last, recordErr = c.deliver(ctx, engine, last.destination)
			err = errors.Join(err, recordErr)
		}
		c.attempts[engine.ID] = last
	}
	return err
}

func (c *Courier) deliver(ctx context.Context, engine compute.Engine, lastDestination string) (attempt, error) {
	this := attempt{at: time.Now()}
	cluster, err := store.Get(ctx, c.Store, func(tx *store.Tx) (compute.Cluster, error) { return tx.Cluster(engine.ClusterID) })
	if err != nil {
		return this, err
	}
	destination, since := cluster.Spec.ClusterLogConf.Destination(), time.Time{}
	if destination == lastDestination {
		since = engine.LogsDeliveredAt.Add(-2 * time.Second) // some file systems keep coarse times
	}
	var failure error
	if destination != "" {
		failure = c.upload(ctx, engine, destination, since)
	}
	if failure == nil {
		this.destination = destination
	}
	return this, c.Store.Write(ctx, func(tx *store.Tx) error {
		engine, err := tx.Engine(engine.ID)
		if err != nil {
			return err
		}
		if failure != nil {
			engine.DeliveryFailure = failure.Error()
		} else {
			engine.LogsDeliveredAt, engine.DeliveryFailure = this.at, ""
		}
		return tx.SaveEngine(engine)
	})
}

// upload sends the segments that changed since a time. Each is an object of its own, so the destination
// keeps what the archive rotates away.
func (c *Courier) upload(ctx context.Context, engine compute.Engine, destination string, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	bucket, prefix, err := c.open(ctx, destination)
	if err != nil {
		return err
	}
	defer bucket.Close()
	logs, err := c.Archive.List(engine.ClusterID, engine.ID)
	if err != nil {
		return err
	}
	for _, log := range logs {
		if log.isEventLog() && len(engine.Sealed) > 0 {
			continue // it is compressed on the node, so secrets cannot be blanked out of it
		}
		segments, err := c.Archive.segments(log.Ref)
		if err != nil {
			return err
		}
		for _, s := range segments {
			if s.modified.Before(since) {
				continue
			}
			if err := uploadFile(ctx, bucket, path.Join(prefix, objectName(engine, log.Ref, s)), s.path); err != nil {
				return err
			}
		}
	}
	return nil
}

// objectName follows Databricks' driver, executor, init_scripts and eventlog folders, with a folder in each for the run.
func objectName(engine compute.Engine, ref Ref, s segment) string {
	run := engine.CreatedAt.UTC().Format("20060102-150405-") + engine.ID
	name := ref.Name
	if s.start > 0 {
		name = fmt.Sprintf("%s.%012d", name, s.start)
	}
	switch {
	case ref.isEventLog():
		return path.Join(ref.ClusterID, "eventlog", run, name+".zstd")
	case strings.HasPrefix(ref.Name, "init-"):
		return path.Join(ref.ClusterID, "init_scripts", run, ref.Node, name)
	case ref.Node == string(compute.Driver):
		return path.Join(ref.ClusterID, "driver", run, name)
	default:
		return path.Join(ref.ClusterID, "executor", run, ref.Node, name)
	}
}

func uploadFile(ctx context.Context, bucket *blob.Bucket, key, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil // rotated away just now
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return bucket.Upload(ctx, key, file, &blob.WriterOptions{ContentType: "application/octet-stream"})
}

func (c *Courier) open(ctx context.Context, destination string) (bucket *blob.Bucket, prefix string, err error) {
	roots := Roots(c.Destinations)
	root, below, allowed := compute.Catalog{LogDestinations: roots}.LogDestination(destination)
	if !allowed {
		return nil, "", fmt.Errorf("%s is no longer an allowed destination", destination)
	}
	location, isBucket := strings.CutPrefix(root, "s3://")
	if !isBucket {
		bucket, err = fileblob.OpenBucket(root, &fileblob.Options{CreateDir: true, NoTempDir: true, DirFileMode: 0o750, Metadata: fileblob.MetadataDontWrite})
		return bucket, below, err
	}
	name, inside, _ := strings.Cut(location, "/")
	options := strings.TrimPrefix(c.Destinations[slices.Index(roots, root)], root)
	bucket, err = blob.OpenBucket(ctx, "s3://"+name+options)
	return bucket, path.Join(inside, below), err
}
