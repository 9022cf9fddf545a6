// Package form turns the text of the console's forms into specs, and back.
package form

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
)

// Cluster is the form for creating, cloning and editing a cluster. It holds text as it was typed, so
// that it can be shown again with its mistakes.
type Cluster struct {
	PoolID, DriverPoolID string // an empty DriverPoolID follows PoolID
	PolicyID             string
	Mode, SingleUser     string
	Name, Runtime        string
	Shape                string // SingleNode or MultiNode
	NodeType, DriverType string // an empty DriverType follows NodeType
	Workers, MaxWorkers  string // with no MaxWorkers, the size is fixed
	IdleMinutes          string
	SparkConf, Env, Tags string
	LogDestination       string
	InitScripts          string
	Comet, ElasticDisk   string // checkboxes, empty unless ticked

	// JSON is the whole spec. In the JSON view it is what the user types; in the other it carries the
	// fields that have no control.
	JSON string
	View string // JSONView, or empty

	Original string // the spec that an edit began from
	Version  string // and its version
	Token    string // makes a repeated create harmless
}

// The values of Shape and View.
const (
	SingleNode = "single"
	MultiNode  = "multi"
	JSONView   = "json"
)

// inputs names each field as it is posted.
func (f *Cluster) inputs() map[string]*string {
	return map[string]*string{
		"cluster_name": &f.Name, "spark_version": &f.Runtime, "shape": &f.Shape, "node_type_id": &f.NodeType,
		"driver_node_type_id": &f.DriverType, "num_workers": &f.Workers,
		"autoscale": &f.MaxWorkers, "autotermination_minutes": &f.IdleMinutes, "spark_conf": &f.SparkConf,
		"spark_env_vars": &f.Env, "custom_tags": &f.Tags, "cluster_log_conf": &f.LogDestination,
		"instance_pool_id": &f.PoolID, "driver_instance_pool_id": &f.DriverPoolID, "policy_id": &f.PolicyID, "data_security_mode": &f.Mode, "single_user_name": &f.SingleUser,
		"init_scripts": &f.InitScripts, "runtime_engine": &f.Comet, "enable_elastic_disk": &f.ElasticDisk,
		"json": &f.JSON, "view": &f.View, "original": &f.Original, "version": &f.Version, "token": &f.Token,
	}
}

// ParseCluster reads a posted form.
func ParseCluster(values url.Values) (f Cluster) {
	for name, field := range f.inputs() {
		*field = values.Get(name)
	}
	return f
}

// Values returns the form as it would be posted.
func (f Cluster) Values() url.Values {
	values := url.Values{}
	for name, field := range f.inputs() {
		values.Set(name, *field)
	}
	return values
}

// IdempotencyToken is the same for a double click, but not for a form that was changed after going back to it.
func (f Cluster) IdempotencyToken() string {
	if f.Token == "" {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(f.Values().Encode())))
}

// Show fills the controls and the JSON from a spec.
func (f Cluster) Show(spec compute.Spec) Cluster {
	f.Name, f.Runtime, f.JSON = spec.ClusterName, spec.SparkVersion, Indented(spec)
	f.Shape, f.Workers, f.NodeType, f.DriverType = MultiNode, strconv.Itoa(spec.Workers()), spec.NodeTypeID, spec.DriverNodeTypeID
	if spec.Workers() == 0 {
		f.Shape, f.Workers, f.NodeType = SingleNode, "2", cmp.Or(spec.DriverNodeTypeID, spec.NodeTypeID)
	}
	if f.MaxWorkers, f.IdleMinutes = "", strconv.Itoa(int(spec.AutoterminationMinutes)); spec.Autoscale != nil {
		f.MaxWorkers = strconv.Itoa(spec.MostWorkers())
	}
	if f.DriverType == f.NodeType {
		f.DriverType = ""
	}
	f.SparkConf, f.Env, f.Tags = confSyntax.format(spec.SparkConf), envSyntax.format(spec.SparkEnvVars), tagSyntax.format(spec.CustomTags)
	if f.DriverPoolID = spec.DriverInstancePoolID; f.DriverPoolID == spec.InstancePoolID {
		f.DriverPoolID = ""
	}
	f.PoolID, f.LogDestination = spec.InstancePoolID, spec.ClusterLogConf.Destination()
	f.Comet, f.ElasticDisk, f.InitScripts = tick(spec.RuntimeEngine == compute.CometEngine), tick(spec.ElasticDisk.On()), ""
	for _, script := range spec.InitScripts {
		f.InitScripts += script.String() + "\n"
	}
	f.PolicyID, f.Mode, f.SingleUser = spec.PolicyID, string(spec.Mode()), spec.SingleUserName
	return f
}

// ShowUnder is Show for a spec under a policy. The entries that the policy fixes are not there to be typed over.
func (f Cluster) ShowUnder(rules policy.Definition, spec compute.Spec) Cluster {
	own := f.Show(rules.Strip(spec))
	f = f.Show(spec)
	f.SparkConf, f.Env, f.Tags = own.SparkConf, own.Env, own.Tags
	return f
}

// Indented writes a value as JSON for people.
func Indented(value any) string {
	// A spec writes its own JSON, with HTML's characters escaped. A round trip undoes that.
	compact, _ := json.Marshal(value)
	decoder := json.NewDecoder(strings.NewReader(string(compact)))
	decoder.UseNumber()
	var plain any
	_ = decoder.Decode(&plain)
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(plain)
	return strings.TrimSpace(text.String())
}

// ReadSpec reads the JSON of a spec, as people paste it.
func ReadSpec(text string) compute.Draft {
	fields, err := compute.ParseFields([]byte(text))
	if err != nil {
		return compute.Draft{Problems: fault.Problems{{Field: "json", Message: err.Error()}}}
	}
	return compute.NewDraft(fields)
}

// Draft returns the spec that the form describes. What has no control, or has one that was not
// touched, stays exactly as it was.
func (f Cluster) Draft() compute.Draft {
	draft := ReadSpec(f.JSON)
	if f.View == JSONView {
		if trim(f.JSON) == "" {
			draft.Problems.Add("json", "is empty; paste a spec, or write {} for every default")
		}
		return draft
	}
	spec, shown := &draft.Spec, f.Show(draft.Spec)
	spec.SparkVersion, spec.PolicyID = f.Runtime, f.PolicyID
	if f.Mode != shown.Mode || f.SingleUser != shown.SingleUser {
		if spec.DataSecurityMode, spec.SingleUserName = f.Mode, ""; f.Mode == string(compute.SingleUser) {
			spec.SingleUserName = trim(f.SingleUser)
		}
	}
	if f.Name != shown.Name {
		spec.ClusterName = trim(f.Name)
	}
	if f.Shape != shown.Shape || f.Shape != SingleNode && (f.Workers != shown.Workers || f.MaxWorkers != shown.MaxWorkers) {
		f.readSize(&draft)
	}
	if f.Shape != shown.Shape || f.NodeType != shown.NodeType || f.DriverType != shown.DriverType {
		spec.NodeTypeID, spec.DriverNodeTypeID = f.NodeType, f.DriverType
		if f.Shape == SingleNode {
			spec.DriverNodeTypeID = ""
		}
	}
	if f.PoolID == "" || f.Shape == SingleNode && (shown.Shape != SingleNode || f.PoolID != shown.PoolID) {
		f.DriverPoolID = "" // its control is hidden
	}
	if f.PoolID != shown.PoolID || f.DriverPoolID != shown.DriverPoolID {
		spec.InstancePoolID, spec.DriverInstancePoolID = f.PoolID, f.DriverPoolID
	}
	if f.PoolID != "" { // the pool decides them
		spec.NodeTypeID, spec.DriverNodeTypeID = "", ""
	}
	if minutes, err := strconv.Atoi(trim(f.IdleMinutes)); err != nil {
		draft.Problems.Add("autotermination_minutes", "must be a whole number of minutes, or 0 for never")
	} else {
		spec.AutoterminationMinutes = compute.Count(minutes)
	}
	if destination := trim(f.LogDestination); destination == "" {
		spec.ClusterLogConf = nil
	} else if destination != shown.LogDestination {
		spec.ClusterLogConf = compute.NewLogConf(destination)
	}
	f.readSoftware(spec, shown)

	read := func(field string, s syntax, text string) compute.Settings {
		settings, complaint := s.parse(text)
		if complaint != "" {
			draft.Problems.Add(field, "%s", complaint)
		}
		return settings
	}
	spec.SparkConf = read("spark_conf", confSyntax, f.SparkConf)
	spec.SparkEnvVars = read("spark_env_vars", envSyntax, f.Env)
	spec.CustomTags = read("custom_tags", tagSyntax, f.Tags)
	return draft
}

func tick(on bool) string {
	if on {
		return "on"
	}
	return ""
}

func ticked(box string) *compute.Flag { return new(compute.Flag(box != "")) }

func (f Cluster) readSoftware(spec *compute.Spec, shown Cluster) {
	if f.Comet != shown.Comet {
		if spec.RuntimeEngine = "STANDARD"; f.Comet != "" {
			spec.RuntimeEngine = compute.CometEngine
		}
	}
	if f.ElasticDisk != shown.ElasticDisk {
		spec.ElasticDisk = ticked(f.ElasticDisk)
	}
	if typed := lines(f.InitScripts); !slices.Equal(typed, lines(shown.InitScripts)) {
		spec.InitScripts = nil
		for _, location := range typed {
			spec.InitScripts = append(spec.InitScripts, compute.NewInitScript(location))
		}
	}
}

func (f Cluster) readSize(draft *compute.Draft) {
	if f.Shape == SingleNode {
		draft.Spec = draft.Spec.WithWorkers(0)
		return
	}
	workers, err := strconv.Atoi(trim(f.Workers))
	if err != nil || workers < 1 || workers > compute.MaxWorkers {
		draft.Problems.Add("num_workers", "must be a whole number from 1 to %d", compute.MaxWorkers)
		workers = 1 // the other settings are still checked as those of a multi-node cluster
	}
	if draft.Spec = draft.Spec.WithWorkers(workers); trim(f.MaxWorkers) == "" {
		return
	}
	most, err := strconv.Atoi(trim(f.MaxWorkers))
	if err != nil || most < workers || most > compute.MaxWorkers {
		draft.Problems.Add("autoscale", "must be empty, or a whole number from %d to %d", workers, compute.MaxWorkers)
		return
	}
	draft.Spec.NumWorkers, draft.Spec.Autoscale = 0, &compute.Autoscale{MinWorkers: compute.Count(workers), MaxWorkers: compute.Count(most)}
}
