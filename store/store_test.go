package store

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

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
