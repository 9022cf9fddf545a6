// Package audit is the door that use cases go through to the store. A change is logged in its own
// transaction, so neither exists without the other, and every refusal is logged after it.
package audit

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/store"
)

// Log is the audit log.
type Log struct {
	Store *store.Store

	mu     sync.Mutex
	recent map[access.Entry]time.Time // refusals, so that a client's retries cannot fill the disk
}

// Act is who does what to which object.
type Act struct {
	Actor  access.Actor
	Action string // subject.verb
	Target string
	Detail string
}

// Change runs a write and logs it. The write may fill in the act's target and detail.
func (l *Log) Change(ctx context.Context, act Act, write func(*store.Tx, *Act) error) error {
	err := l.Store.Write(ctx, func(tx *store.Tx) error {
		if err := write(tx, &act); err != nil {
			return err
		}
		return tx.AddAuditEntry(act.entry())
	})
	if err != nil && !fault.Is(err, fault.Internal) {
		l.Refused(ctx, act, err)
	}
	return err
}

// Read runs a query, and logs it only if it is denied.
func Read[T any](ctx context.Context, l *Log, act Act, query func(*store.Tx) (T, error)) (T, error) {
	result, err := store.Get(ctx, l.Store, query)
	if err != nil && (fault.Is(err, fault.Forbidden) || fault.From(err).Concealed) {
		l.Refused(ctx, act, err)
	}
	return result, err
}

func (a Act) entry() access.Entry {
	return access.Entry{Actor: a.Actor.Name, Action: a.Action, Target: fmt.Sprintf("%.200s", a.Target), Detail: fmt.Sprintf("%.2000s", a.Detail)}
}

const repeatWindow = time.Minute

// Refused logs a refusal, unless the very same one was logged within the last minute.
func (l *Log) Refused(ctx context.Context, act Act, reason error) {
	if act.Detail = reason.Error(); fault.From(reason).Concealed {
		act.Detail = "It has no permission on it, and was told that it does not exist."
	}
	entry := act.entry()
	entry.Refused = true
	if l.repeats(entry) {
		return
	}
	if err := l.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return tx.AddAuditEntry(entry) }); err != nil {
		slog.Error("audit a refusal", "action", act.Action, "error", err)
	}
}

func (l *Log) repeats(entry access.Entry) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.recent, func(_ access.Entry, at time.Time) bool { return time.Since(at) >= repeatWindow })
	if _, seen := l.recent[entry]; seen {
		return true
	}
	if l.recent == nil {
		l.recent = map[access.Entry]time.Time{}
	}
	l.recent[entry] = time.Now()
	return false
}

// Entries returns a page of the log, to an admin.
func (l *Log) Entries(ctx context.Context, actor access.Actor, filter access.EntryFilter) ([]access.Entry, error) {
	return Read(ctx, l, Act{Actor: actor, Action: "audit.read"}, func(tx *store.Tx) ([]access.Entry, error) {
		if err := actor.RequireAdmin("read the audit log"); err != nil {
			return nil, err
		}
		return tx.AuditEntries(filter)
	})
}
