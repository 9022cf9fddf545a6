package rig

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// WithoutWrites has something happen while every commit that changes a cluster, a run or a file fails, as on a full disk.
func (r *Rig) WithoutWrites(meanwhile func()) {
	r.t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(r.options.DataDir, "stoker.db")+"?_pragma=busy_timeout(10000)")
	require.NoError(r.t, err)
	defer db.Close()
	// Each change adds a row whose deferred reference dangles.
	spoil := `CREATE TABLE spoiled (id INTEGER PRIMARY KEY, other REFERENCES spoiled DEFERRABLE INITIALLY DEFERRED);`
	mend := `DROP TABLE spoiled;`
	for _, table := range []string{"clusters", "engines", "nodes", "programs", "usage", "audit"} {
		for _, change := range []string{"INSERT", "UPDATE", "DELETE"} {
			spoil += fmt.Sprintf(`CREATE TRIGGER spoil_%[1]s_%[2]s AFTER %[2]s ON %[1]s BEGIN INSERT INTO spoiled (other) VALUES (-1); END;`, table, change)
			mend += fmt.Sprintf(`DROP TRIGGER spoil_%s_%s;`, table, change)
		}
	}
	exec := func(statements string) {
		_, err := db.ExecContext(r.t.Context(), "BEGIN IMMEDIATE;"+statements+"COMMIT")
		require.NoError(r.t, err)
	}
	exec(spoil)
	meanwhile()
	exec(mend)
}

// Dying intercepts the calls of a server that survives so many, and dies at the next, before or after its effect.
func Dying(survives int, tookEffect bool, die func()) func(call string, effect func()) error {
	return func(_ string, effect func()) error {
		if survives--; survives >= 0 || survives == -1 && tookEffect {
			effect()
		}
		if survives >= 0 {
			return nil
		}
		die()
		return context.Canceled
	}
}
