package agent

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

func TestSecretNeverLeavesHoweverTheLogIsCut(t *testing.T) {
	secrets := newRedactor(spark.Node{Assignment: node.Assignment{Revealed: compute.Settings{"a": "hunter2-hunter2", "b": "first line\nsecond line\n"}}})
	const log = "x=hunter2-hunter2 hunt hunter2-hunter2hunter2-hunter2\nsecond line.\n"
	const want = "x=[REDACTED]***** hunt [REDACTED]*****[REDACTED]*****\n[REDACTED]*.\n"
	rapid.Check(t, func(t *rapid.T) {
		var shipped []byte
		for written := 0; len(shipped) < len(log); {
			written = min(len(log), written+rapid.IntRange(1, 20).Draw(t, "written"))
			from := int64(len(shipped))
			piece, err := secrets.read(strings.NewReader(log[:written]), from, min(from+int64(rapid.IntRange(1, 20).Draw(t, "chunk")), int64(written)), int64(written))
			require.NoError(t, err)
			shipped = append(shipped, piece...)
		}
		require.Equal(t, want, string(shipped))
	})
}
