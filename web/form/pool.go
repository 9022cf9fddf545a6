package form

import (
	"cmp"
	"strconv"

	"stoker/internal/compute"
	"stoker/provisioner/pools"
)

// Pool is the form for creating, cloning and editing a pool, as it was typed.
type Pool struct {
	Name, NodeType, Runtime           string
	MinIdle, MaxCapacity, IdleMinutes string
	Tags, ElasticDisk, Version        string
}

// ParsePool reads a posted form.
func ParsePool(posted func(name string) string) Pool {
	return Pool{
		Name: posted("instance_pool_name"), NodeType: posted("node_type_id"), Runtime: posted("preloaded_spark_versions"),
		MinIdle: posted("min_idle_instances"), MaxCapacity: posted("max_capacity"), IdleMinutes: posted("idle_instance_autotermination_minutes"),
		Tags: posted("custom_tags"), Version: posted("version"), ElasticDisk: posted("enable_elastic_disk"),
	}
}

// ShowPool fills the form.
func ShowPool(p compute.Pool) Pool {
	f := Pool{
		Name: p.Spec.Name, NodeType: p.Spec.NodeTypeID, Tags: tagSyntax.format(p.Spec.Tags), Version: strconv.Itoa(p.Version),
		MinIdle: strconv.Itoa(int(p.Spec.MinIdle)), IdleMinutes: strconv.Itoa(int(p.Spec.IdleMinutes)), Runtime: cmp.Or(p.Spec.Runtimes...),
		ElasticDisk: tick(p.Spec.ElasticDisk.On()),
	}
	if p.Spec.MaxCapacity > 0 {
		f.MaxCapacity = strconv.Itoa(int(p.Spec.MaxCapacity))
	}
	return f
}

// Draft returns the pool that the form describes.
func (f Pool) Draft() (d pools.Draft) {
	count := func(field, text string) compute.Count {
		n, err := strconv.Atoi(cmp.Or(trim(text), "0"))
		if err != nil {
			d.Problems.Add(field, "must be a whole number")
		}
		return compute.Count(n)
	}
	tags, complaint := tagSyntax.parse(f.Tags)
	if complaint != "" {
		d.Problems.Add("custom_tags", "%s", complaint)
	}
	d.Spec = compute.PoolSpec{
		Name: trim(f.Name), NodeTypeID: f.NodeType, Tags: tags, ElasticDisk: ticked(f.ElasticDisk), MinIdle: count("min_idle_instances", f.MinIdle),
		MaxCapacity: count("max_capacity", f.MaxCapacity), IdleMinutes: count("idle_instance_autotermination_minutes", f.IdleMinutes),
	}
	if d.Version, _ = strconv.Atoi(f.Version); f.Runtime != "" {
		d.Spec.Runtimes = []string{f.Runtime}
	}
	return d
}
