package gateway

import (
	"maps"
	"sync"
	"time"

	"stoker/internal/compute"
)

// pass lets one console session into one run's Spark UI. It grants nothing by itself: the session and
// its user's permission are checked on every request.
type pass struct {
	session string
	runID   string
	expires time.Time
}

// passes are kept in memory. After a restart a browser is sent through the console for a new one.
type passes struct {
	lifetime time.Duration

	mu       sync.Mutex
	bySecret map[string]pass
}

func newPasses(lifetime time.Duration) *passes {
	return &passes{lifetime: lifetime, bySecret: map[string]pass{}}
}

func (ps *passes) issue(session, runID string) (secret string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(ps.bySecret, func(_ string, p pass) bool { return now.After(p.expires) })
	secret = compute.NewSecret()
	ps.bySecret[secret] = pass{session: session, runID: runID, expires: now.Add(ps.lifetime)}
	return secret
}

// session returns the console session behind a pass for this run. With spend, the pass works no more.
func (ps *passes) session(secret, runID string, spend bool) (session string, ok bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p, ok := ps.bySecret[secret]
	if spend {
		delete(ps.bySecret, secret)
	}
	return p.session, ok && p.runID == runID && time.Now().Before(p.expires)
}
