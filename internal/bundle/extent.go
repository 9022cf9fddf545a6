package bundle

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

const (
	// maxExpanded is what a file may grow to by its aliases, and again by its variables.
	maxExpanded = 4 * MaxBytes
	// maxKeys is the most in one mapping, since the decoder compares each key with every other.
	maxKeys = 2000
)

// checkExtent walks YAML as decoding would, and stops at the first limit. The decoder's own counts aliases, and not
// what they stand for: a long text that is named many times gets past it.
func checkExtent(node *yaml.Node, depth int, budget *int) error {
	const perNode = 4 // bytes, as JSON has around a value
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode {
		depth++
	}
	switch *budget -= perNode + len(node.Value); {
	case depth > compute.MaxDepth:
		return compute.ErrTooDeep
	case *budget < 0:
		return fault.New(fault.Invalid, "With its aliases written out, it is over %d MiB.", maxExpanded>>20)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		return fault.New(fault.Invalid, "The mapping on line %d has over %d keys.", node.Line, maxKeys)
	}
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if child.Kind != yaml.ScalarNode {
				return fmt.Errorf("line %d: a key must be plain text; put quotes around a value that starts with {{", child.Line)
			}
			if first, repeated := lines[child.Value]; repeated {
				return fmt.Errorf("line %d: the key %.80q is already defined on line %d", child.Line, child.Value, first)
			}
			lines[child.Value] = child.Line
		}
		if err := checkExtent(child, depth, budget); err != nil {
			return err
		}
	}
	return nil
}
