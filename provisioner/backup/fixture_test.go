package backup_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/store"
)

var writeFixture = flag.Bool("write-fixture", false, "keep a data directory of the present format in testdata")

// TestEveryKeptFormatOpens serves data directories as earlier releases left them, after their host has restarted.
// One that has been released is never written again.
func TestEveryKeptFormatOpens(t *testing.T) {
	present := fmt.Sprintf("testdata/format-%d", store.Format())
	if *writeFixture {
		require.NoDirExists(t, present, "remove it first, if it was never released")
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) { serve(t, dir).fill() })
		for _, lock := range of(filepath.Glob(filepath.Join(dir, "*.lock"))).must(t) {
			require.NoError(t, os.Remove(lock))
		}
		require.NoError(t, os.CopyFS(present, os.DirFS(dir)))
	}
	require.DirExists(t, present, "a new migration needs one: run make fixture")

	for _, kept := range of(filepath.Glob("testdata/format-*")).must(t) {
		t.Run(filepath.Base(kept), func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(kept)))
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(20 * time.Minute) // the simulator's clock starts at the same moment each time
				opened := serve(t, dir)
				s := opened.check()
				opened.Await(s.Cluster, compute.Terminated)
				opened.checkStarts(s)
			})
		})
	}
}
