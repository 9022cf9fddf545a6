package form

import (
	"net/url"
	"path"
	"strconv"
	"strings"

	"stoker/internal/bundle"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

// YAMLView is the view of the job form in which every setting can be had.
const YAMLView = "yaml"

// The kinds of compute that the job form offers. A pool's or a cluster's id follows its prefix.
const (
	OnNewCluster = "new"
	OnServerless = "serverless"
	OnPool       = "pool:"
	OnCluster    = "cluster:"
)

// Job is the job form's text: a job of one task, or in YAMLView any job.
type Job struct {
	View, Text, Version string

	Name, Kind, Path, Compute, Workers, Policy, Cron, Zone string
}

// ParseJob reads the posted form.
func ParseJob(value func(string) string) Job {
	return Job{
		View: value("view"), Text: value("text"), Version: value("version"),
		Name: trim(value("name")), Kind: value("kind"), Path: trim(value("path")), Compute: value("compute"), Workers: trim(value("num_workers")),
		Policy: value("policy_id"), Cron: trim(value("schedule.quartz_cron_expression")), Zone: trim(value("schedule.timezone_id")),
	}
}

// Fields returns the settings that the form stands for.
func (f Job) Fields(user string) (compute.Fields, error) {
	if f.View == YAMLView {
		return f.readText(user)
	}
	type object = map[string]any
	task := object{"task_key": "main", "notebook_task": object{"notebook_path": f.Path}}
	if f.Kind == string(compute.PythonProgram) {
		task = object{"task_key": "main", "spark_python_task": object{"python_file": f.Path}}
	}
	settings := object{"name": f.Name, "tasks": []object{task}}
	if f.Name == "" && f.Path != "" {
		settings["name"] = path.Base(f.Path)
	}
	if id, existing := strings.CutPrefix(f.Compute, OnCluster); existing {
		task["existing_cluster_id"] = id
	} else if f.Compute != OnServerless {
		cluster := object{"num_workers": f.Workers}
		if workers, err := strconv.Atoi(f.Workers); err == nil {
			cluster["num_workers"] = workers
		}
		if id, pooled := strings.CutPrefix(f.Compute, OnPool); pooled {
			cluster["instance_pool_id"] = id
		}
		if f.Policy != "" {
			cluster["policy_id"], cluster["apply_policy_default_values"] = f.Policy, true
		}
		task["job_cluster_key"], settings["job_clusters"] = "shared", []object{{"job_cluster_key": "shared", "new_cluster": cluster}}
	}
	if f.Cron != "" {
		settings["schedule"] = object{"quartz_cron_expression": f.Cron, "timezone_id": f.Zone}
	}
	return compute.FieldsOf(settings), nil
}

func (f Job) readText(user string) (compute.Fields, error) {
	var b bundle.Bundle
	if err := b.Add("", []byte(f.Text)); err != nil {
		return nil, err
	}
	if err := b.Resolve(user, nil); err != nil {
		return nil, err
	}
	fields := b.Jobs[0].Fields()
	switch local := b.Jobs[0].LocalFiles(); {
	case len(b.Jobs) > 1 || len(b.Includes) > 0:
		return nil, fault.New(fault.Invalid, "This page takes one job. For a whole bundle, use stoker jobs deploy.")
	case fields["access_control_list"] != nil:
		return nil, fault.New(fault.Invalid, "Take the permissions out, and set them on the job's page once it is saved.")
	case len(local) > 0:
		return nil, fault.New(fault.Invalid, "%.200s is no path in the workspace. Upload the file and give its path from /, or use stoker jobs deploy.", local[0].Path)
	}
	return fields, nil
}

// ParameterPrefix starts the name of a field that holds one of a run's parameters.
const ParameterPrefix = "parameter."

// RunParameters reads those that were posted.
func RunParameters(posted url.Values) compute.Settings {
	parameters := compute.Settings{}
	for field := range posted {
		if name, is := strings.CutPrefix(field, ParameterPrefix); is {
			parameters[name] = posted.Get(field)
		}
	}
	return parameters
}
