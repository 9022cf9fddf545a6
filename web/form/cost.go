package form

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/advisor"
	"stoker/internal/compute"
	"stoker/internal/usage"
	"stoker/provisioner/quotas"
)

// Usage reads the usage page's parameters. Its days are in UTC, and by default the last 30.
func (q Query) Usage(now time.Time) usage.Query {
	day := func(name string, otherwise time.Time) time.Time {
		typed, _ := time.Parse(time.DateOnly, q.Get(name))
		return cmp.Or(typed, otherwise)
	}
	last := day("to", now.UTC().Truncate(24*time.Hour))
	return usage.Query{By: cmp.Or(q.Get("by"), "cluster"), From: day("from", last.AddDate(0, 0, -29)), To: last.AddDate(0, 0, 1)}
}

// number reads what was typed, times a unit. It is NaN unless that is a number.
func number(text string, unit float64) float64 {
	value, err := strconv.ParseFloat(trim(text), 64)
	if err != nil {
		return math.NaN()
	}
	return value * unit
}

// Whole reads a whole number, which is 0 unless it is one.
func (q Query) Whole(name string) int {
	value, _ := strconv.Atoi(trim(q.Get(name)))
	return value
}

// Workload reads the sizing advisor's form. What cannot be read is out of range.
func (q Query) Workload() advisor.Workload {
	amount := func(name string) float64 { return number(cmp.Or(trim(q.Get(name)), "0"), 1) }
	w := advisor.Workload{Files: q.Whole("files"), Zones: 1, Task: advisor.Task{
		Cores: amount("task_cores"), MemoryMB: amount("task_memory_mb"), DiskGB: amount("task_disk_gb"), Seconds: amount("task_seconds"),
	}}
	if trim(q.Get("zones")) != "" {
		w.Zones = q.Whole("zones")
	}
	return w
}

// Advised gives a new cluster the size that the advisor's link names. It grows to that as the tasks come, and shrinks as they end.
func (q Query) Advised(spec compute.Spec) compute.Spec {
	spec.NodeTypeID, spec.DriverNodeTypeID, spec.InstancePoolID = q.Get("node_type"), spec.NodeTypeID, ""
	spec.NumWorkers, spec.Autoscale = 0, &compute.Autoscale{MinWorkers: 1, MaxWorkers: compute.Count(q.Whole("workers"))}
	if cpus := q.Whole("task_cpus"); cpus > 1 {
		spec.SparkConf = spec.SparkConf.Under(compute.Settings{"spark.task.cpus": strconv.Itoa(cpus)})
	}
	return spec
}

// Holder returns a quota's holder as the form names it.
func Holder(ref access.Ref) string { return strings.TrimPrefix(string(ref.Kind)+":"+ref.Name, ":") }

// ShowLimit returns one limit of a quota as it is typed: memory in GiB, and none as nothing.
func ShowLimit(q compute.Quota, r compute.Resource) string {
	limit, limited := q.Limits[r]
	if !limited {
		return ""
	}
	return strconv.FormatFloat(float64(limit)/limitUnit(r), 'f', -1, 64)
}

func limitUnit(r compute.Resource) float64 {
	if r == compute.Memory {
		return 1024
	}
	return 1
}

// ParseQuota reads the posted form.
func ParseQuota(posted func(name string) string) quotas.Draft {
	kind, name, _ := strings.Cut(posted("holder"), ":")
	d := quotas.Draft{Kind: access.PrincipalKind(kind), Name: name, Limits: compute.Amounts{}}
	for _, r := range compute.Resources {
		switch limit := number(posted(string(r)), limitUnit(r)); {
		case trim(posted(string(r))) == "":
		case limit >= 0 && limit <= compute.Unlimited && (r == compute.Memory || limit == math.Trunc(limit)):
			d.Limits[r] = int(limit)
		default:
			d.Problems.Add(string(r), "must be a whole number that is not negative, or empty for no limit")
		}
	}
	return d
}
