package access

import (
	"cmp"
	"time"
)

// PrincipalKind says what a principal is.
type PrincipalKind string

// The kinds of principal.
const (
	User             PrincipalKind = "user"
	Group            PrincipalKind = "group"
	ServicePrincipal PrincipalKind = "service principal"
)

// AnyKind is the order in which a name is looked up where its kind is not said.
var AnyKind = []PrincipalKind{User, ServicePrincipal, Group}

// The built-in groups. Every user and service principal is in the second.
const (
	AdminsID int64 = 1
	UsersID  int64 = 2
)

// Ref names a principal.
type Ref struct {
	ID          int64         `json:"id"`
	Kind        PrincipalKind `json:"kind"`
	Name        string        `json:"name"` // a service principal's is its application id
	DisplayName string        `json:"display_name"`
}

// Label returns what people call the principal.
func (r Ref) Label() string {
	if r.Kind == ServicePrincipal {
		return cmp.Or(r.DisplayName, r.Name)
	}
	return r.Name
}

// BuiltIn reports whether it is one of the two groups that always exist.
func (r Ref) BuiltIn() bool { return r.ID == AdminsID || r.ID == UsersID }

// Link is one end of a membership.
type Link struct {
	Ref
	// FromProvider says that the identity provider made it, and sets it anew at each sign-in.
	FromProvider bool `json:"from_provider"`
}

// Principal is a user, a group or a service principal.
type Principal struct {
	Ref
	Active       bool
	Deleted      bool // the row stays, since clusters name their creator
	ExternalID   string
	Entitlements []Entitlement // direct ones
	Groups       []Link        // those that it is in directly
	Members      []Link        // of a group

	// Issuer and Subject are a user's identity at the OpenID provider.
	Issuer, Subject string
	SignedInAt      time.Time
}

// Entitlement is a right that belongs to no object.
type Entitlement string

// The entitlements that decide something.
const (
	CreateClusters Entitlement = "allow-cluster-create"
	CreatePools    Entitlement = "allow-instance-pool-create"
)

// Entitlements lists all that Databricks clients know.
var Entitlements = []Entitlement{CreateClusters, CreatePools, "workspace-access", "databricks-sql-access", "workspace-consume"}

// PrincipalFilter selects a page of the principals of one kind. Nil fields do not filter.
type PrincipalFilter struct {
	Kind                              PrincipalKind
	ID, Name, DisplayName, ExternalID *string
	Active                            *bool
	Search                            string
	Offset, Limit                     int
}
