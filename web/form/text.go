package form

import (
	"net/url"
	"strings"
	"unicode/utf8"
)

// MaxEditable is the largest file that the editor opens.
const MaxEditable = 1 << 20

// Text is a file in the editor.
type Text struct {
	Content  string
	Editable bool
	Windows  bool // its lines end as there, and will again
}

// ShowText fills the editor. A file that would not come back from a browser as it is cannot be edited.
func ShowText(saved []byte) Text {
	content := strings.ReplaceAll(string(saved), "\r\n", "\n")
	if len(saved) > MaxEditable || !utf8.Valid(saved) || strings.ContainsAny(content, "\x00\r") {
		return Text{}
	}
	return Text{Content: content, Editable: true, Windows: len(content) < len(saved)}
}

// ParseText returns the content that the editor posted. A browser chooses its own line endings.
func ParseText(posted url.Values) string {
	content := strings.ReplaceAll(posted.Get("text"), "\r\n", "\n")
	if posted.Get("windows") != "" {
		return strings.ReplaceAll(content, "\n", "\r\n")
	}
	return content
}
