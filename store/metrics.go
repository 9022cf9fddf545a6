package store

import (
	"context"
	"errors"
	"time"

	"stoker/internal/compute"
)

// Metrics is the second database. It is written often and matters less, so it does not wait for the disk.
type Metrics struct{ database }

// OpenMetrics opens or creates the metrics database in a data directory.
func OpenMetrics(ctx context.Context, dataDir string) (*Metrics, error) {
	db, err := metricsFile.open(ctx, dataDir)
	if err != nil {
		return nil, err
	}
	return &Metrics{db}, nil
}

// Series names one node's metrics, or with no NodeID the whole cluster's.
type Series struct{ ClusterID, NodeID string }

// totals holds each metric's sum and count.
type totals map[compute.Metric][2]float64

// Add takes one sample of each series into its bucket at each step.
func (m *Metrics) Add(ctx context.Context, at time.Time, samples map[Series]compute.Values, steps []time.Duration) error {
	_, err := transact(ctx, m.writer, func(tx *Tx) error {
		for series, values := range samples {
			for _, step := range steps {
				if err := addSample(tx, []any{series.ClusterID, series.NodeID, int64(step.Seconds()), at.Truncate(step).Unix()}, values); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}

func addSample(tx *Tx, bucket []any, values compute.Values) error {
	sums, err := only(collect(tx, `SELECT totals FROM buckets WHERE (cluster_id, node_id, step, at) = (?, ?, ?, ?)`,
		bucket, func(t *totals) []any { return []any{document{t}} }))
	if errors.Is(err, ErrNotFound) {
		sums = totals{}
	} else if err != nil {
		return err
	}
	for metric, value := range values {
		sums[metric] = [2]float64{sums[metric][0] + value, sums[metric][1] + 1}
	}
	return tx.exec(`INSERT OR REPLACE INTO buckets VALUES (?, ?, ?, ?, ?)`, append(bucket, document{sums})...)
}

// Points returns a series' averages at one step, oldest first.
func (m *Metrics) Points(ctx context.Context, series Series, step time.Duration, from, to time.Time) (points []compute.Point, err error) {
	type bucket struct {
		at   int64
		sums totals
	}
	_, err = transact(ctx, m.reader, func(tx *Tx) error {
		buckets, err := collect(tx, `
			SELECT at, totals FROM buckets WHERE (cluster_id, node_id, step) = (?, ?, ?) AND at BETWEEN ? AND ? ORDER BY at`,
			[]any{series.ClusterID, series.NodeID, int64(step.Seconds()), from.Truncate(step).Unix(), to.Unix()},
			func(b *bucket) []any { return []any{&b.at, document{&b.sums}} })
		for _, b := range buckets {
			point := compute.Point{At: time.Unix(b.at, 0), Values: compute.Values{}}
			for metric, sum := range b.sums {
				point.Values[metric] = sum[0] / sum[1]
			}
			points = append(points, point)
		}
		return err
	})
	return points, err
}

// Forget removes the buckets of one step from before a time.
func (m *Metrics) Forget(ctx context.Context, step time.Duration, before time.Time) error {
	_, err := m.writer.ExecContext(ctx, `DELETE FROM buckets WHERE step = ? AND at < ?`, int64(step.Seconds()), before.Unix())
	return err
}

// ForgetCluster removes all of a cluster's buckets.
func (m *Metrics) ForgetCluster(ctx context.Context, clusterID string) error {
	_, err := m.writer.ExecContext(ctx, `DELETE FROM buckets WHERE cluster_id = ?`, clusterID)
	return err
}
