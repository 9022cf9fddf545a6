package gateway

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"stoker/provisioner/spark"
)

func frame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}

// lastUser returns the user_context that a protobuf parser would let win.
func lastUser(t *testing.T, message []byte) (last []byte) {
	t.Helper()
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		require.Positive(t, size)
		if number == spark.UserContextField {
			last = message[:size]
		}
		message = message[size:]
	}
	return last
}

func FuzzOverwriteUser(f *testing.F) {
	swallowsWhatFollows := protowire.AppendVarint([]byte{4<<3 | 2}, uint64(len(spark.UserContext("real"))))
	f.Add([]byte{})
	f.Add(spark.UserContext("claimed"))
	f.Add(append(spark.UserContext("claimed"), swallowsWhatFollows...))
	f.Add(append(spark.UserContext("claimed"), 5<<3|3)) // opens a group
	f.Fuzz(func(t *testing.T, message []byte) {
		var out bytes.Buffer
		if overwriteUser(&out, bytes.NewReader(frame(message)), "real") != nil {
			require.Less(t, out.Len(), 5+len(message)+len(spark.UserContext("real")), "a refused message is never completed")
			return
		}
		require.Equal(t, frame(out.Bytes()[5:]), out.Bytes())
		require.Equal(t, spark.UserContext("real"), lastUser(t, out.Bytes()[5:]))
	})
}

func TestEveryMessageOfAStreamIsRewritten(t *testing.T) {
	large := protowire.AppendBytes([]byte{3<<3 | 2}, make([]byte, 1<<20))
	var out bytes.Buffer
	require.NoError(t, overwriteUser(&out, bytes.NewReader(append(frame(large), frame(nil)...)), "real"))
	require.Equal(t, append(frame(append(large, spark.UserContext("real")...)), frame(spark.UserContext("real"))...), out.Bytes())

	compressed := frame(nil)
	compressed[0] = 1
	require.ErrorContains(t, overwriteUser(&out, bytes.NewReader(compressed), "real"), "compressed")
}
