package job

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

const (
	maxTasks          = 100
	maxParameters     = 1000
	maxConcurrentRuns = 1000
)

var taskKey = regexp.MustCompile(`^[\w-]{1,100}$`)

var databricksReference = regexp.MustCompile(`\{\{\s*(job|task|tasks|workspace|input|backfill)\.[^}]*\}\}`)

// unsupported names the fields without which a job would be another job, so it is refused.
var unsupported = map[string]string{
	"git_source": "Stoker does not fetch from Git; upload the files to the workspace",
	"trigger":    "Stoker starts runs on request or on a schedule only",
	"continuous": "Stoker has no continuous jobs; give a task max_retries: -1",
}

// Validate returns everything that is wrong with the settings by themselves.
func (s Settings) Validate() fault.Problems {
	problems := s.Schedule.problems()
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		if value, set := s.Submitted[name]; set && !compute.IsEmpty(value) {
			problems.Add(name, "%s", unsupported[name])
		}
	}
	if len(s.Name) > 4096 || strings.ContainsFunc(s.Name, unicode.IsControl) {
		problems.Add("name", "must be one line of at most 4096 bytes")
	}
	if s.MostRuns() < 0 || s.MostRuns() > maxConcurrentRuns {
		problems.Add("max_concurrent_runs", "must be from 0 to %d", maxConcurrentRuns)
	}
	if s.RunAs.Group != "" {
		problems.Add("run_as.group_name", "a job runs as a user or a service principal")
	}
	if s.TimeoutSeconds < 0 {
		problems.Add("timeout_seconds", "cannot be negative")
	}
	if !slices.Contains([]string{"", "STANDARD", "PERFORMANCE_OPTIMIZED"}, s.PerformanceTarget) {
		problems.Add("performance_target", "must be STANDARD or PERFORMANCE_OPTIMIZED")
	}
	if len(s.JobClusters) > maxTasks || len(s.Parameters) > maxParameters {
		problems.Add("job", "has at most %d job_clusters and %d parameters", maxTasks, maxParameters)
		return problems
	}
	for i, c := range s.JobClusters {
		if !taskKey.MatchString(c.Key) || c.Spec == nil || slices.ContainsFunc(s.JobClusters[:i], func(earlier Cluster) bool { return earlier.Key == c.Key }) {
			problems.Add("job_clusters", "each needs a job_cluster_key of its own, and a new_cluster")
		}
	}
	if len(s.Tasks) == 0 || len(s.Tasks) > maxTasks {
		problems.Add("tasks", "a job has from 1 to %d", maxTasks)
		return problems
	}
	sound := true
	for i, t := range s.Tasks {
		if !taskKey.MatchString(t.Key) || slices.ContainsFunc(s.Tasks[:i], func(earlier Task) bool { return earlier.Key == t.Key }) {
			problems.Add("tasks", "%.100q is not a task_key of its own, of up to 100 letters, digits, - and _", t.Key)
			sound = false
			continue
		}
		s.validateTask(t, &problems)
		sound = sound && !problems.Has("tasks."+t.Key+".depends_on")
	}
	if sound && len(slices.Concat(s.Levels()...)) < len(s.Tasks) {
		problems.Add("tasks", "some depend on each other in a circle")
	}
	return problems
}

func (s Settings) validateTask(t Task, problems *fault.Problems) {
	field := "tasks." + t.Key
	program := t.OwnProgram()
	switch kinds := t.kinds(); {
	case len(kinds) != 1:
		problems.Add(field, "takes one of notebook_task, spark_python_task, python_wheel_task, spark_jar_task and sql_task")
	case program.Kind == "":
		problems.Add(field+"."+kinds[0], "Stoker does not run this kind of task")
	case t.SQL != nil && program.Main == "":
		problems.Add(field+".sql_task", "Stoker runs only a SQL file; it has no saved queries, alerts or dashboards")
	case t.Notebook != nil && t.Notebook.WarehouseID != "":
		problems.Add(field+".notebook_task.warehouse_id", "a warehouse runs only a sql_task")
	case strings.TrimSpace(program.Main) == "" || t.Wheel != nil && program.Entry == "" || strings.HasPrefix(program.Main, "-"):
		problems.Add(field+"."+kinds[0], "must say what to run")
	}
	trial := Run{Settings: s, Parameters: s.Defaults()}
	if filled, err := trial.Program(Attempt{Task: t.Key}); err != nil {
		problems.Add(field+".parameters", "%v", err)
	} else if unknown := databricksReference.FindString(fmt.Sprint(filled)); unknown != "" {
		problems.Add(field+".parameters", "Stoker has no value for %.100s", unknown)
	}
	for _, key := range t.Needs() {
		if s.Task(key).Key == "" {
			problems.Add(field+".depends_on", "there is no task %.100q", key)
		}
	}
	if _, known := conditions[t.RunIf]; !known {
		problems.Add(field+".run_if", "must be one of%s", strings.Join(slices.Sorted(maps.Keys(conditions)), " "))
	}
	if t.MaxRetries < -1 || t.RetryMillis < 0 || t.TimeoutSeconds < 0 {
		problems.Add(field, "its retries, their interval and its timeout cannot be negative; max_retries: -1 is no limit")
	}
	places := slices.DeleteFunc([]bool{t.ExistingClusterID != "", t.JobClusterKey != "", t.NewCluster != nil, t.EnvironmentKey != "", t.Warehouse() != ""}, func(named bool) bool { return !named })
	switch {
	case len(places) > 1:
		problems.Add(field, "takes one of job_cluster_key, new_cluster, existing_cluster_id, environment_key and warehouse_id")
	case t.Warehouse() != "" && len(t.Libraries) > 0:
		problems.Add(field+".libraries", "a warehouse takes none")
	case t.JobClusterKey != "" && !slices.ContainsFunc(s.JobClusters, func(c Cluster) bool { return c.Key == t.JobClusterKey }):
		problems.Add(field+".job_cluster_key", "job_clusters has no %.100q", t.JobClusterKey)
	case t.EnvironmentKey != "" && !slices.ContainsFunc(s.Environments, func(e Environment) bool { return e.Key == t.EnvironmentKey }):
		problems.Add(field+".environment_key", "environments has no %.100q", t.EnvironmentKey)
	}
	var impossible []string
	for _, library := range s.Libraries(t) {
		if why := library.Impossible(); why != "" {
			impossible = append(impossible, why)
		}
	}
	if len(impossible) > 0 {
		problems.Add(field+".libraries", "%s", strings.Join(impossible, " "))
	}
}

var (
	ofJob = strings.Fields(`name description tags tasks job_clusters environments parameters schedule max_concurrent_runs timeout_seconds
		performance_target queue run_as format deployment`)
	ofTask = strings.Fields(`task_key description depends_on run_if disabled existing_cluster_id new_cluster job_cluster_key environment_key
		libraries max_retries min_retry_interval_millis retry_on_timeout timeout_seconds`)
)

// NoEffect lists the fields that are kept but change nothing here.
func (s Settings) NoEffect(catalog compute.Catalog) (notes fault.Problems) {
	note := func(prefix string, fields compute.Fields, used []string) {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			switch {
			case slices.Contains(used, name) || strings.HasSuffix(name, "_task") || compute.IsEmpty(fields[name]):
			case strings.Contains(name, "notification"):
				notes.Add(prefix+name, "Stoker sends no notifications.")
			default:
				notes.Add(prefix+name, "Stoker does not use this field.")
			}
		}
	}
	if s.Submitted["tasks"] == nil {
		note("", s.Submitted, slices.Concat(ofJob, ofTask))
	} else {
		note("", s.Submitted, ofJob)
	}
	for _, t := range s.Tasks {
		if s.Submitted["tasks"] != nil {
			note("tasks."+t.Key+".", t.Submitted, ofTask)
		}
		spec, _ := s.Compute(t)
		for _, inert := range catalog.NoEffect(compute.NewDraft(spec).Spec) {
			notes.Add(t.ClusterKey()+"."+inert.Field, "%s", inert.Message)
		}
	}
	return notes
}
