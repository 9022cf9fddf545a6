package store

import (
	"context"
	"database/sql"
	"sync"
)

// mostPrepared bounds the memory that every combination of a list's filters could take.
const mostPrepared = 400

// connections is a pool of them, with the statements that it has run. Parsing one takes longer than running most.
type connections struct {
	*sql.DB

	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

func connect(db *sql.DB) *connections { return &connections{DB: db, prepared: map[string]*sql.Stmt{}} }

func (c *connections) find(query string) *sql.Stmt {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.prepared[query]
}

// prepare is for after a transaction, since it needs a connection and the writer has only one.
func (c *connections) prepare(ctx context.Context, queries map[string]*sql.Stmt) {
	for query := range queries {
		if c.find(query) != nil {
			continue
		}
		if statement, err := c.PrepareContext(ctx, query); err == nil && !c.keep(query, statement) {
			statement.Close() //nolint:sqlclosecheck // those that are kept close with the pool
		}
	}
}

func (c *connections) keep(query string, statement *sql.Stmt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prepared[query] != nil || len(c.prepared) >= mostPrepared {
		return false
	}
	c.prepared[query] = statement
	return true
}

// statement returns a query ready to run in the transaction, which closes it.
func (tx *Tx) statement(query string) (statement *sql.Stmt, err error) {
	if statement = tx.statements[query]; statement != nil {
		return statement, nil
	}
	if prepared := tx.connections.find(query); prepared != nil {
		statement = tx.sql.StmtContext(tx.ctx, prepared)
	} else if statement, err = tx.sql.PrepareContext(tx.ctx, query); err != nil {
		return nil, tx.check(err)
	}
	tx.statements[query] = statement
	return statement, nil
}

func (tx *Tx) query(query string, args ...any) (*sql.Rows, error) {
	statement, err := tx.statement(query) //nolint:sqlclosecheck // the transaction does
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(tx.ctx, args...)
	return rows, tx.check(err)
}

func (tx *Tx) exec(query string, args ...any) error {
	statement, err := tx.statement(query) //nolint:sqlclosecheck // the transaction does
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(tx.ctx, args...)
	return tx.check(err)
}
