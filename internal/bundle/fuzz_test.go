package bundle_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"stoker/internal/bundle"
	"stoker/internal/compute"
	"stoker/internal/fault"
)

// decoded returns the tokens of some fields. A number is its spelling, since one such as 1.10 comes back as text.
func decoded(fields compute.Fields) (tokens []any) {
	text, _ := json.Marshal(fields)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if number, is := token.(json.Number); is {
			token = string(number)
		}
		tokens = append(tokens, token)
	}
	return tokens
}

func FuzzJobFile(f *testing.F) {
	f.Add(strings.Replace(example, "day: {}", "day: mon", 1))
	f.Add(`{"name": "a: b", "timeout_seconds": 60, "tags": {"1": "no", "": "  x\n", "<<": "y"}, "tasks": [{"libraries": [], "new_cluster": {}}]}`)
	f.Add("name: |\n  two\n  lines\ntags: {a: ~, b: 0x10, c: 1e3, d: !!str 1, e: 2024-01-02}\n")
	f.Add("a: &a [*a]\n")
	f.Add(`{"a": [1.5, 1.10, 1e3, -0, 123456789012345678901234567890, 0.00001]}`)
	f.Add(`{"a": ["\tx\ny", "\n", "\n\nx", " a\nb", "a\r\nb", "a \nb", "\u2028x\n", "\u0085", "\u0000", "\ufeff"]}`)
	f.Add("a: !!binary /w==\nb: .nan\nc: !!float 1\nd: {<<: {1: 2}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		b, err := read(text, nil)
		if err != nil {
			require.True(t, fault.Is(err, fault.Invalid), "a refusal is one that its author is shown: %v", err)
			return
		}
		for _, j := range b.Jobs {
			fields := j.Fields()
			sent, _ := json.Marshal(fields)
			require.NoError(t, compute.CheckExtent(sent))
			shown := bundle.YAML(fields)
			again, err := bundle.Fields([]byte(shown))
			require.NoError(t, err, shown)
			require.Equal(t, decoded(fields), decoded(again), "the editor's text means the same:\n%s", shown)
		}
		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\uFEFF") {
			windows, err := read("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"), nil)
			require.NoError(t, err)
			require.Equal(t, b.Jobs, windows.Jobs, "so does the file as Windows saves it")
		}
	})
}
