package agent

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"stoker/internal/compute"
	"stoker/provisioner/spark"
)

// redactor blanks the values of an engine's secrets out of what leaves the node. It writes over them
// in place, so that offsets keep their meaning.
type redactor [][]byte

// shortestLine keeps a line such as "}" of a secret from being blanked everywhere.
const shortestLine = 8

func newRedactor(n spark.Node) (r redactor) {
	for _, value := range n.Revealed {
		if value = strings.TrimSpace(value); value != "" {
			r = append(r, []byte(value))
		}
		for line := range strings.Lines(value) { // a key or a certificate is often printed a line at a time
			if line = strings.TrimSpace(line); len(line) >= shortestLine && line != value {
				r = append(r, []byte(line))
			}
		}
	}
	return r
}

func (r redactor) text(text string) string { return string(r.blank([]byte(text))) }

// output blanks what a command has put out.
func (r redactor) output(output compute.CellOutput) (blanked compute.CellOutput) {
	if len(r) == 0 {
		return output
	}
	var walk func(any) any
	walk = func(value any) any {
		switch value := value.(type) {
		case string:
			return r.text(value)
		case []any:
			for i := range value {
				value[i] = walk(value[i])
			}
		case map[string]any:
			for name := range value {
				value[name] = walk(value[name])
			}
		}
		return value
	}
	var tree any
	text, _ := json.Marshal(output)
	_ = json.Unmarshal(text, &tree)
	text, _ = json.Marshal(walk(tree))
	_ = json.Unmarshal(text, &blanked)
	blanked.Type, blanked.Stream = output.Type, output.Stream
	return blanked
}

func (r redactor) blank(data []byte) []byte {
	blanked := bytes.Clone(data)
	for _, secret := range r {
		mask := append([]byte("[REDACTED]"), bytes.Repeat([]byte("*"), len(secret))...)
		if len(secret) < len("[REDACTED]") {
			mask = mask[len("[REDACTED]"):]
		}
		for at := 0; ; at++ {
			found := bytes.Index(data[at:], secret)
			if found < 0 {
				break
			}
			at += found
			copy(blanked[at:at+len(secret)], mask)
		}
	}
	return blanked
}

// read returns a piece of a file of this size, blanked. It looks to both sides for secrets that the
// piece cuts, and stops short of an end that may be the start of one.
func (r redactor) read(file io.ReaderAt, from, to, size int64) ([]byte, error) {
	var margin int64
	for _, secret := range r {
		margin = max(margin, int64(len(secret)))
	}
	start, end := max(0, from-margin), min(size, to+margin)
	data := make([]byte, end-start)
	if _, err := file.ReadAt(data, start); err != nil {
		return nil, err
	}
	if end == size {
		to = max(from, min(to, size-r.unfinished(data)))
	}
	return r.blank(data)[from-start : to-start], nil
}

// unfinished returns how many bytes at the end could grow into a secret.
func (r redactor) unfinished(data []byte) (longest int64) {
	for _, secret := range r {
		for n := min(len(secret)-1, len(data)); int64(n) > longest; n-- {
			if bytes.HasSuffix(data, secret[:n]) {
				longest = int64(n)
			}
		}
	}
	return longest
}
