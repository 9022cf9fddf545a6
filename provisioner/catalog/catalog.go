// Package catalog holds the use cases of runtimes: seeing what each has, and installing one before its first use.
package catalog

import (
	"cmp"
	"context"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/store"
)

// Installer installs runtimes.
type Installer interface {
	Require(edition compute.Edition, waitingSince time.Time) compute.RuntimeStatus
	// Inspect says how a runtime stands without starting anything, and lists its packages.
	Inspect(ctx context.Context, edition compute.Edition) (compute.RuntimeStatus, []compute.Package)
}

// Service holds the use cases.
type Service struct {
	Log       *audit.Log
	Catalog   compute.Catalog
	Installer Installer
}

// Listing is a runtime with how it stands on this server.
type Listing struct {
	compute.Runtime
	Status   compute.RuntimeStatus
	Packages []compute.Package
}

// List returns every runtime.
func (s *Service) List(ctx context.Context, actor access.Actor) (all []Listing, err error) {
	if err := actor.RequireUser(); err != nil {
		return nil, err
	}
	for _, runtime := range s.Catalog.Runtimes {
		status, packages := s.Installer.Inspect(ctx, s.Catalog.Edition(runtime.Key))
		all = append(all, Listing{runtime, status, packages})
	}
	return all, nil
}

// Install begins to install a runtime, unless it is installed or on its way.
func (s *Service) Install(ctx context.Context, actor access.Actor, key string) error {
	err := s.Log.Change(ctx, audit.Act{Actor: actor, Action: "runtime.install", Target: key}, func(*store.Tx, *audit.Act) (err error) {
		if _, known := s.Catalog.Runtime(key); !known || key == "" {
			err = fault.New(fault.NotFound, "Runtime %.100s does not exist", key)
		}
		return cmp.Or(actor.RequireAdmin("install a runtime ahead of its use"), err)
	})
	if err == nil {
		s.Installer.Require(s.Catalog.Edition(key), time.Now())
	}
	return err
}
