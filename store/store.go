// Package store keeps Stoker's state in SQLite. It holds SQL and no rules.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"stoker/internal/notify"
)

// Store is the main database.
type Store struct {
	database

	// Changes publishes, after each commit, the id of each object that it touched. A cluster's stands for its engines and
	// events too. For jobs, runs and policies it also publishes the path of their kind, which their lists wait on.
	Changes notify.Board

	revision atomic.Uint64
}

// Open opens or creates the database in a data directory.
func Open(ctx context.Context, dataDir string) (*Store, error) {
	db, err := mainFile.open(ctx, dataDir)
	if err != nil {
		return nil, err
	}
	return &Store{database: db}, nil
}

// Tx is one transaction.
type Tx struct {
	// Now is the time of everything that the transaction does, as precise as it is stored.
	Now time.Time

	ctx         context.Context
	connections *connections
	statements  map[string]*sql.Stmt
	sql         *sql.Tx
	touched     map[string]bool
	aborted     error // why SQLite gave it up
}

// Read runs do on a consistent snapshot.
func (s *Store) Read(ctx context.Context, do func(*Tx) error) error {
	_, err := transact(ctx, s.reader, do)
	return err
}

// Write runs do alone among writers, and commits unless it fails.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	touched, err := transact(ctx, s.writer, do)
	s.revision.Add(1)
	for id := range touched {
		s.Changes.Publish(id)
	}
	return err
}

// Revision rises with each of this process's writes, before the writer hears of it.
func (s *Store) Revision() uint64 { return s.revision.Load() }

// Try runs part of a write, and undoes that part if it fails.
func (tx *Tx) Try(do func() error) error {
	touched := maps.Clone(tx.touched)
	if err := tx.exec(`SAVEPOINT try`); err != nil {
		return err
	}
	err := do()
	if err != nil {
		tx.touched = touched
		if undoErr := tx.exec(`ROLLBACK TO try`); undoErr != nil {
			return undoErr
		}
	}
	return cmp.Or(tx.exec(`RELEASE try`), err)
}

// Get is Read for a function with a result.
func Get[T any](ctx context.Context, s *Store, read func(*Tx) (T, error)) (result T, err error) {
	err = s.Read(ctx, func(tx *Tx) (err error) {
		result, err = read(tx)
		return err
	})
	return result, err
}

func transact(ctx context.Context, db *connections, do func(*Tx) error) (touched map[string]bool, err error) {
	sqlTx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	tx := &Tx{Now: time.UnixMilli(time.Now().UnixMilli()), ctx: ctx, connections: db, statements: map[string]*sql.Stmt{}, sql: sqlTx, touched: map[string]bool{}}
	defer db.prepare(ctx, tx.statements)
	defer sqlTx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := do(tx); err != nil || tx.aborted != nil {
		return nil, cmp.Or(tx.aborted, err)
	}
	if err := sqlTx.Commit(); err != nil {
		return nil, tx.check(err)
	}
	return tx.touched, nil
}

// ErrNotFound is returned for a row that does not exist.
var ErrNotFound = errors.New("no such row")

// Setting returns a value that belongs to the installation, or "" if it has none.
func (tx *Tx) Setting(name string) (string, error) {
	return scalar[string](tx, `SELECT coalesce((SELECT value FROM settings WHERE name = ?), '')`, name)
}

// SaveSetting stores a value that belongs to the installation.
func (tx *Tx) SaveSetting(name, value string) error {
	return tx.exec(`INSERT OR REPLACE INTO settings (name, value) VALUES (?, ?)`, name, value)
}
