package logs

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"stoker/internal/fault"
	"stoker/provisioner/node"
)

// Log describes a log. Start is above zero once its beginning has been rotated away.
type Log struct {
	Ref
	Start, End int64
	Modified   time.Time
}

// Stat describes a log.
func (a *Archive) Stat(ref Ref) (Log, error) {
	segments, err := a.segments(ref)
	if err != nil {
		return Log{}, err
	}
	if len(segments) == 0 {
		return Log{}, fault.New(fault.NotFound, "This run has no log %.50q from %.50q.", ref.Name, ref.Node)
	}
	last := segments[len(segments)-1]
	return Log{Ref: ref, Start: segments[0].start, End: last.end, Modified: last.modified}, nil
}

// List returns an engine's logs, the driver's first.
func (a *Archive) List(clusterID, engineID string) (logs []Log, err error) {
	if engineID == "" {
		return nil, nil
	}
	nodes, err := readDir(a.path(Ref{ClusterID: clusterID, EngineID: engineID}))
	slices.SortStableFunc(nodes, func(a, b os.DirEntry) int { return cmp.Compare(len(a.Name()), len(b.Name())) })
	for _, n := range nodes {
		ofNode, nodeErr := a.nodeLogs(Ref{ClusterID: clusterID, EngineID: engineID, Node: n.Name()})
		logs, err = append(logs, ofNode...), errors.Join(err, nodeErr)
	}
	return logs, err
}

func (a *Archive) nodeLogs(ref Ref) (logs []Log, err error) {
	ref.Name = ""
	entries, err := readDir(a.path(ref))
	for _, entry := range entries {
		ref.Name = entry.Name()
		if log, err := a.Stat(ref); err == nil {
			logs = append(logs, log)
		}
	}
	return logs, err
}

// Reader reads a log as it was when opened, whatever is rotated meanwhile.
type Reader struct {
	io.Reader
	files []*os.File
}

// Close closes the log's segments.
func (r *Reader) Close() (err error) {
	for _, file := range r.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// Open reads what is kept of a log between two offsets.
func (a *Archive) Open(ref Ref, from, to int64) (*Reader, error) {
	segments, err := a.segments(ref)
	if err != nil {
		return nil, err
	}
	reader := &Reader{}
	var parts []io.Reader
	for _, s := range segments {
		start, end := max(from, s.start), min(to, s.end)
		if start >= end {
			continue
		}
		file, err := os.Open(s.path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, errors.Join(err, reader.Close())
		}
		reader.files, parts = append(reader.files, file), append(parts, io.NewSectionReader(file, start-s.start, end-start))
	}
	reader.Reader = io.MultiReader(parts...)
	return reader, nil
}

// Excerpt is a piece of a log that is fit to show.
type Excerpt struct {
	Text    string
	Next    int64 // the offset to go on from
	Skipped bool  // there is more before it
	Matches int   // of a search, counting those that Text had no room for
}

const excerptBytes = 256 << 10

// Tail returns what a log has after an offset, or only its end if that is much. It stops after a
// whole character, which the log itself may not have yet.
func (a *Archive) Tail(ref Ref, after int64) (Excerpt, error) {
	log, err := a.Stat(ref)
	if err != nil {
		return Excerpt{Next: after}, ignoreMissing(err)
	}
	from := max(after, log.Start, log.End-excerptBytes)
	reader, err := a.Open(ref, from, log.End)
	if err != nil {
		return Excerpt{}, err
	}
	defer reader.Close()
	text, err := io.ReadAll(reader)
	excerpt := Excerpt{Next: log.End, Skipped: from > after}
	if _, wholeLines, found := bytes.Cut(text, []byte("\n")); excerpt.Skipped && found {
		text = wholeLines
	}
	for cut := len(text) - 1; cut >= max(0, len(text)-utf8.UTFMax); cut-- {
		if utf8.RuneStart(text[cut]) {
			if !utf8.FullRune(text[cut:]) {
				excerpt.Next, text = excerpt.Next-int64(len(text)-cut), text[:cut]
			}
			break
		}
	}
	excerpt.Text = string(text)
	return excerpt, err
}

// A log that has no line yet has no file.
func ignoreMissing(err error) error {
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

const maxMatches = 1000

// Search returns the last lines of a log that hold a text, in any case.
func (a *Archive) Search(ref Ref, text string) (Excerpt, error) {
	reader, err := a.Open(ref, 0, math.MaxInt64)
	if err != nil {
		return Excerpt{}, err
	}
	defer reader.Close()
	const shownOfLine = 4 << 10
	wanted := bytes.ToLower([]byte(text))
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, int(a.Limits.SegmentBytes+node.MaxChunk)*a.Limits.Segments)
	var matches []string
	var excerpt Excerpt
	for lines.Scan() {
		if line := lines.Bytes(); bytes.Contains(bytes.ToLower(line), wanted) {
			excerpt.Matches++
			matches = append(matches[max(0, len(matches)+1-maxMatches):], string(line[:min(len(line), shownOfLine)])+"\n")
		}
	}
	excerpt.Text, excerpt.Skipped = strings.Join(matches, ""), excerpt.Matches > len(matches)
	return excerpt, lines.Err()
}
