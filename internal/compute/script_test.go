package compute_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
)

func TestAScriptReadsAlikeHoweverItIsSaved(t *testing.T) {
	for _, saved := range []string{"#!\nls\n", "\uFEFF#!\r\nls\r\n", "#!\rls\r", "\xff\xfe#\x00!\x00\r\x00\n\x00l\x00s\x00\n\x00"} {
		require.Equal(t, "#!\nls\n", string(compute.ScriptText([]byte(saved))), "%q", saved)
	}
	require.Equal(t, "tr -d '\r'\n", string(compute.ScriptText([]byte("tr -d '\r'\n"))))
}
