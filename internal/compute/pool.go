package compute

import (
	"slices"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/fault"
)

// PoolSpec is a pool's definition, under Databricks' JSON names.
type PoolSpec struct {
	Name        string   `json:"instance_pool_name"`
	NodeTypeID  string   `json:"node_type_id"`
	MinIdle     Count    `json:"min_idle_instances"`
	MaxCapacity Count    `json:"max_capacity,omitempty"` // idle and used nodes together; 0 is no limit
	IdleMinutes Count    `json:"idle_instance_autotermination_minutes"`
	Runtimes    []string `json:"preloaded_spark_versions,omitempty"`
	Tags        Settings `json:"custom_tags,omitempty"`
	ElasticDisk *Flag    `json:"enable_elastic_disk,omitempty"`
}

// NewPoolSpec returns the values of the fields that a request leaves out.
func NewPoolSpec() PoolSpec { return PoolSpec{IdleMinutes: 60} }

// Pool keeps nodes of one type ready, as standby engines if it has a preloaded runtime.
type Pool struct {
	ID      string
	Spec    PoolSpec
	Other   Fields // what clients sent and Stoker does not act on
	Version int
	Pinned  bool
	Grants  access.Grants

	// Pattern is the last spec that a standby could have served. New standbys follow it.
	Pattern      *Spec
	ChangedAt    time.Time // when the pattern or the spec last changed
	AskedAt      time.Time // when a cluster last started from it
	Hits, Misses int
	Failure      *Termination // of its last standby, until one is ready again
	FailedAt     time.Time

	CreatorID int64
	Creator   string
	CreatedAt time.Time
}

// ACL implements access.Object.
func (p Pool) ACL() access.ACL {
	return access.ACL{Kind: access.Pools, Key: p.ID, Name: p.ID, Title: p.Spec.Name, Grants: p.Grants}
}

// NoEffect lists the fields that are kept but change nothing here.
func (p Pool) NoEffect() fault.Problems { return p.Other.noEffect() }

// Room returns how many nodes the pool allows beside so many.
func (p Pool) Room(taken int) int {
	const unlimited = 1 << 20
	if p.Spec.MaxCapacity == 0 {
		return unlimited
	}
	return max(0, int(p.Spec.MaxCapacity)-taken)
}

// ValidatePool returns everything that is wrong with a pool's spec.
func (c Catalog) ValidatePool(spec PoolSpec, other Fields) fault.Problems {
	v := validation{catalog: c, spec: Spec{CustomTags: spec.Tags}}
	if v.text("instance_pool_name", spec.Name, 100); strings.TrimSpace(spec.Name) == "" {
		v.Add("instance_pool_name", "is required")
	}
	v.nodeType("node_type_id", spec.NodeTypeID)
	v.tags()
	if spec.MinIdle < 0 || spec.MinIdle > MaxWorkers {
		v.Add("min_idle_instances", "must be from 0 to %d", MaxWorkers)
	}
	if spec.MaxCapacity < 0 || spec.MaxCapacity > 0 && spec.MaxCapacity < spec.MinIdle {
		v.Add("max_capacity", "must be at least min_idle_instances; leave it out for no limit")
	}
	if spec.IdleMinutes < 0 || spec.IdleMinutes > maxIdleMinutes {
		v.Add("idle_instance_autotermination_minutes", "must be from 0 to %d", maxIdleMinutes)
	}
	if len(spec.Runtimes) > 1 || slices.ContainsFunc(spec.Runtimes, func(key string) bool { _, known := c.Runtime(key); return !known }) {
		v.Add("preloaded_spark_versions", "takes one of %s", join(c.Runtimes, func(r Runtime) string { return r.Key }))
	}
	if images, set := other["preloaded_docker_images"]; set && !IsEmpty(images) {
		v.Add("preloaded_docker_images", "%s", unsupported["docker_image"])
	}
	return v.Problems
}
