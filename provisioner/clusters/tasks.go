package clusters

import (
	"cmp"
	"slices"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/permissions"
	"stoker/store"
)

// Tasks is what a job's run, a notebook or a statement does to clusters, inside its own transaction and with the rights of its user.
// It goes through the same steps as the use cases. The caller wakes the clusters after the commit.
type Tasks struct {
	Service *Service
	Tx      *store.Tx
	User    access.Actor
	// OnWarehouse says that the work is only SQL, and that an id is a warehouse's.
	OnWarehouse bool
	Client      string // the kind of work, which a cluster's workload_type may forbid
}

// usable returns a cluster that the user has the permission to work on.
func (t Tasks) usable(id string) (compute.Cluster, error) {
	if t.OnWarehouse {
		warehouse, err := permissions.Authorize(t.Tx.Warehouse, access.Warehouses, id, t.User, access.UseWarehouse)
		return warehouse.Cluster, err
	}
	return authorize(t.Tx, t.User, access.RunCode, id)
}

// Serverless returns the spec of a task that names no compute.
func (t Tasks) Serverless(standard bool) (compute.Spec, error) {
	if t.Service.Settings.Serverless.Policy == "" {
		return compute.Spec{}, fault.New(fault.Invalid, "names no compute, and this server has no serverless; give it a job_cluster_key, a new_cluster or an existing_cluster_id")
	}
	spec, err := t.Service.serverlessSpec(t.Tx, t.User, standard)
	spec.AutoterminationMinutes = 0 // its run ends it
	return spec, err
}

func (t Tasks) jobCluster(draft compute.Draft, libraries []compute.Library) (*change, error) {
	service := *t.Service
	service.Catalog.ForJobs = true
	c := service.newChange(t.Tx, t.User, compute.FromJob)
	if err := c.setSpec(draft); err != nil {
		return c, err
	}
	quotas, err := t.Tx.Quotas(t.User.ID, "")
	if err != nil {
		return c, err
	} else if refusal := quotas.Unused().Refusal(c.cluster.Footprint); refusal != "" { // no wait would help
		return c, fault.New(fault.Invalid, "%s", refusal)
	}
	if asked, all := c.cluster.Footprint, service.Capacity; asked.MemoryMB > all.MemoryMB || asked.GPUs > all.GPUs {
		return c, fault.New(fault.Invalid, "asks for %s and %s, but all clusters together have %s and %s",
			compute.GiB(asked.MemoryMB), compute.Plural(asked.GPUs, "GPU"), compute.GiB(all.MemoryMB), compute.Plural(all.GPUs, "GPU"))
	} else if len(libraries) == 0 {
		return c, nil
	}
	return c, c.installLibraries(libraries)
}

// Check says why the user could not have such a job cluster, whatever is free now.
func (t Tasks) Check(draft compute.Draft, libraries []compute.Library) error {
	_, err := t.jobCluster(draft, libraries)
	return err
}

// Create starts a job cluster. Its name and these tags say whose it is, which no policy is asked about.
func (t Tasks) Create(draft compute.Draft, libraries []compute.Library, name string, tags compute.Settings) (id string, err error) {
	c, err := t.jobCluster(draft, libraries)
	if err != nil {
		return "", err
	}
	c.cluster.Spec.ClusterName, c.cluster.Spec.CustomTags = name, c.cluster.Spec.CustomTags.Under(tags)
	return c.cluster.ID, c.create(new(audit.Act), true)
}

// Existing returns a cluster that the user may run a task on, with these libraries.
func (t Tasks) Existing(id string, libraries []compute.Library) (compute.Cluster, error) {
	cluster, err := t.usable(id)
	switch {
	case err != nil:
	case cluster.Source == compute.FromJob:
		err = fault.New(fault.Invalid, "Cluster %s belongs to a job's run.", id)
	case cluster.Source == compute.FromSQL && !t.OnWarehouse:
		err = fault.New(fault.Invalid, "Cluster %s belongs to a warehouse, which runs only SQL.", id)
	case !cluster.Spec.Serves(t.Client):
		err = fault.New(fault.Forbidden, "The workload_type of cluster %s does not allow %s.", id, t.Client)
	case !cluster.Admits(t.User):
		_, err = findSeat(t.Tx, t.User, cluster)
	case len(lacking(cluster, libraries)) > 0:
		err = t.User.Check(access.Edit, cluster)
	}
	return cluster, err
}

// MayRun says why the user may not run code on a cluster now, or see what their code puts out. It changes nothing.
func (t Tasks) MayRun(id string) error {
	cluster, err := t.Existing(id, nil)
	if err == nil && cluster.State.Active() {
		_, err = findSeat(t.Tx, t.User, cluster)
	}
	return err
}

func lacking(cluster compute.Cluster, libraries []compute.Library) []compute.Library {
	return slices.DeleteFunc(slices.Clone(libraries), func(l compute.Library) bool {
		return slices.ContainsFunc(cluster.Libraries, func(a compute.Attachment) bool { return a.Library.Same(l) })
	})
}

// Prepare gives an existing cluster a task's libraries, and starts it if it is terminated.
func (t Tasks) Prepare(id string, libraries []compute.Library, purpose string) (err error) {
	c := &change{Service: t.Service, tx: t.Tx, actor: t.User}
	if c.cluster, err = t.Existing(id, libraries); err != nil {
		return err
	}
	if missing := lacking(c.cluster, libraries); len(missing) > 0 {
		err = c.installLibraries(missing)
	} else if c.cluster.State.Active() {
		return nil
	}
	if err == nil && !c.cluster.State.Active() {
		c.record(compute.EventStarting, compute.Details{Message: "Starting " + compute.Shape(c.cluster.Spec.Workers()) + " for " + purpose + "."})
		if !t.OnWarehouse {
			err = t.User.Check(access.Start, c.cluster)
		}
		if err == nil {
			err = c.relaunch(compute.Pending)
		}
	}
	if err != nil {
		return err
	}
	return c.save(new(audit.Act))
}

// failureLingers is how long work is told that its user's engine failed to start, before another is tried.
const failureLingers = 10 * time.Second

// Seat returns the cluster, and the engine on which a task can run now. While there is none, its id is empty.
// It waits for no worker, unlike Attach: the task's being there is what gets its engine one.
func (t Tasks) Seat(id string, libraries []compute.Library) (cluster compute.Cluster, engineID string, err error) {
	if cluster, err = t.usable(id); err != nil {
		return cluster, "", err
	}
	found, err := findSeat(t.Tx, t.User, cluster)
	if err != nil || cluster.State.Starting() {
		return cluster, "", err
	}
	if found.ID == "" {
		justFailed := func(r Run) bool {
			return r.UserID == t.User.ID && r.Failure != nil && r.ReadyAt.IsZero() && t.Tx.Now.Sub(cmp.Or(r.EndedAt, t.Tx.Now)) < failureLingers
		}
		if i := slices.IndexFunc(found.runs, justFailed); i >= 0 {
			return cluster, "", found.failureOf(found.runs[i].ID)
		}
		c := &change{Service: t.Service, tx: t.Tx, actor: t.User, cluster: cluster}
		return cluster, "", cmp.Or(c.claimEngine(), c.save(new(audit.Act)))
	}
	if found.ReadyAt.IsZero() { // an engine that nobody waits for is retired
		if t.Tx.Now.Sub(found.ActiveAt) >= activityStep {
			found.ActiveAt = t.Tx.Now
			err = t.Tx.SaveEngine(found.Engine)
		}
		return cluster, "", err
	}
	for _, state := range cluster.Software.Libraries {
		switch _, name := state.Library.Describe(); {
		case !state.FromPolicy && !slices.ContainsFunc(libraries, state.Library.Same):
		case state.Status.UnderWay():
			return cluster, "", nil
		case !state.Status.InPlace():
			return cluster, "", fault.New(fault.Invalid, "The library %s is not installed on cluster %s. %s", name, id, state.Message)
		}
	}
	return cluster, found.ID, nil
}

// Finish terminates a job cluster, if it is still active.
func Finish(tx *store.Tx, id string) error {
	cluster, err := tx.Cluster(id)
	if err != nil || !cluster.State.Active() {
		return err
	}
	event := cluster.Terminate(*compute.Because(compute.JobFinished, "Its tasks have ended."), "", tx.Now)
	return tx.SaveCluster(cluster, event)
}
