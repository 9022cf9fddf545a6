//go:build chaos && linux

package e2e

import (
	"cmp"
	"database/sql"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite" // registers the driver
)

// witness follows a server's nodes in the process table, so it believes none of the server's records.
type witness struct {
	*server
	sandbox *regexp.Regexp // finds a node's id in the command that started it

	mu    sync.Mutex
	lives map[string]*life // by node
}

// life is a node as the witness saw it. It began between two times, and ended between two others.
type life struct {
	session             int
	unborn, first, last time.Time
	gone                time.Time // zero while it has a process
}

const witnessInterval = 200 * time.Millisecond

func (s *server) witness() *witness {
	w := &witness{server: s, sandbox: regexp.MustCompile(`^bwrap .* ` + regexp.QuoteMeta(s.dataDir) + `/local/nodes/(\w+)/work `), lives: map[string]*life{}}
	var watching sync.WaitGroup
	watching.Go(func() {
		for before := time.Now(); s.t.Context().Err() == nil; time.Sleep(witnessInterval) {
			before = w.look(before)
		}
	})
	s.t.Cleanup(watching.Wait)
	return w
}

// look is given when the last look began, and returns the same of itself.
func (w *witness) look(before time.Time) time.Time {
	began, members := time.Now(), sessions()
	w.mu.Lock()
	defer w.mu.Unlock()
	for session := range members {
		if match := w.sandbox.FindStringSubmatch(commandOf(session)); match != nil {
			if l := w.lives[match[1]]; l == nil || l.session != session { // a launch that was cut short is repeated
				w.lives[match[1]] = &life{session: session, unborn: before, first: time.Now()}
			}
			w.lives[match[1]].last = began
		}
	}
	for _, l := range w.lives {
		if l.gone.IsZero() && len(members[l.session]) == 0 {
			l.gone = time.Now()
		}
	}
	return began
}

// sessions returns the processes of each.
func sessions() map[int][]int {
	members := map[int][]int{}
	pids, _ := process.Pids()
	for _, pid := range pids {
		if session, err := unix.Getsid(int(pid)); err == nil {
			members[session] = append(members[session], int(pid))
		}
	}
	return members
}

func commandOf(pid int) string {
	command, _ := (&process.Process{Pid: int32(pid)}).Cmdline()
	return command
}

// nodeProcess is a process of one of the server's nodes.
type nodeProcess struct {
	pid             int
	nodeID, command string
}

// processes returns all that the nodes run, or have left behind.
func (w *witness) processes() (all []nodeProcess) {
	w.mu.Lock()
	defer w.mu.Unlock()
	members := sessions()
	for id, l := range w.lives {
		for _, pid := range members[l.session] {
			if command := commandOf(pid); l.gone.IsZero() && command != "" { // a zombie has none
				all = append(all, nodeProcess{pid, id, command})
			}
		}
	}
	return all
}

func (p nodeProcess) isAgent() bool { return p.command == "/run/bin/stoker agent" }

func (p nodeProcess) runs(class string) bool { return strings.Contains(p.command, class) }

// billingSlack is for the moments between a node's record and its process, at either end, on a loaded machine.
const billingSlack = 3 * time.Second

// checkNodesAndBill expects every node to be gone, and to have been billed for its life and no more.
func (w *witness) checkNodesAndBill() {
	t := w.t
	await(t, "every node's processes and folder to go", func() bool { return len(w.processes())+len(w.nodeIDs()) == 0 })
	db, err := sql.Open("sqlite", "file:"+filepath.Join(w.dataDir, "stoker.db")+"?mode=ro&_pragma=busy_timeout(10000)")
	require.NoError(t, err)
	defer db.Close()
	count := func(query string, args ...any) (n int64) {
		require.NoError(t, db.QueryRow(query, args...).Scan(&n))
		return n
	}
	await(t, "every span of usage to end", func() bool { return count(`SELECT count(*) FROM usage WHERE ended_at = 0`) == 0 })
	require.Zero(t, count(`SELECT count(*) FROM usage a JOIN usage b ON a.node_id = b.node_id AND a.id < b.id AND b.started_at < a.ended_at`), "nodes were billed twice")

	w.mu.Lock()
	defer w.mu.Unlock()
	var lived, billed, worst time.Duration
	for id, l := range w.lives {
		bill := time.Duration(count(`SELECT coalesce(sum(ended_at - started_at), 0) FROM usage WHERE node_id = ?`, id)) * time.Millisecond
		least, most := l.last.Sub(l.first), cmp.Or(l.gone, time.Now()).Sub(l.unborn)
		off := max(least-bill, bill-most)
		require.Less(t, off, billingSlack, "node %s lived for %s to %s, and was billed for %s", id, least, most, bill)
		lived, billed, worst = lived+(least+most)/2, billed+bill, max(worst, off)
	}
	t.Logf("%d nodes, none leaked, lived for %.0f s and were billed for %.0f s; no bill lay over %.1f s outside what was seen", len(w.lives), lived.Seconds(), billed.Seconds(), worst.Seconds())
}
