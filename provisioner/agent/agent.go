// Package agent runs inside each node. It supervises Spark's processes, tells the server how they are,
// and tunnels to their ports. It outlives the server, and redials for as long as it takes.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"syscall"

	"stoker/provisioner/node"
)

// lockDescriptor is the provider's lock, which tells it that the node lives.
const lockDescriptor = 3

// Main runs an agent. It returns only if the node cannot work at all, or has been removed from under it.
func Main(ctx context.Context, stdin io.Reader) error {
	var bootstrap node.Bootstrap
	if err := json.NewDecoder(stdin).Decode(&bootstrap); err != nil {
		return fmt.Errorf("read the bootstrap (stoker serve starts agents; people do not): %w", err)
	}
	bootstrap.Address = cmp.Or(bootstrap.Address, os.Getenv(node.AddressVariable))
	syscall.CloseOnExec(lockDescriptor)
	yieldToHost()
	if err := become(bootstrap.Account); err != nil {
		return fmt.Errorf("give up root: %w", err)
	}
	concealMemory()

	supervisor, err := NewSupervisor(bootstrap)
	if err != nil {
		return err
	}
	link := newLink(bootstrap, supervisor)
	supervisor.flushLogs, supervisor.FetchEventLogs, supervisor.server = link.shipper.flush, link.fetchEventLogs, link
	go newMonitor(supervisor, link.samples).run(ctx)
	return link.maintain(ctx)
}

// become takes an unprivileged account, which also drops every capability.
func become(account int) error {
	if account != 0 {
		if err := syscall.Setgroups(nil); err != nil {
			return err
		}
		if err := syscall.Setgid(account); err != nil {
			return err
		}
		if err := syscall.Setuid(account); err != nil {
			return err
		}
	}
	if os.Geteuid() == 0 {
		return syscall.EPERM
	}
	return nil
}
