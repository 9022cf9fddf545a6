// Package local runs nodes on this host, each a process tree in a bubblewrap sandbox.
//
// A node's folder is its record. The node holds a lock on a file there for as long as it lives, so
// a later server can tell a live node from a dead one without trusting a process id.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// Options configure the provider.
type Options struct {
	Dir        string // for the nodes' folders and the agents' socket
	Executable string // the stoker binary
	MemoryMB   int    // the quota of all nodes together
	StorageDir string // the common storage
	HostPaths  []HostPath
	GPUs       []string // the devices that nodes may be given
	Sandbox    bool     // false runs nodes as plain processes of the server's user
	Hidden     []string // what no node may see, even inside a folder that it is given
}

// HostPath is a folder or a file of the host that every cluster sees, at the same path.
type HostPath struct {
	Path     string `yaml:"path"`
	Writable bool   `yaml:"writable"`
}

// Provider implements node.Provider.
type Provider struct {
	options Options

	mu     sync.Mutex
	nodes  map[string]*process
	onExit func(id string)

	claimingGPUs sync.Mutex
}

// process is a launched node.
type process struct {
	group  int // its process group, or 0 if it never got as far as running anything
	since  time.Time
	until  time.Time     // set before exited is closed
	exited chan struct{} // closed when its lock is free
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Open checks that nodes can run here, and adopts those that an earlier server left.
func Open(ctx context.Context, options Options) (*Provider, error) {
	p := &Provider{options: options, nodes: map[string]*process{}, onExit: func(string) {}}
	if err := errors.Join(os.MkdirAll(p.dir(""), 0o700), os.MkdirAll(p.volume(""), 0o700), os.MkdirAll(options.StorageDir, 0o700), makeReadableDir(p.socketDir())); err != nil {
		return nil, err
	}
	if err := CheckSandbox(ctx, options.Sandbox); err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(p.dir(""))
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if err := p.adopt(ctx, folder.Name()); err != nil {
			return nil, fmt.Errorf("adopt node %s: %w", folder.Name(), err)
		}
	}
	return p, p.sweepVolumes()
}

func (p *Provider) dir(id string, more ...string) string {
	return filepath.Join(append([]string{p.options.Dir, "nodes", id}, more...)...)
}

func (p *Provider) socketDir() string { return filepath.Join(p.options.Dir, "socket") }

const socketName = "agents.sock"

// Listen opens the socket that agents dial. Unlike a port, it stays the same when the server moves
// or changes its certificate, and no node can take it over while the server is down.
func (p *Provider) Listen(ctx context.Context) (net.Listener, error) {
	path := filepath.Join(p.socketDir(), socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address := path
	if p.options.Sandbox {
		// A socket's path may take only about 100 bytes. Nodes see it under a short one anyway.
		dir, err := os.Open(p.socketDir())
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		address = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "unix", address)
	if err != nil {
		return nil, err
	}
	socket.(*net.UnixListener).SetUnlinkOnClose(false)
	return socket, os.Chmod(path, 0o666) //nolint:gosec // the folder above keeps others out; nodes run as another account
}

func (p *Provider) adopt(ctx context.Context, id string) error {
	text, err := os.ReadFile(p.dir(id, groupFile))
	group, _ := strconv.Atoi(string(text))
	if errors.Is(err, fs.ErrNotExist) || err == nil && group <= 1 {
		// The server died while launching it, so its agent was never told who it is and has left.
		return node.RemoveAll(p.dir(id))
	}
	if err != nil {
		return err
	}
	if err := p.track(id, group); err != nil {
		return err
	}
	if _, err := os.Stat(p.dir(id, briefedFile)); errors.Is(err, fs.ErrNotExist) {
		return p.Destroy(ctx, id) // its launch was cut short, and will be repeated
	}
	return nil
}

// track lists a node, and waits in the background for its lock to come free.
func (p *Provider) track(id string, group int) error {
	lock, err := os.Open(p.dir(id, lockFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tracked := &process{group: group, exited: make(chan struct{})}
	if recorded, err := os.Stat(p.dir(id, groupFile)); err == nil {
		tracked.since = recorded.ModTime()
	}
	p.mu.Lock()
	p.nodes[id] = tracked
	p.mu.Unlock()
	if err != nil || syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		// It ended some time ago, and its group's number may be somebody else's by now.
		lock.Close()
		if pulse, err := os.Lstat(p.dir(id, workDir, node.PulseFile)); err == nil {
			tracked.until = pulse.ModTime()
		}
		close(tracked.exited)
		return nil // a node without a lock has exited
	}
	go func() {
		defer lock.Close()
		for errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH), syscall.EINTR) {
		}
		tracked.until = time.Now()
		killGroup(group)
		close(tracked.exited)
		p.mu.Lock()
		notify := p.onExit
		p.mu.Unlock()
		notify(id)
	}()
	return nil
}

// killGroup ends what is left of a node, and gives the kernel a moment to clear it away.
func killGroup(group int) {
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if syscall.Kill(-group, syscall.SIGKILL) != nil {
			return
		}
	}
}

// Destroy implements node.Provider.
func (p *Provider) Destroy(ctx context.Context, id string) error {
	p.mu.Lock()
	tracked := p.nodes[id]
	p.mu.Unlock()
	if tracked == nil {
		return nil
	}
	if !tracked.hasExited() {
		killGroup(tracked.group)
	}
	select {
	case <-tracked.exited:
	case <-time.After(time.Minute):
		return fmt.Errorf("node %s still runs after SIGKILL", id)
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := errors.Join(node.RemoveAll(p.dir(id)), p.sweepVolumes()); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.nodes, id)
	return nil
}

func (p *Provider) volume(name string) string { return filepath.Join(p.options.Dir, "volumes", name) }

// sweepVolumes removes the volumes that no node's folder links to.
func (p *Provider) sweepVolumes() error {
	// Volumes are listed first, and a node links to its volume before making it.
	volumes, err := os.ReadDir(p.volume(""))
	nodes, nodesErr := os.ReadDir(p.dir(""))
	if err := errors.Join(err, nodesErr); err != nil {
		return err
	}
	used := map[string]bool{}
	for _, folder := range nodes {
		name, _ := os.Readlink(p.dir(folder.Name(), volumeLink))
		used[name] = true
	}
	for _, volume := range volumes {
		if !used[volume.Name()] {
			err = errors.Join(err, node.RemoveAll(p.volume(volume.Name())))
		}
	}
	return err
}

// List implements node.Provider.
func (p *Provider) List(_ context.Context, among ...string) (map[string]node.Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	instances := map[string]node.Instance{}
	for id, tracked := range node.Among(p.nodes, among) {
		instance := node.Instance{Since: tracked.since, Exited: tracked.hasExited()}
		if instance.Exited {
			instance.Until, instance.Output = tracked.until, node.LastLines(node.ReadEnd(p.dir(id, outputFile)))
		}
		instances[id] = instance
	}
	return instances, nil
}

// OnChange implements node.Provider.
func (p *Provider) OnChange(notify func(id string)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onExit = notify
}

// Mark implements node.Provider. Nothing else on a host reads marks.
func (*Provider) Mark(context.Context, node.Marks, ...string) {}

// Capacity implements node.Provider.
func (p *Provider) Capacity() compute.Capacity {
	return compute.Capacity{MemoryMB: p.options.MemoryMB, GPUs: len(p.options.GPUs), SharedCores: runtime.NumCPU()}
}
