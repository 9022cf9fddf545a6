package compute

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of init scripts.
const (
	MaxScriptBytes   = 64 << 10
	MaxGlobalScripts = 20
	maxScripts       = 10
)

// InitScript is where a spec says that a script is: one kind of storage, with a destination.
type InitScript map[string]Settings

// The kinds of storage that scripts are read from.
const (
	inWorkspace = "workspace"
	onNode      = "file"
)

// NewInitScript reads what String writes.
func NewInitScript(location string) InitScript {
	if strings.HasPrefix(location, onNode+":") {
		return InitScript{onNode: {"destination": location}}
	}
	return InitScript{inWorkspace: {"destination": location}}
}

// String returns the script's path in the workspace, or "file:" and its path on a node.
func (s InitScript) String() string {
	if location, local := s[onNode]; local {
		return onNode + ":" + strings.TrimPrefix(location["destination"], onNode+":")
	}
	for _, location := range s {
		return location["destination"]
	}
	return ""
}

// InWorkspace reports whether the script is a workspace file.
func (s InitScript) InWorkspace() bool { return s[inWorkspace] != nil }

func (v *validation) initScripts() {
	if len(v.spec.InitScripts) > maxScripts {
		v.Add("init_scripts", "has %d entries; the limit is %d", len(v.spec.InitScripts), maxScripts)
		return
	}
	for i, script := range v.spec.InitScripts {
		field := fmt.Sprint("init_scripts.", i)
		v.text(field, script.String(), maxPathLength)
		switch local := strings.TrimPrefix(script.String(), onNode+":"); {
		case len(script) != 1:
			v.Add(field, `takes one location, such as {"workspace": {"destination": "/Shared/setup.sh"}}`)
		case !script.InWorkspace() && script[onNode] == nil:
			v.Add(field, "Stoker cannot read %.200q; upload the script to the workspace, and name it under \"workspace\"", script)
		case !path.IsAbs(local):
			v.Add(field, "its destination must be an absolute path")
		case !script.InWorkspace() && path.Clean(local) != "/"+strings.TrimLeft(local, "/"): // a policy could not tell which file it is
			v.Add(field, "its destination cannot hold “.”, “..” or an empty name")
		}
	}
}

// Script is an init script as an engine runs it.
type Script struct {
	Name   string `json:"name"` // a global one's, or the location of a cluster's
	Global bool   `json:"global,omitempty"`
	Digest string `json:"digest,omitempty"` // of its content, unless it is read from the node
	// NamesCluster says that it reads a variable which only a cluster has, so no standby can run it.
	NamesCluster bool `json:"names_cluster,omitempty"`
}

// NodePath returns where on the node a script is that has no digest.
func (s Script) NodePath() string { return path.Clean(strings.TrimPrefix(s.Name, onNode+":")) }

// ScriptText returns a script as a shell can read it, whichever editor saved it.
func ScriptText(saved []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), saved) // it replaces what it cannot decode
	lineEnd := "\r\n"
	if !bytes.Contains(text, []byte("\n")) { // or all of it would be its first line's comment
		lineEnd = "\r"
	}
	return bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
}

// GlobalScript runs on every node, before a cluster's own.
type GlobalScript struct {
	Script
	ID       string
	Position int
	Enabled  bool

	CreatorID, UpdaterID int64
	Creator, Updater     string
	CreatedAt, UpdatedAt time.Time
}

// ScriptDetails describe the scripts of one node, in Databricks' form.
type ScriptDetails struct {
	NodeID  string           `json:"reported_for_node"`
	Global  []map[string]any `json:"global,omitempty"`
	Cluster []map[string]any `json:"cluster,omitempty"`
}

// DescribeScripts returns the details of an event, given the status of each script.
func DescribeScripts(nodeID string, scripts []Script, status func(i int) string) *ScriptDetails {
	details := &ScriptDetails{NodeID: nodeID}
	for i, script := range scripts {
		entry := map[string]any{"status": status(i)}
		if script.Global {
			entry["name"] = script.Name
			details.Global = append(details.Global, entry)
			continue
		}
		for kind, location := range NewInitScript(script.Name) {
			entry[kind] = location
		}
		details.Cluster = append(details.Cluster, entry)
	}
	return details
}
