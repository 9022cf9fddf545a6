// Package notify tells subscribers that something changed. A notice carries no data: the subscriber
// reads the current state, so notices merge, and a slow subscriber holds up nobody.
package notify

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// Any is the key that hears of every change.
const Any = ""

// Board routes notices by key. The zero value is ready to use.
type Board struct {
	mu          sync.Mutex
	subscribers map[string]map[chan struct{}]struct{}
}

// Subscribe returns a channel that is signalled after each change to key, and a function that ends
// the subscription. Subscribe before reading, or a change in between is missed.
func (b *Board) Subscribe(key string) (changed <-chan struct{}, cancel func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers == nil {
		b.subscribers = map[string]map[chan struct{}]struct{}{}
	}
	if b.subscribers[key] == nil {
		b.subscribers[key] = map[chan struct{}]struct{}{}
	}
	signal := make(chan struct{}, 1)
	b.subscribers[key][signal] = struct{}{}
	return signal, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.subscribers[key], signal)
		if len(b.subscribers[key]) == 0 {
			delete(b.subscribers, key)
		}
	}
}

// Publish signals the subscribers of key and of Any.
func (b *Board) Publish(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, k := range [...]string{key, Any} {
		for signal := range b.subscribers[k] {
			Signal(signal)
		}
	}
}

const retryInterval = 2 * time.Second

// Follow takes a step after each change, and at the time that the last step asked for, until the context ends.
func (b *Board) Follow(ctx context.Context, what string, step func(context.Context) (wakeAt time.Time, err error)) error {
	changed, cancel := b.Subscribe(Any)
	defer cancel()
	for {
		wakeAt, err := step(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Error(what, "error", err)
			wakeAt = time.Now().Add(retryInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(time.Until(wakeAt)):
		}
	}
}

// Signal fills a channel of capacity one, unless it is full already.
func Signal(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
