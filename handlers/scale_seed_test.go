//go:build scale

package handlers_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/job"
	"stoker/internal/usage"
	"stoker/provisioner/clusters"
	"stoker/provisioner/jobs"
	"stoker/provisioner/policies"
	"stoker/provisioner/quotas"
	"stoker/provisioner/rig"
	"stoker/store"
)

// What an installation holds, for each so many clusters. Its people are the same at every size.
const (
	users, teams, admins = 1000, 20, 20

	oneRunningIn     = 10 // with ten nodes each. Of the others, a third were jobs'
	onePoolIn        = 100
	oneJobIn         = 2
	runsOfAJob       = 10
	eventsOfACluster = 100
	entriesOfOne     = 20 // in the audit log
	ownedByManager   = 10 // clusters, and as many jobs
)

// seeding fills a fixture. What runs is started through the use cases, and what is past is copied from what ran.
type seeding struct {
	*fixture
	size            int
	people          []access.Actor
	sessions        []string
	pools, policies []string
}

func (f *fixture) seed(size int) *seeding {
	s := &seeding{fixture: f, size: size}
	s.addPeople()
	s.addRunning()
	s.addTerminated()
	s.addJobs()
	s.addAuditEntries()
	s.Grant(access.Clusters, s.cluster.ID, "users", access.CanAttachTo)
	return s
}

// owner spreads objects over everybody, and gives the manager the latest few.
func (s *seeding) owner(i int) access.Actor {
	if i < ownedByManager {
		return s.Actor("manager")
	}
	return s.people[(i+i/users)%users]
}

func (s *seeding) addPeople() {
	ctx, members := s.t.Context(), make([][]access.Link, teams)
	for i := range users {
		user, err := s.Identity.CreatePrincipal(ctx, s.Admin, access.User, func(p *access.Principal) error {
			if p.Name, p.Entitlements = fmt.Sprintf("user-%d@example.com", i), []access.Entitlement{access.CreateClusters}; i < admins {
				p.Groups = []access.Link{{Ref: access.Admins.Ref}}
			}
			return nil
		})
		require.NoError(s.t, err)
		actor := s.Actor(user.Name)
		_, session := s.signIn(actor)
		s.people, s.sessions, members[i%teams] = append(s.people, actor), append(s.sessions, session), append(members[i%teams], access.Link{Ref: user.Ref})
	}
	limits := compute.Amounts{compute.Memory: compute.Unlimited}
	require.NoError(s.t, s.Quotas.Set(ctx, s.Admin, quotas.Draft{Limits: limits}))
	for i := range teams {
		team, err := s.Identity.CreatePrincipal(ctx, s.Admin, access.Group, func(p *access.Principal) error { p.Name, p.Members = fmt.Sprint("team-", i), members[i]; return nil })
		require.NoError(s.t, errors.Join(err, s.Quotas.Set(ctx, s.Admin, quotas.Draft{Kind: access.Group, Name: team.Name, Limits: limits})))
	}
}

// addRunning starts a pool, a policy and a warehouse for each hundred clusters, and a tenth of those.
func (s *seeding) addRunning() {
	ctx := s.t.Context()
	s.policies = []string{s.ids.Replace("{policy}")}
	for i := range s.size / onePoolIn {
		team := fmt.Sprint("team-", i%teams)
		policy, err := s.Policies.Create(ctx, s.Admin, policies.Draft{Name: fmt.Sprint("policy-", i), Definition: `{"autotermination_minutes": {"type": "range", "maxValue": 600}}`})
		warehouse, warehouseErr := s.Warehouses.Create(ctx, s.Admin, rig.Fields(fmt.Sprintf(`{"name": "warehouse-%d"}`, i)))
		require.NoError(s.t, errors.Join(err, warehouseErr))
		pool := s.Pool(fmt.Sprintf(`{"instance_pool_name": "pool-%d", "min_idle_instances": 2, "preloaded_spark_versions": ["auto:latest-lts"]}`, i))
		s.pools, s.policies = append(s.pools, pool), append(s.policies, policy.ID)
		s.Grant(access.Policies, policy.ID, team, access.CanUse)
		s.Grant(access.Pools, pool, team, access.CanAttachTo)
		s.Grant(access.Warehouses, warehouse, team, access.CanUse)
	}
	var ids []string
	for i := 0; i < s.size; i += oneRunningIn {
		spec, creator := s.spec(i), s.owner(i)
		switch n := i / oneRunningIn; n % 5 {
		case 1:
			spec.Autoscale, spec.NumWorkers = &compute.Autoscale{MinWorkers: 9, MaxWorkers: 12}, 0
		case 2:
			spec.InstancePoolID, creator = s.pools[n/10], s.people[n%admins]
		case 3, 4:
			spec.PolicyID, creator = s.policyOf(n), s.people[n%admins]
		}
		id, err := s.Clusters.Create(ctx, creator, clusters.Creation{Draft: compute.Draft{Spec: spec}, Source: compute.FromAPI})
		require.NoError(s.t, err)
		if ids = append(ids, id); len(ids)%20 == 0 {
			s.Await(id, compute.Running)
		}
	}
	for _, id := range ids {
		s.Await(id, compute.Running)
	}
}

// policyOf puts every third object under the fixture's policy, whose reports so grow with the rest.
func (s *seeding) policyOf(i int) string {
	if i%3 == 0 {
		return s.policies[0]
	}
	return s.policies[1+i/3%len(s.pools)]
}

func (s *seeding) spec(i int) compute.Spec {
	return compute.Spec{
		ClusterName: fmt.Sprintf("cluster-%05d", i), NumWorkers: 9, AutoterminationMinutes: 120,
		CustomTags: compute.Settings{"team": fmt.Sprint(i % teams)}, SparkConf: compute.Settings{"spark.sql.shuffle.partitions": "64"},
	}
}

// ago spreads the past over 29 days, the latest first.
func (s *seeding) ago(i int) time.Time {
	return time.Now().Add(-time.Minute - time.Duration(i)*(29*24*time.Hour/time.Duration(s.size)))
}

// fill writes rows for each of so many objects, the oldest first, in a few large transactions.
func (s *seeding) fill(count int, write func(tx *store.Tx, i int) error) {
	for i := count - 1; i >= 0; {
		require.NoError(s.t, s.Store.Write(s.t.Context(), func(tx *store.Tx) (err error) {
			for last := max(0, i-500); i >= last && err == nil; i-- {
				err = write(tx, i)
			}
			return err
		}))
	}
}

func (s *seeding) addTerminated() {
	ctx := s.t.Context()
	text, _ := json.Marshal(s.spec(0))
	id := s.Running(string(text)).ID
	require.NoError(s.t, s.Clusters.Terminate(ctx, s.Admin, id))
	model := s.Await(id, compute.Terminated)
	history, err := s.Clusters.Events(ctx, s.Admin, id, compute.EventFilter{Limit: eventsOfACluster})
	require.NoError(s.t, errors.Join(err, s.Clusters.Delete(ctx, s.Admin, id)))

	s.fill(s.size, func(tx *store.Tx, i int) error {
		c, engine, end := model.Cluster, model.Run.Engine, s.ago(i)
		events := make([]compute.Event, eventsOfACluster)
		c.ID, c.CreatorID, c.CreatedAt, c.TerminatedAt = compute.NewClusterID(end), s.owner(i).ID, end.Add(-time.Hour), end
		if i%oneRunningIn == 0 { // in place of the running ones, the fixture's cluster has a long history
			c.ID = s.cluster.ID
		}
		for j := range events {
			events[j] = history.Events[j%len(history.Events)]
			events[j].ClusterID, events[j].At = c.ID, end
		}
		if i%oneRunningIn == 0 {
			return tx.AddEvents(events...)
		}
		c.Spec.ClusterName, c.Spec.CustomTags, c.Spec.PolicyID = s.spec(i).ClusterName, s.spec(i).CustomTags, s.policyOf(i)
		if c.EngineID = compute.NewID(); i%oneRunningIn <= 3 {
			c.Source = compute.FromJob
		}
		engine.ID, engine.StartID, engine.ClusterID = c.EngineID, c.EngineID, c.ID
		errs := []error{tx.SaveCluster(c, events...), tx.SaveEngine(engine), tx.SaveGrants(access.Clusters, c.ID, access.Grants{c.CreatorID: access.CanManage})}
		var nodeIDs []string
		for _, n := range model.Run.Nodes {
			n.ID, n.EngineID = compute.NewID(), engine.ID
			meter := usage.Meter{Workload: usage.AllPurpose, NodeType: n.Type.ID, Cluster: usage.Named{ID: c.ID, Name: c.Title()}, Tags: c.OwnTags(), Machine: 0.1}
			nodeIDs, errs = append(nodeIDs, n.ID), append(errs, tx.SaveNode(c.ID, n), tx.SaveSpan(usage.Span{NodeID: n.ID, UserID: c.CreatorID, Meter: meter, StartedAt: c.CreatedAt}))
		}
		spans, err := tx.OpenSpans(nodeIDs)
		for _, span := range spans {
			span.EndedAt = end
			errs = append(errs, tx.SaveSpan(span))
		}
		return errors.Join(append(errs, err)...)
	})
}

// addJobs gives each job its past runs, and has one run going on for each hundred clusters.
func (s *seeding) addJobs() {
	ctx, count := s.t.Context(), s.size/oneJobIn
	modelID, _ := strconv.ParseInt(s.ids.Replace("{jobrun}"), 10, 64)
	model, err := s.Jobs.GetRun(ctx, s.Admin, modelID)
	require.NoError(s.t, err)
	all := make([]job.Job, count)
	s.fill(count, func(tx *store.Tx, i int) (err error) {
		j := model.Job
		j.CreatorID, j.CreatedAt = s.owner(i).ID, s.ago(i*oneJobIn)
		j.Settings, _ = job.Read(rig.Fields(fmt.Sprintf(`{"name": "job-%05d", "tasks": [{"task_key": "a", "notebook_task": {"notebook_path": "/Shared/n.ipynb"},
			"new_cluster": {"num_workers": 9, "policy_id": %q, "autotermination_minutes": 0}}]}`, i, s.policies[i%2*(1+i/2%len(s.pools))])))
		j.ID, err = tx.NewID()
		all[i] = j
		return errors.Join(err, tx.SaveJob(j), tx.SaveGrants(access.Jobs, fmt.Sprint(j.ID), access.Grants{j.CreatorID: access.IsOwner}))
	})
	s.fill(count*runsOfAJob, func(tx *store.Tx, i int) error {
		j, run := all[i%count], model.Run
		run.ID, run.JobID, run.Settings, run.CreatorID, run.RunAsID = 0, j.ID, j.Settings, j.CreatorID, j.CreatorID
		run.Attempts, run.CreatedAt = []job.Attempt{run.Attempts[0]}, s.ago(i*oneJobIn/runsOfAJob)
		run.Attempts[0].ID = 0
		return tx.SaveRun(&run)
	})

	for range s.size / onePoolIn {
		id, err := s.Jobs.Create(ctx, s.Admin, rig.Fields(strings.Replace(rig.JobSettings, "the-job", "running", 1)))
		require.NoError(s.t, err)
		id, err = s.Jobs.RunNow(ctx, s.Admin, id, jobs.Request{})
		require.NoError(s.t, err)
		require.Eventually(s.t, func() bool {
			run, err := s.Jobs.GetRun(ctx, s.Admin, id)
			return err == nil && run.State == job.Running
		}, time.Minute, 10*time.Millisecond)
	}
}

func (s *seeding) addAuditEntries() {
	actions := []string{"cluster.start", "cluster.terminate", "job.run", "session.sign-in"}
	s.fill(s.size*entriesOfOne, func(tx *store.Tx, i int) error {
		return tx.AddAuditEntry(access.Entry{
			Actor: s.people[i%(users/teams)].Name, Action: actions[i%len(actions)], Target: compute.NewClusterID(tx.Now), Refused: i%50 == 0, Detail: "Starting a driver and 9 workers.",
		})
	})
}
