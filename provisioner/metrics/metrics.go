// Package metrics records what agents measure, and reads it back at the right resolution.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"stoker/internal/compute"
	"stoker/internal/notify"
	"stoker/provisioner/node"
	"stoker/store"
)

const day = 24 * time.Hour

// tiers are the resolutions that every sample is averaged into, finest first, and how long each is kept.
var tiers = []struct{ step, kept time.Duration }{
	{time.Second, 2 * time.Hour},
	{10 * time.Second, 2 * day},
	{time.Minute, 8 * day},
	{30 * time.Minute, 31 * day},
}

const maxPoints = 1500

// Recorder gathers samples, and writes them once a second.
type Recorder struct {
	Store *store.Metrics
	// Changes publishes a cluster's id after each new point.
	Changes notify.Board

	mu      sync.Mutex
	latest  map[string]*reading // by node
	arrived chan struct{}
}

// reading is a connected node's last sample.
type reading struct {
	node.Peer
	sample  node.Sample
	written bool
}

// NewRecorder returns a recorder that writes to db.
func NewRecorder(db *store.Metrics) *Recorder {
	return &Recorder{Store: db, latest: map[string]*reading{}, arrived: make(chan struct{}, 1)}
}

// Sampled takes an agent's sample.
func (r *Recorder) Sampled(peer node.Peer, sample node.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest[peer.ID] = &reading{Peer: peer, sample: sample}
	notify.Signal(r.arrived)
}

// Left drops a node from its cluster's sums.
func (r *Recorder) Left(peer node.Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.latest, peer.ID)
}

// Current returns the values of each connected node.
func (r *Recorder) Current() map[node.Peer]compute.Values {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current()
}

func (r *Recorder) current() map[node.Peer]compute.Values {
	drivers := map[string]*reading{} // by engine
	for _, latest := range r.latest {
		if latest.Role == compute.Driver {
			drivers[latest.EngineID] = latest
		}
	}
	all := map[node.Peer]compute.Values{}
	for _, latest := range r.latest {
		values := compute.Values{}
		maps.Copy(values, latest.sample.Own)
		// Where all nodes have one address, as on macOS, the driver's row stands for them all.
		if driver := drivers[latest.EngineID]; driver == latest || driver != nil && driver.sample.Address != latest.sample.Address {
			maps.Copy(values, driver.sample.ByAddress[latest.sample.Address])
		}
		maps.DeleteFunc(values, func(metric compute.Metric, _ float64) bool { return metric < 0 || metric >= compute.MetricCount })
		all[latest.Peer] = values
	}
	return all
}

// Run writes samples until the context ends.
func (r *Recorder) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.arrived:
		}
		// A cluster's nodes report at different moments of the second.
		at := time.Now().Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(at))
		if err := r.write(ctx, at); err != nil && ctx.Err() == nil {
			slog.Error("record metrics", "error", err)
		}
	}
}

func (r *Recorder) write(ctx context.Context, at time.Time) error {
	samples := r.unwritten()
	var steps []time.Duration
	for _, tier := range tiers {
		steps = append(steps, tier.step)
	}
	err := r.Store.Add(ctx, at, samples, steps)
	for series := range samples {
		if series.NodeID == "" {
			r.Changes.Publish(series.ClusterID)
		}
	}
	return err
}

// unwritten returns the new samples, and for each cluster that has one, the sum of all its nodes.
func (r *Recorder) unwritten() map[store.Series]compute.Values {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.current()
	samples := map[store.Series]compute.Values{}
	for peer, values := range current {
		if latest := r.latest[peer.ID]; !latest.written {
			latest.written = true
			samples[store.Series{ClusterID: peer.ClusterID, NodeID: peer.ID}] = values
			samples[store.Series{ClusterID: peer.ClusterID}] = compute.Values{}
		}
	}
	for peer, values := range current {
		if sum := samples[store.Series{ClusterID: peer.ClusterID}]; sum != nil {
			for metric, value := range values {
				sum[metric] += value
			}
		}
	}
	return samples
}

// History is a series over a stretch of time.
type History struct {
	From, To time.Time
	Step     time.Duration
	Points   []compute.Point
}

// History returns a series at the finest resolution that is still kept and not too dense to draw.
// It leaves out the points before since.
func (r *Recorder) History(ctx context.Context, series store.Series, from, to, since time.Time) (history History, err error) {
	history = History{From: from, To: to}
	for _, tier := range tiers {
		if history.Step = tier.step; to.Sub(from)/tier.step <= maxPoints && time.Since(from) <= tier.kept {
			break
		}
	}
	if since.After(from) {
		from = since
	}
	history.Points, err = r.Store.Points(ctx, series, history.Step, from, to)
	return history, err
}

// Forget removes what has outlived its tier.
func (r *Recorder) Forget(ctx context.Context) (err error) {
	for _, tier := range tiers {
		err = errors.Join(err, r.Store.Forget(ctx, tier.step, time.Now().Add(-tier.kept)))
	}
	return err
}
