package compute_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
)

func FuzzWorkspacePath(f *testing.F) {
	for _, path := range []string{"/Workspace/Users/a//b/./c/", "/Shared/../Users", "/Workspace", "/Workspace/Workspace/Shared", "/Shared/é ?"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean, err := compute.WorkspacePath(text)
		if err != nil {
			return
		}
		require.True(t, clean == "/" || clean[0] == '/' && fs.ValidPath(clean[1:]), "%q has no empty name, no . and no ..", clean)
		again, err := compute.WorkspacePath(clean)
		require.NoError(t, err)
		require.Equal(t, clean, again, "a path that is checked in one place means the same file in the next")
		require.False(t, strings.ContainsAny(clean, "\\\x00\n"))
	})
}
