package cost_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/usage"
	"stoker/provisioner/rig"
	"stoker/store"
)

// BenchmarkReport divides a month of so many spans, ten to a cluster, by a tag.
func BenchmarkReport(b *testing.B) {
	for _, count := range []int{1000, 100000} {
		r, from := rig.New(b), time.Now().AddDate(0, 0, -30)
		require.NoError(b, r.Store.Write(b.Context(), func(tx *store.Tx) (err error) {
			for i := 1; i <= count && err == nil; i++ {
				cluster := compute.Cluster{ID: fmt.Sprint(i / 10), Spec: compute.Spec{CustomTags: compute.Settings{"team": fmt.Sprint(i / 10 % 20)}}}
				span := usage.Span{NodeID: fmt.Sprint(i), UserID: r.Admin.ID, StartedAt: from.Add(time.Duration(i) * (700 * time.Hour / time.Duration(count)))}
				span.Meter = usage.Meter{Cluster: usage.Named{ID: cluster.ID}, Tags: cluster.OwnTags(), Machine: 1}
				err = tx.SaveSpan(span)
				span.ID, span.EndedAt = int64(i), span.StartedAt.Add(time.Hour)
				err = errors.Join(err, tx.SaveSpan(span))
			}
			return err
		}))
		b.Run(fmt.Sprint(count, " spans"), func(b *testing.B) {
			for b.Loop() {
				report, err := r.Cost.Report(b.Context(), r.Admin, usage.Query{By: "tag:team", From: from, To: time.Now()})
				require.NoError(b, err)
				require.InDelta(b, count, report.NodeHours, 0.01)
			}
		})
	}
}
