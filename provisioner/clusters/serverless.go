package clusters

import (
	"cmp"
	"context"
	"errors"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
	"stoker/store"
)

// Serverless says what a user gets who connects without naming a cluster. It is off without a policy.
type Serverless struct {
	Policy string `yaml:"policy"` // by name. Can Use on it is the right to serverless compute
	Pool   string `yaml:"pool"`   // by name. Without one, the compute starts cold
}

const (
	// serverlessToken is the idempotency token that makes one of a user's clusters their serverless one.
	serverlessToken       = "stoker-serverless"
	serverlessIdleMinutes = 10
)

// ServerlessRequest is what a connection asks of its user's compute.
type ServerlessRequest struct {
	Prepare  bool // make it from the present settings, if it is missing or terminated
	Standard bool // and then start it cold, leaving the pool's standbys to others
}

// Serverless returns the id of the actor's own compute: an ordinary cluster, which Attach wakes and its
// idle timeout releases.
func (s *Service) Serverless(ctx context.Context, actor access.Actor, request ServerlessRequest) (id string, err error) {
	prepare := request.Prepare
	var own compute.Cluster
	var spec compute.Spec
	err = s.Log.Store.Read(ctx, func(tx *store.Tx) (err error) {
		if err := actor.RequireUser(); err != nil {
			return err
		}
		if own, err = tx.ClusterByToken(actor.ID, serverlessToken); err == nil && (own.State.Active() || !prepare) {
			prepare = false
			return nil
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		spec, err = s.serverlessSpec(tx, actor, request.Standard)
		return err
	})
	switch {
	case err != nil || own.ID != "" && !prepare:
		return own.ID, err
	case !prepare:
		return "", fault.New(fault.WrongState, "Your session has ended with its compute. Start a new session.")
	case own.ID == "":
		return s.Create(ctx, actor, Creation{Draft: compute.Draft{Spec: spec}, Source: compute.FromAPI, IdempotencyToken: serverlessToken})
	}
	err = s.Edit(ctx, actor, own.ID, Revision{Revise: func(compute.Spec) compute.Draft { return compute.Draft{Spec: spec} }, KeepRunning: true})
	if fault.Is(err, fault.WrongState) {
		err = nil // it is still stopping, or another of the actor's calls has started it
	}
	return own.ID, err
}

func (s *Service) serverlessSpec(tx *store.Tx, actor access.Actor, standard bool) (compute.Spec, error) {
	settings := s.Settings.Serverless
	spec := compute.Spec{
		ClusterName: "Serverless: " + actor.Name, NumWorkers: compute.ServerlessWorkers, AutoterminationMinutes: serverlessIdleMinutes, DataSecurityMode: string(compute.SingleUser),
		RuntimeEngine: compute.CometEngine,
	}
	if settings.Policy == "" {
		return spec, fault.New(fault.Forbidden, "The address names no cluster, and this server has no serverless compute. Add ;x-databricks-cluster-id=ID to it.")
	}
	p, err := tx.PolicyNamed(settings.Policy)
	if errors.Is(err, store.ErrNotFound) || err == nil && !actor.Can(access.UsePolicy, p) {
		return spec, fault.New(fault.Forbidden, "Serverless compute takes Can Use on the policy %s, which you lack or which does not exist.", settings.Policy)
	}
	if err != nil {
		return spec, err
	}
	if settings.Pool != "" && !standard {
		pool, err := tx.PoolNamed(settings.Pool)
		if errors.Is(err, store.ErrNotFound) || err == nil && !actor.Can(access.UsePool, pool) {
			return spec, fault.New(fault.Forbidden, "Serverless compute takes Can Attach To on the pool %s, which you lack or which does not exist.", settings.Pool)
		} else if err != nil {
			return spec, err
		}
		spec.InstancePoolID, spec.NodeTypeID = pool.ID, pool.Spec.NodeTypeID
		spec.SparkVersion = cmp.Or(pool.Spec.Runtimes...)
	}
	spec.PolicyID = p.ID
	return p.Rules().Prefill(policy.Subject{Catalog: s.Catalog, Spec: spec, Creator: actor.Name}), nil
}
