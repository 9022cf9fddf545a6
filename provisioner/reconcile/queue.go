package reconcile

import (
	"sync"
	"time"
)

// queue runs passes: different keys side by side, one key never twice at once. Wake-ups that arrive
// during a pass merge into one more. Before start and after stop they are dropped, since start-up
// wakes everything.
type queue struct {
	mu      sync.Mutex
	pass    func(key string) (wakeAt time.Time)
	again   map[string]bool // has an entry while the key's pass runs
	timers  map[string]*time.Timer
	running sync.WaitGroup
	turn    chan struct{}
}

// takeTurn has passes use the store one at a time, as its one writer would anyway. So a use case waits behind one
// of them, and not behind a whole resync.
func (q *queue) takeTurn() (done func()) {
	q.mu.Lock()
	if q.turn == nil {
		q.turn = make(chan struct{}, 1)
	}
	q.mu.Unlock()
	q.turn <- struct{}{}
	return func() { <-q.turn }
}

func (q *queue) start(pass func(key string) time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pass, q.again, q.timers = pass, map[string]bool{}, map[string]*time.Timer{}
}

func (q *queue) stop() {
	q.mu.Lock()
	q.pass = nil
	for _, timer := range q.timers {
		timer.Stop()
	}
	q.mu.Unlock()
	q.running.Wait()
}

func (q *queue) wake(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	pass := q.pass
	if pass == nil {
		return
	}
	if _, busy := q.again[key]; busy {
		q.again[key] = true
		return
	}
	q.again[key] = false
	q.running.Go(func() {
		for again := true; again; {
			again = q.finish(key, pass(key))
		}
	})
}

// finish sets the key's timer, and reports whether it was woken during its pass.
func (q *queue) finish(key string, wakeAt time.Time) (again bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if timer := q.timers[key]; timer != nil {
		timer.Stop()
		delete(q.timers, key)
	}
	if q.pass == nil {
		return false
	}
	if q.again[key] {
		q.again[key] = false
		return true
	}
	delete(q.again, key)
	if !wakeAt.IsZero() {
		q.timers[key] = time.AfterFunc(time.Until(wakeAt), func() { q.wake(key) })
	}
	return false
}
