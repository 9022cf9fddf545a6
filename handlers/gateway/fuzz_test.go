package gateway

import (
	"bytes"
	"encoding/binary"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"stoker/provisioner/spark"
)

// messagesOf returns those of a stream that are whole, which are all that Spark would act on.
func messagesOf(stream []byte) (messages [][]byte, rest []byte) {
	for len(stream) >= 5 {
		end := 5 + int(binary.BigEndian.Uint32(stream[1:]))
		if end > len(stream) {
			break
		}
		messages, stream = append(messages, stream[5:end]), stream[end:]
	}
	return messages, stream
}

// FuzzStream has the frames be anything too, and arrive in any pieces.
func FuzzStream(f *testing.F) {
	claimed := spark.UserContext("claimed")
	f.Add(append(frame(claimed), frame(nil)...))
	f.Add(append(frame(protowire.AppendFixed64([]byte{7<<3 | 1}, 1)), frame(claimed)[:9]...))
	f.Add(frame(append(protowire.AppendBytes([]byte{3<<3 | 2}, frame(claimed)), 4<<3|2, 0x80, 0)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var whole, dripped bytes.Buffer
		err := overwriteUser(&whole, bytes.NewReader(stream), "real")
		require.Equal(t, err, overwriteUser(&dripped, iotest.OneByteReader(bytes.NewReader(stream)), "real"))

		sent, unfinished := messagesOf(stream)
		passed, _ := messagesOf(whole.Bytes())
		for i, message := range passed {
			require.Equal(t, append(bytes.Clone(sent[i]), spark.UserContext("real")...), message, "nothing else is changed")
			require.Equal(t, spark.UserContext("real"), lastUser(t, message))
		}
		if err == nil {
			require.Len(t, passed, len(sent))
			require.Empty(t, unfinished)
			require.Equal(t, whole.Bytes(), dripped.Bytes())
		}
	})
}
