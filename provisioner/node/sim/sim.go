// Package sim simulates a provider, its nodes' agents and an installed runtime, for tests and scale
// benchmarks. It runs no process, and no server that users start is built on it.
package sim

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// World is everything outside the server. Like the real one, it outlives any number of servers.
type World struct {
	mu       sync.Mutex
	nodes    map[string]*Node
	launches map[string]int
	handouts map[int64]int // by program
	notify   func(id string)
	ended    []lifetime

	capacity compute.Capacity
	// manual has nodes move only on Step. Otherwise they do at once what they are told.
	manual bool
	// around wraps each call to the provider, to fail it before or after it has taken effect.
	around func(call string, effect func()) error
}

// Node is a simulated node.
type Node struct {
	node.Instance
	Request    node.Request // with its latest marks
	Assignment node.Assignment
	Report     node.Report
	Frozen     bool // its agent says nothing and does nothing

	heard       bool // by the present server
	silentSince time.Time
}

// New returns a world with no nodes.
func New() *World {
	w := &World{nodes: map[string]*Node{}, launches: map[string]int{}, handouts: map[int64]int{}, notify: func(string) {}}
	w.SetCapacity(compute.Capacity{MemoryMB: 64 << 10, GPUs: 2, SharedCores: 4})
	w.Intercept(nil)
	return w
}

// SetManual says whether nodes wait for Step.
func (w *World) SetManual(manual bool) {
	w.mu.Lock()
	w.manual = manual
	w.mu.Unlock()
	if !manual {
		w.StepAll()
	}
}

// Intercept has each "launch", "destroy" and "list" go through a function, or with nil through none.
func (w *World) Intercept(around func(call string, effect func()) error) {
	if around == nil {
		around = func(_ string, effect func()) error { effect(); return nil }
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.around = around
}

// Launch implements node.Provider.
func (w *World) Launch(_ context.Context, request node.Request) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.around("launch", func() {
		if w.nodes[request.ID] == nil {
			w.launches[request.ID]++
			w.nodes[request.ID] = &Node{Instance: node.Instance{Since: time.Now()}, Request: request, Report: node.Report{Address: "sim-" + request.ID}, silentSince: time.Now()}
		}
	})
}

// Destroy implements node.Provider.
func (w *World) Destroy(_ context.Context, id string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.around("destroy", func() {
		w.end(w.nodes[id])
		delete(w.nodes, id)
	})
}

// List implements node.Provider.
func (w *World) List(_ context.Context, among ...string) (map[string]node.Instance, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	instances := map[string]node.Instance{}
	err := w.around("list", func() {
		for id, n := range node.Among(w.nodes, among) {
			instances[id] = n.Instance
		}
	})
	return instances, err
}

// OnChange implements node.Provider. The function also hears of reports, as the hub's listener would.
func (w *World) OnChange(notify func(id string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notify = notify
}

// Capacity implements node.Provider.
func (w *World) Capacity() compute.Capacity { return w.capacity }

// SetCapacity is for before a server starts.
func (w *World) SetCapacity(capacity compute.Capacity) { w.capacity = capacity }

// Mark implements node.Provider.
func (w *World) Mark(_ context.Context, marks node.Marks, ids ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		if n := w.nodes[id]; n != nil {
			n.Request.Marks = marks
		}
	}
}

// Contact implements node.Agents.
func (w *World) Contact(id string) node.Contact {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch n := w.nodes[id]; {
	case n == nil:
		return node.Contact{}
	case n.heard:
		return node.Contact{Report: new(n.Report), Connected: !n.Exited}
	default:
		return node.Contact{Silence: time.Since(n.silentSince)}
	}
}

// Assign implements node.Agents.
func (w *World) Assign(id string, assignment node.Assignment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := w.nodes[id]; n != nil {
		for _, p := range assignment.Programs {
			if !slices.ContainsFunc(n.Assignment.Programs, func(had compute.Program) bool { return had.ID == p.ID }) {
				w.handouts[p.ID]++
			}
		}
		if n.Assignment = assignment; !w.manual {
			w.change(id, step)
		}
	}
}

// Forget implements node.Agents.
func (*World) Forget(string) {}

// Watch does nothing, since a simulated node has nothing to measure.
func (*World) Watch(string) (stop func()) { return func() {} }

// AskKernel finishes any command at once, with nothing to show.
func (*World) AskKernel(context.Context, string, node.KernelRequest) (compute.CommandState, error) {
	return compute.CommandState{Status: compute.CommandFinished, Version: 1}, nil
}

// step has an agent connect, and do what it has been told.
func step(n *Node) {
	if !n.Running() || n.Frozen {
		return
	}
	n.heard = true
	switch a, report := n.Assignment, &n.Report; {
	case a.Order == node.Stop:
		report.Stopped = true
	case a.Order == node.Drain:
		report.Drained = true
	case a.Order == node.Run && (a.Role != compute.Worker || a.Master != ""):
		report.Listening, report.Ready, report.Master, report.Apps = true, true, report.Address, map[string]string{"": "app"}
		report.ScriptsRun, report.Prepared, report.Python = len(a.Scripts), true, a.Python
		report.Warm = report.Warm || a.WarmUp
		report.Adopted = report.Warm && !a.Standby
	}
}

// Change alters a node, as a fault would, and tells the server.
func (w *World) Change(id string, alter func(*Node)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.change(id, alter)
}

func (w *World) change(id string, alter func(*Node)) {
	if n := w.nodes[id]; n != nil {
		before := *n
		if alter(n); n.Exited && !before.Exited {
			w.end(&before)
			n.Until = time.Now()
		}
		if n.Frozen && n.heard {
			n.heard, n.silentSince = false, time.Now()
		}
		if !reflect.DeepEqual(before, *n) {
			go w.notify(id)
		}
	}
}

// Step moves one node, and alters it before the server can look.
func (w *World) Step(id string, alterations ...func(*Node)) {
	w.Change(id, func(n *Node) {
		step(n)
		for _, alter := range alterations {
			alter(n)
		}
	})
}

// StepAll moves every node.
func (w *World) StepAll() {
	for id := range w.Nodes() {
		w.Step(id)
	}
}

// Disconnect is the death of the server: no agent is heard from until its next step.
func (w *World) Disconnect() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.nodes {
		n.heard, n.silentSince = false, time.Now()
	}
}

// Nodes returns a copy of the nodes, by id.
func (w *World) Nodes() map[string]Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	nodes := map[string]Node{}
	for id, n := range w.nodes {
		nodes[id] = *n
	}
	return nodes
}

type lifetime struct{ hours, price float64 }

func (n *Node) lifetime() lifetime {
	if n == nil || !n.Running() {
		return lifetime{}
	}
	return lifetime{time.Since(n.Since).Hours(), n.Request.Type.PricePerHour}
}

func (w *World) end(n *Node) { w.ended = append(w.ended, n.lifetime()) }

// Lifetimes returns how long all nodes have run, and what that costs at the prices of their launches.
func (w *World) Lifetimes() (hours, price float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := slices.Clone(w.ended)
	for _, n := range w.nodes {
		all = append(all, n.lifetime())
	}
	for _, life := range all {
		hours, price = hours+life.hours, price+life.hours*life.price
	}
	return hours, price
}

// Handouts returns how many times a node was given a program that it did not have.
func (w *World) Handouts(programID int64) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.handouts[programID]
}

// Launches returns how many times a node with this id came into being.
func (w *World) Launches(id string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.launches[id]
}
