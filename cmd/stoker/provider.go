package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/shirou/gopsutil/v4/mem"

	"stoker/provisioner/node"
	"stoker/provisioner/node/kube"
	"stoker/provisioner/node/local"
)

// openProvider returns the provider, where its agents arrive, and what is left of the server's port.
func openProvider(ctx context.Context, c config, port net.Listener) (provider node.Provider, agents, others net.Listener, err error) {
	if c.Kubernetes != nil {
		pods, err := openKubernetes(ctx, c)
		if err == nil {
			agents, others = pods.Divide(port)
		}
		return pods, agents, others, err
	}
	processes, err := openLocal(ctx, c)
	if err == nil {
		agents, err = processes.Listen(ctx)
	}
	return processes, agents, port, err
}

func openKubernetes(ctx context.Context, c config) (*kube.Provider, error) {
	if os.Geteuid() == 0 {
		return nil, errors.New("pods run as the server's own user, which must not be root")
	}
	return kube.Open(ctx, kube.Options{
		Settings: *c.Kubernetes, DataDir: c.DataDir, CacheDir: c.CacheDir, StorageDir: c.StorageDir, User: os.Geteuid(), Group: os.Getegid(), MemoryMB: c.MemoryMB,
	})
}

func openLocal(ctx context.Context, c config) (*local.Provider, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if c.MemoryMB == 0 {
		host, err := mem.VirtualMemoryWithContext(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the size of the host's memory (or set memory_mb): %w", err)
		}
		c.MemoryMB = int(host.Total>>20) * 7 / 8
	}
	if c.GPUs == nil {
		c.GPUs = local.HostGPUs()
	}
	if !c.Sandbox {
		c.GPUs = nil // only the sandbox keeps a node to its own
	}
	return local.Open(ctx, local.Options{
		Dir: filepath.Join(c.DataDir, "local"), Executable: executable, MemoryMB: c.MemoryMB, GPUs: c.GPUs, Sandbox: c.Sandbox,
		StorageDir: cmp.Or(c.StorageDir, filepath.Join(c.DataDir, "storage")), HostPaths: c.HostPaths,
		Hidden: []string{c.DataDir, c.TLSKey, c.SecretsKeyFile, c.path},
	})
}
