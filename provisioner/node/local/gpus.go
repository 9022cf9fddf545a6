package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stoker/provisioner/node"
)

// HostGPUs returns the devices of the host's NVIDIA GPUs.
func HostGPUs() []string {
	devices, _ := filepath.Glob("/dev/nvidia[0-9]*")
	return devices
}

// gpuPatience outlasts the stop of a node whose devices have been promised to another.
const gpuPatience = time.Minute

// claimGPUs gives a node devices that no other holds. Its folder records them, so they are free once that is gone.
func (p *Provider) claimGPUs(ctx context.Context, request node.Request) ([]string, error) {
	if request.Type.GPUs == 0 {
		return nil, nil
	}
	p.claimingGPUs.Lock()
	defer p.claimingGPUs.Unlock()
	ctx, cancel := context.WithTimeout(ctx, gpuPatience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		folders, err := os.ReadDir(p.dir(""))
		if err != nil {
			return nil, err
		}
		free := slices.Clone(p.options.GPUs)
		for _, folder := range folders {
			held, _ := os.ReadFile(p.dir(folder.Name(), gpusFile))
			free = slices.DeleteFunc(free, func(device string) bool { return slices.Contains(strings.Split(string(held), "\n"), device) })
		}
		if len(free) >= request.Type.GPUs {
			free = free[:request.Type.GPUs]
			return free, os.WriteFile(p.dir(request.ID, gpusFile), []byte(strings.Join(free, "\n")), 0o600)
		}
	}
	return nil, errors.New("other nodes hold the host's GPUs")
}

// exposeGPUs mounts a node's own devices, which CUDA then numbers from 0, and those that the driver needs beside them.
func exposeGPUs(devices []string) (args []string) {
	if len(devices) == 0 {
		return nil
	}
	for _, device := range devices {
		args = append(args, "--dev-bind", device, "/dev/"+filepath.Base(device))
	}
	for _, shared := range []string{"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"} {
		args = append(args, "--dev-bind-try", shared, shared)
	}
	for _, path := range []string{"/sys/module/nvidia", "/sys/module/nvidia_uvm", "/sys/bus/pci", "/sys/devices/system/node"} {
		args = append(args, expose("--ro-bind-try", path, path)...)
	}
	return args
}
