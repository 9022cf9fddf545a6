package gateway

import (
	"context"
	"sync"

	"stoker/provisioner/spark"
)

// fairPools puts each session of an engine that all users share into its user's scheduler pool, so
// that task slots are divided among users, however many queries each runs.
type fairPools struct {
	mu   sync.Mutex
	done map[[3]string]bool // by node, user and session
}

// rememberedSessions bounds the memory. A session that is forgotten is only told again.
const rememberedSessions = 10000

func (f *fairPools) assign(ctx context.Context, session spark.Session) {
	key := [3]string{session.Host, session.User, session.ID}
	f.mu.Lock()
	done := f.done[key]
	f.mu.Unlock()
	// On a failure the query still runs, in the default pool, and the next one tries again.
	if done || session.ID == "" || session.Set(ctx, "spark.scheduler.pool", session.User) != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == nil || len(f.done) >= rememberedSessions {
		f.done = map[[3]string]bool{}
	}
	f.done[key] = true
}
