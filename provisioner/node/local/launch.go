package local

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"stoker/provisioner/node"
)

// The files in a node's folder. Only workDir is the node's to see.
const (
	lockFile    = "alive"
	groupFile   = "process-group"
	briefedFile = "briefed" // the agent has been sent its bootstrap
	outputFile  = "agent.log"
	volumeLink  = "volume"
	gpusFile    = "gpus" // the devices that it holds
	workDir     = "work"
)

// Launch implements node.Provider.
func (p *Provider) Launch(ctx context.Context, request node.Request) error {
	p.mu.Lock()
	_, exists := p.nodes[request.ID]
	p.mu.Unlock()
	if exists {
		return nil
	}
	group, err := p.start(ctx, request)
	if err == nil {
		err = p.track(request.ID, group)
	}
	if err != nil {
		if group != 0 {
			killGroup(group)
		}
		return errors.Join(err, node.RemoveAll(p.dir(request.ID)))
	}
	return nil
}

// start starts a node's agent, and returns its process group.
func (p *Provider) start(ctx context.Context, request node.Request) (group int, err error) {
	if err := os.MkdirAll(p.dir(request.ID, workDir), 0o700); err != nil {
		return 0, err
	}
	bootstrap := node.Bootstrap{
		NodeID: request.ID, Secret: request.Secret, Address: address(request.ID),
		Server: filepath.Join(p.socketDir(), socketName), WorkDir: p.dir(request.ID, workDir), SharedDir: p.volume(request.Volume),
	}
	if request.Storage {
		bootstrap.StorageDir = p.options.StorageDir
	}
	if err := errors.Join(os.Symlink(request.Volume, p.dir(request.ID, volumeLink)), os.MkdirAll(bootstrap.SharedDir, 0o700)); err != nil {
		return 0, err
	}
	command := []string{p.options.Executable, "agent"}
	if p.options.Sandbox {
		if command, err = p.sandboxed(ctx, request, &bootstrap); err != nil {
			return 0, err
		}
	}

	lock, err := os.Create(p.dir(request.ID, lockFile))
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return 0, err
	}
	output, err := os.Create(p.dir(request.ID, outputFile))
	if err != nil {
		return 0, err
	}
	defer output.Close()

	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // the node outlives the server
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer func() {
		stdin.Close()
		go cmd.Wait() //nolint:errcheck // only reaps it; the lock tells of its end
	}()

	// The agent does nothing until it has read its bootstrap, so no node runs unrecorded.
	group = cmd.Process.Pid
	if err := os.WriteFile(p.dir(request.ID, groupFile), []byte(strconv.Itoa(group)), 0o600); err != nil {
		return group, err
	}
	if err := json.NewEncoder(stdin).Encode(bootstrap); err != nil && !errors.Is(err, syscall.EPIPE) {
		return group, err
	}
	return group, os.WriteFile(p.dir(request.ID, briefedFile), nil, 0o600)
}

// address gives a node a loopback address of its own where the system has more than one. Spark keys
// shuffle files by host, so with a shared address the loss of one worker would discard them all.
func address(nodeID string) string {
	if runtime.GOOS != "linux" {
		return "127.0.0.1"
	}
	hash := sha256.Sum256([]byte(nodeID))
	return fmt.Sprintf("127.%d.%d.%d", 1+hash[0]%254, hash[1], 1+hash[2]%254)
}
