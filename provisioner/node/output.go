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

// ReadEnd returns the end of a process's output.
func ReadEnd(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-lastBytes, io.SeekEnd) // fails on a shorter file, which is then read whole
	end, _ := io.ReadAll(io.LimitReader(file, lastBytes))
	return strings.ReplaceAll(string(end), "\x00", "") // zeros stand where disk has been freed
}

// LastLines cuts output down to what fits in a failure's report. It leaves out the frames of Java
// stack traces, which would crowd out the lines that name the cause.
func LastLines(output string) string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "\tat ") || strings.HasPrefix(line, "\t... ")
	})
	lines = lines[max(0, len(lines)-lastLineCount):]
	for i, line := range lines {
		lines[i] = strings.ToValidUTF8(line[:min(len(line), lastLineWidth)], "")
	}
	return strings.Join(lines, "\n")
}
