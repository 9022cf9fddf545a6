// Package policy reads and evaluates Databricks' cluster policy language.
package policy

import (
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
)

// Policy limits the clusters that are made under it.
type Policy struct {
	ID          string
	Name        string
	Description string
	// Definition is kept as it was written, since Terraform takes any reformatting for drift. For a
	// policy of a family, it is the family's with Overrides merged in.
	Definition         string
	FamilyID           string
	Overrides          string
	MaxClustersPerUser int // active ones; 0 is no limit
	Libraries          []compute.Library

	Version   int
	BuiltIn   bool
	Pinned    bool
	Grants    access.Grants
	CreatorID int64
	Creator   string
	CreatedAt time.Time
}

// ACL implements access.Object.
func (p Policy) ACL() access.ACL {
	return access.ACL{Kind: access.Policies, Key: p.ID, Name: p.ID, Title: p.Name, Grants: p.Grants}
}

// Rules returns the policy's definition, which was found valid when it was saved.
func (p Policy) Rules() Definition {
	definition, _ := Parse(p.Definition)
	return definition
}
