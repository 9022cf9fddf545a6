package clusters

import (
	"cmp"
	"context"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/identity"
)

// ChangeOwner makes somebody else a terminated cluster's creator, who then manages it and bears its cost and quota.
func (s *Service) ChangeOwner(ctx context.Context, actor access.Actor, id, name string) error {
	return s.modify(ctx, actor, access.Edit, "change-owner", id, func(c *change) error {
		if err := cmp.Or(actor.RequireAdmin("change a cluster's owner"), c.refuseOwned("given away")); err != nil {
			return err
		}
		if c.cluster.State != compute.Terminated {
			return c.wrongState("given away", "Terminate it first.")
		}
		owner, err := identity.Find(c.tx, name, access.User, access.ServicePrincipal)
		if err != nil {
			return err
		}
		if c.cluster.Spec.DedicatedTo("") == "" {
			c.cluster.OnlyForID = owner.ID
		}
		c.cluster.CreatorID, c.cluster.Grants[owner.ID] = owner.ID, access.CanManage
		c.record(compute.EventEdited, compute.Details{Message: "Changed the owner from " + c.cluster.Creator + " to " + owner.Name + "."})
		// The former owner's token would otherwise answer the new one's requests, or make it their serverless compute.
		return cmp.Or(c.tx.SaveClusterToken(id, ""), c.tx.SaveGrants(access.Clusters, id, c.cluster.Grants))
	})
}
