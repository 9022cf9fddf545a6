package runtimes

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
)

func TestLayerIsBuiltOnceAndNeverHalfway(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "layer")
	leftover := filepath.Join(dir, "leftover")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(leftover, nil, 0o600)) // as a killed installation leaves it

	require.Error(t, build(t.Context(), dir, func(string) {}, func() error { return errors.New("the index is down") }))
	require.False(t, isComplete(dir))
	require.NoFileExists(t, leftover)

	var builds atomic.Int32
	var installers sync.WaitGroup
	errs := make([]error, 3)
	for i := range errs {
		installers.Go(func() {
			errs[i] = build(t.Context(), dir, func(string) {}, func() error { builds.Add(1); return os.WriteFile(leftover, nil, 0o600) })
		})
	}
	installers.Wait()
	require.NoError(t, errors.Join(errs...))
	require.EqualValues(t, 1, builds.Load())
	info, err := os.Stat(leftover)
	require.NoError(t, err)
	require.EqualValues(t, 0o644, info.Mode().Perm(), "a node's account can read it")
}

func TestPipSettingsReachUv(t *testing.T) {
	require.Equal(t, []string{
		"UV_EXTRA_INDEX_URL=https://a.example/simple https://b.example/simple",
		"UV_INDEX_URL=https://file.example/simple",
		"UV_INDEX_URL=https://env.example/simple",
	}, uvSettings(`:env:.find-links='/no/such/folder'
:env:.index-url='https://env.example/simple'
global.extra-index-url='\nhttps://a.example/simple\nhttps://b.example/simple'
global.index-url='https://file.example/simple'
global.timeout='60'
`))
}

func TestMissingToolsAreNamed(t *testing.T) {
	installer := Installer{CacheDir: t.TempDir(), Python: "no-such-python", JavaHome: t.TempDir()}
	_, err := installer.Install(t.Context(), compute.Edition{Runtime: BuiltIn()[0].Key}, nil)
	require.ErrorContains(t, err, "install Python with")
	require.ErrorContains(t, err, "is not the home of Java 17 or 21")
}
