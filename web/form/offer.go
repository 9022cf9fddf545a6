package form

import (
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/policy"
)

// Offer is what the cluster form lets a user choose under a policy. Each choice is found by asking the
// evaluator about the form with that choice made, so the two cannot disagree.
type Offer struct {
	Runtimes, Shapes, NodeTypes, DriverTypes, Modes []string

	// Beyond lists what the policy still asks of fields that have no control.
	Beyond fault.Problems

	rules policy.Definition
}

// Offer returns the choices that the policy accepts, given the rest of the form.
func (f Cluster) Offer(catalog compute.Catalog, rules policy.Definition, creator string) Offer {
	check := func(spec compute.Spec) fault.Problems {
		return rules.Check(policy.Subject{Catalog: catalog, Spec: rules.Fill(spec, false).Spec, Creator: creator})
	}
	fewest := 0
	for f.Shape != SingleNode && (fewest == 0 || fewest < compute.MaxWorkers && !rules.AcceptsWorkers(fewest, fewest)) {
		fewest++
	}
	accepted := func(candidates []string, choose func(*Cluster, string), path string) []string {
		return slices.DeleteFunc(candidates, func(candidate string) bool {
			trial := f
			choose(&trial, candidate)
			spec := trial.Draft().Spec
			return check(spec).Has(path) || strings.HasSuffix(path, "node_type_id") && check(spec.WithWorkers(fewest)).Has(policy.DBUsPerHour)
		})
	}
	var runtimes, types []string
	for _, runtime := range catalog.Runtimes {
		runtimes = append(runtimes, runtime.Key)
	}
	for _, t := range catalog.NodeTypes {
		types = append(types, t.ID)
	}
	offer := Offer{
		rules:       rules,
		Runtimes:    accepted(runtimes, func(c *Cluster, key string) { c.Runtime = key }, "spark_version"),
		Modes:       accepted([]string{string(compute.Shared), string(compute.SingleUser), string(compute.NoIsolation)}, func(c *Cluster, mode string) { c.Mode = mode }, "data_security_mode"),
		NodeTypes:   accepted(slices.Clone(types), func(c *Cluster, id string) { c.NodeType = id }, "node_type_id"),
		DriverTypes: accepted(append([]string{""}, types...), func(c *Cluster, id string) { c.DriverType = id }, "driver_node_type_id"),
	}
	if f.Shape == SingleNode { // its one node is the driver
		offer.NodeTypes = slices.DeleteFunc(offer.NodeTypes, func(id string) bool { return id != f.NodeType && !offer.mayDrive(catalog, id) })
	}
	if offer.Locked("driver_node_type_id") {
		offer.DriverTypes = slices.DeleteFunc(offer.DriverTypes, func(id string) bool { return id == "" })
	}
	if rules.AcceptsWorkers(1, compute.MaxWorkers) {
		offer.Shapes = append(offer.Shapes, MultiNode)
	}
	if rules.AcceptsWorkers(0, 0) {
		offer.Shapes = append(offer.Shapes, SingleNode)
	}
	offer.Beyond = slices.DeleteFunc(check(f.Draft().Spec), func(p fault.Problem) bool {
		field, _, _ := strings.Cut(p.Field, ".")
		return f.inputs()[field] != nil || slices.Contains([]string{"is_single_node", policy.DBUsPerHour, policy.ClusterType}, field)
	})
	return offer
}

func (o Offer) mayDrive(catalog compute.Catalog, id string) bool {
	return o.rules["driver_node_type_id"].Type == policy.Forbidden || o.rules.Accepts(catalog, "driver_node_type_id", id)
}

// Locked reports whether the policy leaves a field no choice.
func (o Offer) Locked(path string) bool {
	return o.rules[path].Type == policy.Fixed || o.rules[path].Type == policy.Forbidden
}

// Hidden reports whether the policy asks that a field's control be left out.
func (o Offer) Hidden(path string) bool { return o.rules[path].Hidden }

// Demands says what the policy asks of some fields and of what lies inside them, but for its hidden rules.
func (o Offer) Demands(fields ...string) (demands []string) {
	for _, path := range o.rules.Paths() {
		field, _, _ := strings.Cut(path, ".")
		if rule := o.rules[path]; slices.Contains(fields, field) && !rule.Hidden && (rule.Type != policy.Unlimited || !rule.Optional) {
			demands = append(demands, path+" must "+rule.Demand())
		}
	}
	return demands
}
