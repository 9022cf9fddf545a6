// Package cost holds the use cases that say what compute has cost, and what it need cost.
package cost

import (
	"cmp"
	"context"

	"stoker/internal/access"
	"stoker/internal/usage"
	"stoker/provisioner/clusters"
	"stoker/provisioner/quotas"
	"stoker/store"
)

// Service holds the use cases.
type Service struct {
	Store    *store.Store
	Clusters *clusters.Service
	Quotas   *quotas.Service
	Prices   usage.Prices
}

// Report adds up everybody's usage for an admin, and for others that of the clusters and pools which they created.
func (s *Service) Report(ctx context.Context, actor access.Actor, query usage.Query) (*usage.Report, error) {
	if err := cmp.Or(actor.RequireUser(), query.Problems().Err()); err != nil {
		return nil, err
	}
	whose, report := actor.ID, usage.NewReport(query)
	if actor.Admin() {
		whose = 0
	}
	return report, s.Store.Read(ctx, func(tx *store.Tx) error {
		return tx.EachSpan(whose, query.From, query.To, func(span usage.Span) { report.Add(span, tx.Now) })
	})
}
