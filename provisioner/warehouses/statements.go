package warehouses

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/audit"
	"stoker/provisioner/spark"
	"stoker/store"
)

// ResultsKept is how long a statement's rows can be fetched.
const ResultsKept = 24 * time.Hour

// maxActive is the most statements that wait or run on one warehouse.
const maxActive = 200

// Execute queues a statement, and starts its warehouse if that is stopped.
func (s *Service) Execute(ctx context.Context, actor access.Actor, warehouseID string, query compute.Query) (id int64, err error) {
	err = s.modify(ctx, actor, access.UseWarehouse, "execute", warehouseID, func(tx *store.Tx, _ compute.Warehouse, act *audit.Act) error {
		active, err := tx.ActiveStatements()
		if active = slices.DeleteFunc(active, func(other compute.Statement) bool { return other.WarehouseID != warehouseID }); len(active) >= maxActive {
			return fault.New(fault.OverLimit, "This warehouse has %d statements waiting or running, which is the limit.", maxActive)
		}
		if err := cmp.Or(err, validate(query).Err()); err != nil {
			return err
		}
		if err := tasks(s.Clusters, tx, actor).Prepare(warehouseID, nil, "a statement"); err != nil {
			return err
		}
		if id, err = tx.NewID(); err != nil {
			return err
		}
		act.Detail += fmt.Sprint(": statement ", id)
		statement := compute.Statement{ID: id, WarehouseID: warehouseID, UserID: actor.ID, Query: query, State: compute.StatementPending, CreatedAt: tx.Now}
		return cmp.Or(place(s.Clusters, tx, &statement), tx.SaveStatement(statement))
	})
	return id, err
}

func validate(query compute.Query) (problems fault.Problems) {
	if strings.TrimSpace(query.Text) == "" {
		problems.Add("statement", "is empty")
	}
	if query.RowLimit < 0 || query.ByteLimit < 0 {
		problems.Add("row_limit", "and byte_limit cannot be negative")
	}
	for _, parameter := range query.Parameters {
		if _, err := spark.Literal(parameter); err != nil {
			problems.Add("parameters", "%v", err)
		}
	}
	return problems
}

// ownStatement returns one of the actor's. Nobody sees another's.
func ownStatement(tx *store.Tx, actor access.Actor, id int64) (compute.Statement, error) {
	statement, err := tx.Statement(id)
	if errors.Is(err, store.ErrNotFound) || err == nil && statement.UserID != actor.ID {
		return compute.Statement{}, fault.Conceal(fault.New(fault.NotFound, "Statement %d does not exist", id))
	}
	return statement, err
}

// Statement returns a statement once it has ended, or else after a while.
func (s *Service) Statement(ctx context.Context, actor access.Actor, id int64, wait time.Duration) (compute.Statement, error) {
	key := strconv.FormatInt(id, 10)
	changed, cancel := s.Clusters.Changes(key)
	defer cancel()
	for impatient := time.After(wait); ; {
		statement, err := audit.Read(ctx, s.Log, audit.Act{Actor: actor, Action: "warehouse.read", Target: key}, func(tx *store.Tx) (compute.Statement, error) {
			return ownStatement(tx, actor, id)
		})
		if err != nil || statement.Ended() {
			return statement, err
		}
		select {
		case <-changed:
		case <-impatient:
			return statement, nil
		case <-ctx.Done():
			return statement, ctx.Err()
		}
	}
}

// Rows returns one chunk of a statement's result.
func (s *Service) Rows(ctx context.Context, actor access.Actor, id int64, chunk int) (rows []compute.Row, err error) {
	statement, err := s.Statement(ctx, actor, id, 0)
	switch chunks := statement.Result.Chunks; {
	case err != nil:
		return nil, err
	case statement.State != compute.StatementSucceeded:
		return nil, fault.New(fault.WrongState, "Statement %d is %s, so it has no rows to fetch.", id, statement.State)
	case chunk == 0 && len(chunks) == 0:
		return nil, nil
	case chunk < 0 || chunk >= len(chunks):
		return nil, fault.New(fault.Invalid, "Statement %d has %s.", id, compute.Plural(len(chunks), "chunk"))
	}
	place := statement.Result.Chunks[chunk]
	text := make([]byte, max(0, min(place.Bytes, compute.MaxChunkBytes)))
	if err = s.Blobs.ReadAt(statement.Result.Digest, text, place.Offset); err == nil {
		err = json.Unmarshal(text, &rows)
	}
	return rows, err
}

// History returns the actor's latest statements, or those before one.
func (s *Service) History(ctx context.Context, actor access.Actor, beforeID int64, limit int) ([]compute.Statement, error) {
	return store.Get(ctx, s.Log.Store, func(tx *store.Tx) ([]compute.Statement, error) {
		page, err := tx.Statements(actor.ID, beforeID, limit)
		return page, cmp.Or(actor.RequireUser(), err)
	})
}

// Cancel ends a statement. For one that has ended, it succeeds and changes nothing.
func (s *Service) Cancel(ctx context.Context, actor access.Actor, id int64) error {
	var statement compute.Statement
	err := s.Log.Change(ctx, audit.Act{Actor: actor, Action: "warehouse.cancel", Target: strconv.FormatInt(id, 10)}, func(tx *store.Tx, _ *audit.Act) (err error) {
		if statement, err = ownStatement(tx, actor, id); err != nil || statement.Ended() {
			return err
		}
		if statement.State == compute.StatementPending {
			statement.End(compute.StatementCanceled, "", tx.Now)
			return tx.SaveStatement(statement)
		}
		program, err := tx.Program(id) // it may yet succeed, and is then not said to be canceled
		program.Stop = true
		return cmp.Or(err, tx.SaveProgram(program))
	})
	if err == nil {
		s.Clusters.Wake(statement.WarehouseID)
	}
	return err
}
