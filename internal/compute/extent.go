package compute

import "stoker/internal/fault"

// The limits of the JSON and YAML that people send.
const (
	MaxDepth  = 100    // SQLite cannot query JSON that nests over 1,000 deep
	maxValues = 50_000 // each is checked while other writers wait
)

// ErrTooDeep refuses what nests deeper.
var ErrTooDeep = fault.New(fault.Invalid, "Objects and lists may nest at most %d deep.", MaxDepth)

// CheckExtent refuses the text of JSON that nests too deep, or holds too many values.
func CheckExtent(text []byte) error {
	depth, values, quoted := 0, 1, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == ',':
			values++
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			values++
			if depth++; depth > MaxDepth {
				return ErrTooDeep
			}
		}
	}
	if values > maxValues {
		return fault.New(fault.Invalid, "It holds over %d values.", maxValues)
	}
	return nil
}
