package compute

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"stoker/internal/fault"
)

// Draft is a spec on its way in, with whatever could not be read. Validation adds to the problems,
// so that a mistyped number and an unknown node type are reported together.
type Draft struct {
	Spec     Spec
	Problems fault.Problems
}

// notSpec lists the fields that travel beside a spec in requests and replies. People paste whole
// replies, so these are dropped without comment.
var notSpec = strings.Fields(`clone_from cluster_cores cluster_id cluster_log_status cluster_memory_mb
	cluster_source creator_user_name default_tags disk_spec driver driver_healthy driver_instance_source
	effective_spark_version executors idempotency_token init_scripts_safe_mode instance_source is_pinned
	jdbc_port last_activity_time last_restarted_time last_state_loss_time no_effect no_start
	pinned_by_user_name spark_context_id spec spec_version start_time state state_message
	terminated_time termination_reason`)

var specFields = jsonNames[Spec]()

// jsonNames returns the name of each of a struct's fields, by position.
func jsonNames[T any]() (names []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			names = append(names, name)
		}
	}
	return names
}

// NewDraft reads a spec one field at a time, so that one bad value hides no other.
func NewDraft(fields Fields) Draft {
	var draft Draft
	rest := maps.Clone(fields)
	for i, name := range specFields {
		raw, sent := rest[name]
		if !sent {
			continue
		}
		target := reflect.ValueOf(&draft.Spec).Elem().Field(i)
		delete(rest, name)
		if err := json.Unmarshal(raw, target.Addr().Interface()); err != nil {
			target.SetZero()
			draft.Problems.Add(name, "%s", Explain(err))
		}
	}
	maps.DeleteFunc(rest, func(name string, raw json.RawMessage) bool {
		return slices.Contains(notSpec, name) || string(raw) == "null"
	})
	if len(rest) > 0 {
		draft.Spec.Other = rest
	}
	return draft
}

// Explain says what is wrong with a value that could not be decoded.
func Explain(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err.Error()
	}
	want := "an object"
	if mismatch.Type.Kind() == reflect.String {
		want = "text"
	} else if mismatch.Type.Kind() == reflect.Slice {
		want = "a list"
	}
	return strings.TrimSpace(fmt.Sprintf("%s must be %s, not a JSON %s", mismatch.Field, want, mismatch.Value))
}

// ErrNotUTF8 refuses JSON in another encoding.
var ErrNotUTF8 = fault.New(fault.Invalid, "The JSON must be saved as UTF-8.")

// ParseFields reads the text of a JSON object, as sent to the API or pasted into the console.
func ParseFields(text []byte) (Fields, error) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	fields := Fields{}
	if len(bytes.TrimSpace(text)) == 0 {
		return fields, nil
	}
	if !utf8.Valid(text) { // decoding would replace some characters, and keep others for no client to read
		return nil, ErrNotUTF8
	}
	if err := CheckExtent(text); err != nil {
		return nil, err
	}
	err := json.Unmarshal(text, &fields)
	if malformed := Malformed(text, err); malformed != nil {
		return nil, malformed
	}
	if err != nil || fields == nil {
		return nil, fault.New(fault.Invalid, "The JSON must be an object, in { }.")
	}
	return fields, nil
}

// Malformed says where a text stops being JSON, if that is why it could not be decoded.
func Malformed(text []byte, decoding error) error {
	syntax, ok := errors.AsType[*json.SyntaxError](decoding)
	if !ok {
		return nil
	}
	line := 1 + bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n"))
	return fault.New(fault.Invalid, "The JSON is malformed on line %d: %v.", line, syntax)
}
