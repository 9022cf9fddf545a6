package warehouses

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/blobs"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node"
	"stoker/store"
)

// Dispatcher hands statements to their warehouses, and records how they end. Each is a program, so it
// runs once and goes on while the server is away.
type Dispatcher struct {
	Store    *store.Store
	Clusters *clusters.Service
	Blobs    blobs.Store
}

// Run takes a step after each change, until the context ends.
func (d *Dispatcher) Run(ctx context.Context) error {
	return d.Store.Changes.Follow(ctx, "run statements", d.step)
}

func (d *Dispatcher) step(ctx context.Context) (wakeAt time.Time, err error) {
	wakeAt = time.Now().Add(15 * time.Second)
	active, err := store.Get(ctx, d.Store, (*store.Tx).RestlessStatements)
	if err != nil || len(active) == 0 {
		return wakeAt, err
	}
	touched := map[string]bool{}
	err = d.Store.Write(ctx, func(tx *store.Tx) error {
		active, err := tx.RestlessStatements()
		for _, statement := range active {
			before := statement
			if statement.State == compute.StatementPending {
				err, touched[statement.WarehouseID] = errors.Join(err, place(d.Clusters, tx, &statement)), true
			} else {
				err = errors.Join(err, follow(tx, &statement))
			}
			if statement.State != before.State || statement.Message != before.Message {
				err, touched[statement.WarehouseID] = errors.Join(err, tx.SaveStatement(statement)), true
			}
		}
		return err
	})
	for id := range touched {
		d.Clusters.Wake(id)
	}
	return wakeAt, err
}

// place hands a statement to its warehouse's engine, once that is ready.
func place(service *clusters.Service, tx *store.Tx, statement *compute.Statement) error {
	err := tx.Try(func() error {
		user, err := tx.Actor(statement.UserID)
		if errors.Is(err, store.ErrNotFound) {
			return fault.New(fault.Forbidden, "Its user has been deactivated or deleted.")
		}
		cluster, engineID, seatErr := tasks(service, tx, user).Seat(statement.WarehouseID, nil)
		if statement.Message = cluster.StateMessage; cmp.Or(err, seatErr) != nil || engineID == "" {
			return cmp.Or(err, seatErr)
		}
		statement.State, statement.Message, statement.StartedAt = compute.StatementRunning, "", tx.Now
		return tx.SaveProgram(compute.Program{ID: statement.ID, EngineID: engineID, Kind: compute.StatementProgram, UserID: user.ID, Query: &statement.Query})
	})
	if err != nil && !fault.Is(err, fault.Internal) {
		statement.End(compute.StatementFailed, err.Error(), tx.Now)
		return nil
	}
	return err
}

func follow(tx *store.Tx, statement *compute.Statement) error {
	program, err := tx.Program(statement.ID)
	switch {
	case err != nil || program.Outcome == nil:
		return err
	case program.Stop:
		statement.End(compute.StatementCanceled, "", tx.Now)
	default: // one that succeeds has ended with its rows
		statement.End(compute.StatementFailed, cmp.Or(program.Outcome.Error, "Its rows did not arrive."), tx.Now)
	}
	return tx.DeleteProgram(statement.ID)
}

// Keep stores the rows that a driver node sends, and so ends their statement.
func (d *Dispatcher) Keep(ctx context.Context, driver node.Peer, outcome node.Outcome, rows io.Reader) error {
	awaited := func(tx *store.Tx) (bool, error) {
		program, err := tx.Program(outcome.Program)
		if errors.Is(err, store.ErrNotFound) { // they are sent again if the server died before it said that it had them
			err = nil
		}
		return program.EngineID == driver.EngineID && program.Kind == compute.StatementProgram, err
	}
	if wanted, err := store.Get(ctx, d.Store, awaited); err != nil || !wanted {
		_, drainErr := io.Copy(io.Discard, rows)
		return cmp.Or(err, drainErr)
	}
	digest, size, err := d.Blobs.Put(rows)
	if outcome.Result.Digest = digest; err != nil || size != outcome.Size {
		return cmp.Or(err, io.ErrUnexpectedEOF)
	}
	defer d.Clusters.Wake(driver.ClusterID)
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		if wanted, err := awaited(tx); err != nil || !wanted {
			return err
		}
		statement, err := tx.Statement(outcome.Program)
		statement.Result = outcome.Result
		statement.End(compute.StatementSucceeded, "", tx.Now)
		return cmp.Or(err, tx.SaveStatement(statement), tx.DeleteProgram(statement.ID))
	})
}
