package clusters

import (
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
)

// ShapeWarehouse gives a warehouse's cluster the spec that its settings call for. A new one is started.
func (t Tasks) ShapeWarehouse(w *compute.Warehouse) error {
	draft, err := t.warehouseDraft(w.Settings)
	if err != nil {
		return err
	}
	c := &change{Service: t.Service, tx: t.Tx, actor: t.User, cluster: w.Cluster, byOwner: true}
	if w.ID != "" {
		if _, err := c.edit(Revision{Revise: func(compute.Spec) compute.Draft { return draft }}); err != nil {
			return err
		}
		return c.save(new(audit.Act))
	}
	c = t.Service.newChange(t.Tx, t.User, compute.FromSQL)
	if err := c.setSpec(draft); err != nil {
		return err
	}
	w.ID = c.cluster.ID
	return c.create(new(audit.Act), true)
}

func (t Tasks) warehouseDraft(settings compute.WarehouseSettings) (draft compute.Draft, err error) {
	spec := compute.Spec{PolicyID: settings.PolicyID, InstancePoolID: settings.PoolID, NodeTypeID: settings.NodeTypeID}
	if settings.Serverless {
		if t.Service.Settings.Serverless.Policy == "" {
			return draft, fault.Problems{{Field: "enable_serverless_compute", Message: "this server has no serverless compute"}}.Err()
		}
		if spec, err = t.Service.serverlessSpec(t.Tx, t.User, false); err != nil {
			return draft, err
		}
	}
	spec.DataSecurityMode, spec.ApplyPolicyDefaultValues = settings.Mode, true
	return compute.Draft{Spec: settings.Shape(spec)}, nil
}

// StopWarehouse terminates a warehouse's cluster, and may delete it.
func (t Tasks) StopWarehouse(w compute.Warehouse, deleted bool) error {
	c := &change{Service: t.Service, tx: t.Tx, actor: t.User, cluster: w.Cluster}
	c.terminate()
	c.cluster.Deleted = deleted
	return c.save(new(audit.Act))
}
