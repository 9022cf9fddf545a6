package node

import (
	"io"
	"os"
	"slices"
	"strings"
)

const (
	lastLineCount = 12
	lastLineWidth = 400
	lastBytes     = 64 << 10
)

// LastLines returns the end of a process's output, for a failure's report. It leaves out the frames
// of Java stack traces, which would crowd out the lines that name the cause.
func LastLines(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-lastBytes, io.SeekEnd) // fails on a shorter file, which is then read whole
	end, _ := io.ReadAll(io.LimitReader(file, lastBytes))

	lines := slices.DeleteFunc(strings.Split(strings.ReplaceAll(string(end), "\x00", ""), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "\tat ") || strings.HasPrefix(line, "\t... ")
	})
	lines = lines[max(0, len(lines)-lastLineCount):]
	for i, line := range lines {
		lines[i] = strings.ToValidUTF8(line[:min(len(line), lastLineWidth)], "")
	}
	return strings.Join(lines, "\n")
}
