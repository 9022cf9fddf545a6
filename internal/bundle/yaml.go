package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// object is a mapping as JSON would have it.
type object = map[string]any

// decode reads YAML or JSON.
func decode(text []byte) (document object, err error) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if json.Valid(text) { // which may be indented by tabs, as YAML may not
		if !utf8.Valid(text) {
			return nil, compute.ErrNotUTF8
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = cmp.Or(compute.CheckExtent(text), decoder.Decode(&document))
	} else {
		document, err = decodeYAML(text)
	}
	if fault.Is(err, fault.Invalid) {
		return nil, err
	} else if err != nil {
		return nil, fault.New(fault.Invalid, "It must be a mapping in YAML or JSON: %.300s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return document, nil
}

// Fields reads a file that holds one object of the API.
func Fields(text []byte) (compute.Fields, error) {
	if len(text) > MaxBytes {
		return nil, fault.New(fault.Invalid, "It is over %d KiB.", MaxBytes>>10)
	}
	document, err := decode(text)
	if err == nil && document == nil {
		err = fault.New(fault.Invalid, "It is empty.")
	}
	if err != nil {
		return nil, err
	}
	return compute.FieldsOf(document), nil
}

func decodeYAML(text []byte) (document object, err error) {
	decoder, budget := yaml.NewDecoder(bytes.NewReader(text)), maxExpanded
	for {
		var root yaml.Node
		var next object
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return document, nil
		} else if err != nil {
			return nil, err
		}
		if err := checkExtent(&root, 0, &budget); err != nil {
			return nil, err
		}
		keepSpelling(&root)
		if err := root.Decode(&next); err != nil {
			return nil, err
		}
		if next != nil && document != nil {
			return nil, errors.New("it holds several documents; put the jobs in one")
		} else if next != nil {
			document = next
		}
	}
}

// keepSpelling makes text of the keys, and of the scalars that would not come back as typed, such as 1.10, 007 and dates.
func keepSpelling(node *yaml.Node) {
	for i, child := range node.Content {
		if keepSpelling(child); child.Kind != yaml.ScalarNode || child.Tag == "!!merge" {
			continue
		}
		var value any
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey || child.Tag != "!!bool" && child.Tag != "!!null" && (child.Decode(&value) != nil || child.Tag == "!!timestamp" || !json.Valid([]byte(child.Value)) || fmt.Sprint(value) != child.Value) {
			child.Tag = "!!str"
		}
	}
}

// leading are the fields that people look for first.
var leading = strings.Fields(`name task_key job_cluster_key environment_key description depends_on schedule parameters`)

// YAML writes a job's settings for people to edit.
func YAML(fields compute.Fields) string {
	text, _ := json.Marshal(fields)
	document, _ := decode(text)
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = errors.Join(encoder.Encode(toNode(document)), encoder.Close())
	return out.String()
}

func toNode(value any) *yaml.Node {
	node := new(yaml.Node)
	switch value := value.(type) {
	case object:
		node.Kind = yaml.MappingNode
		rank := func(name string) int { return cmp.Or(slices.Index(leading, name)+1, len(leading)+1) }
		for _, name := range slices.SortedStableFunc(slices.Values(names(value)), func(a, b string) int { return rank(a) - rank(b) }) {
			node.Content = append(node.Content, toNode(name), toNode(value[name]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, toNode(item))
		}
	case json.Number:
		node.Kind, node.Value = yaml.ScalarNode, value.String()
	default:
		if node.Encode(value) != nil { // as for lines of which the first starts with a tab
			*node = yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: fmt.Sprint(value)}
		}
	}
	return node
}
