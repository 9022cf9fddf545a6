package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNewerDataIsRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#% name")
	require.NoError(t, os.Mkdir(dir, 0o700))
	db, err := Open(t.Context(), dir)
	require.NoError(t, err)
	_, err = db.writer.ExecContext(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
	require.NoError(t, errors.Join(err, db.Close()))

	_, err = Open(t.Context(), dir)
	require.ErrorContains(t, err, "a newer Stoker wrote it")
	info, err := os.Stat(filepath.Join(dir, "stoker.db"))
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestFailedWriteLeavesAndTellsNothing(t *testing.T) {
	db, err := Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer db.Close()
	changed, cancel := db.Changes.Subscribe("c")
	defer cancel()

	require.Error(t, db.Write(t.Context(), func(tx *Tx) error {
		return errors.Join(tx.SaveSetting("name", "value"), tx.PurgeCluster("c"), errors.New("refused"))
	}))
	value, err := Get(t.Context(), db, func(tx *Tx) (string, error) { return tx.Setting("name") })
	require.NoError(t, err)
	require.Empty(t, value)
	require.Empty(t, changed)
}
