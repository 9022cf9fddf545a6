package job

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"stoker/internal/compute"
)

// Task is one step of a job.
type Task struct {
	Submitted compute.Fields `json:"-"`

	Key       string `json:"task_key"`
	DependsOn []struct {
		Key string `json:"task_key"`
	} `json:"depends_on"`
	RunIf    string       `json:"run_if"`
	Disabled compute.Flag `json:"disabled"`

	ExistingClusterID string            `json:"existing_cluster_id"`
	NewCluster        compute.Fields    `json:"new_cluster"`
	JobClusterKey     string            `json:"job_cluster_key"`
	EnvironmentKey    string            `json:"environment_key"`
	Libraries         []compute.Library `json:"libraries"`

	MaxRetries     compute.Count `json:"max_retries"` // -1 for no limit
	RetryMillis    compute.Count `json:"min_retry_interval_millis"`
	RetryOnTimeout compute.Flag  `json:"retry_on_timeout"`
	TimeoutSeconds compute.Count `json:"timeout_seconds"`

	Notebook *struct {
		Path        string           `json:"notebook_path"`
		Parameters  compute.Settings `json:"base_parameters"`
		WarehouseID string           `json:"warehouse_id"`
	} `json:"notebook_task"`
	Python *struct {
		File       string `json:"python_file"`
		Parameters []Text `json:"parameters"`
	} `json:"spark_python_task"`
	Wheel *struct {
		Package    string           `json:"package_name"`
		EntryPoint string           `json:"entry_point"`
		Parameters []Text           `json:"parameters"`
		Named      compute.Settings `json:"named_parameters"`
	} `json:"python_wheel_task"`
	Jar *struct {
		MainClass  string `json:"main_class_name"`
		Parameters []Text `json:"parameters"`
	} `json:"spark_jar_task"`
	SQL *struct {
		File struct {
			Path string `json:"path"`
		} `json:"file"`
		Parameters  compute.Settings `json:"parameters"`
		WarehouseID string           `json:"warehouse_id"`
	} `json:"sql_task"`
}

// UnmarshalJSON also keeps the task as it was sent.
func (t *Task) UnmarshalJSON(data []byte) error {
	type plain Task
	if err := json.Unmarshal(data, &t.Submitted); err != nil {
		return err
	}
	return json.Unmarshal(data, (*plain)(t))
}

// kinds returns the names of the fields that say what it does. A task has one.
func (t Task) kinds() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.Submitted)), func(name string) bool {
		return !strings.HasSuffix(name, "_task") || string(t.Submitted[name]) == "null"
	})
}

// Needs returns the keys of the tasks that it depends on.
func (t Task) Needs() (keys []string) {
	for _, dependency := range t.DependsOn {
		keys = append(keys, dependency.Key)
	}
	return keys
}

// Program returns what the task runs, with a workspace file as its Main if it has one, and the run's parameters among its own.
func (t Task) Program(parameters compute.Settings, o Overrides) (p compute.Program) {
	texts := func(own, overriding []Text) (texts []string) {
		if overriding != nil {
			own = overriding
		}
		for _, arg := range own {
			texts = append(texts, string(arg))
		}
		return texts
	}
	switch {
	case t.Notebook != nil:
		p = compute.Program{Kind: compute.NotebookProgram, Main: t.Notebook.Path, Parameters: t.Notebook.Parameters.Under(parameters).Under(o.Notebook)}
	case t.SQL != nil:
		p = compute.Program{Kind: compute.SQLProgram, Main: t.SQL.File.Path, Parameters: t.SQL.Parameters.Under(parameters).Under(o.SQL)}
	case t.Python != nil:
		p = compute.Program{Kind: compute.PythonProgram, Main: t.Python.File, Args: texts(t.Python.Parameters, o.Python)}
	case t.Jar != nil:
		p = compute.Program{Kind: compute.JarProgram, Main: t.Jar.MainClass, Args: texts(t.Jar.Parameters, o.Jar)}
	case t.Wheel != nil:
		p = compute.Program{Kind: compute.WheelProgram, Main: t.Wheel.Package, Entry: t.Wheel.EntryPoint, Args: texts(t.Wheel.Parameters, o.Python)}
		if named := t.Wheel.Named.Under(parameters).Under(o.Named); len(p.Args) == 0 {
			for _, name := range named.Names() {
				p.Args = append(p.Args, "--"+name+"="+named[name])
			}
		}
	}
	return p
}

// OwnProgram is Program outside any run.
func (t Task) OwnProgram() compute.Program { return t.Program(nil, Overrides{}) }

// Warehouse returns the id of the SQL warehouse that it runs on, or "".
func (t Task) Warehouse() string {
	if t.OwnProgram().Kind != compute.SQLProgram {
		return ""
	}
	return t.SQL.WarehouseID
}

// Existing returns the id of the cluster or the warehouse that it runs on, or "" if its run makes one.
func (t Task) Existing() string { return cmp.Or(t.ExistingClusterID, t.Warehouse()) }

// HasFile reports whether its program's Main is a workspace file.
func (t Task) HasFile() bool { return t.Notebook != nil || t.SQL != nil || t.Python != nil }

// ClusterKey names the job cluster that the task runs on within a run, or is "" for an existing cluster.
func (t Task) ClusterKey() string {
	switch {
	case t.Existing() != "":
		return ""
	case t.JobClusterKey != "":
		return "job_clusters." + t.JobClusterKey
	case t.NewCluster != nil:
		return "tasks." + t.Key + ".new_cluster"
	}
	return "environments." + t.EnvironmentKey
}

// Compute returns the spec of a task's job cluster, which is nil for serverless, and the libraries of all tasks that share it.
func (s Settings) Compute(t Task) (spec compute.Fields, libraries []compute.Library) {
	spec = t.NewCluster
	if i := slices.IndexFunc(s.JobClusters, func(c Cluster) bool { return c.Key == t.JobClusterKey }); i >= 0 {
		spec = s.JobClusters[i].Spec
	}
	seen := map[string]bool{}
	for _, other := range s.Tasks {
		if other.ClusterKey() != t.ClusterKey() {
			continue
		}
		for _, library := range s.Libraries(other) {
			if spelling := library.Spelling(); !seen[spelling] {
				libraries, seen[spelling] = append(libraries, library), true
			}
		}
	}
	return spec, libraries
}

// Libraries returns those that a task needs: its own, and its environment's.
func (s Settings) Libraries(t Task) []compute.Library {
	libraries := slices.Clone(t.Libraries)
	for _, environment := range s.Environments {
		for _, line := range environment.Spec.Dependencies {
			library := compute.Library{PyPI: &compute.Indexed{Package: line}}
			if file, listed := strings.CutPrefix(line, "-r "); listed {
				library = compute.Library{Requirements: strings.TrimSpace(file)}
			} else if strings.HasPrefix(line, "/") {
				library = compute.Library{Wheel: line}
			}
			if environment.Key == t.EnvironmentKey {
				libraries = append(libraries, library)
			}
		}
	}
	return libraries
}

// Levels groups the tasks by the length of the longest chain that leads to them. Those in a cycle are left out.
func (s Settings) Levels() (levels [][]Task) {
	placed := map[string]bool{}
	for {
		level := slices.DeleteFunc(slices.Clone(s.Tasks), func(t Task) bool {
			return placed[t.Key] || slices.ContainsFunc(t.Needs(), func(key string) bool { return !placed[key] })
		})
		if len(level) == 0 {
			return levels
		}
		for _, t := range level {
			placed[t.Key] = true
		}
		levels = append(levels, level)
	}
}
