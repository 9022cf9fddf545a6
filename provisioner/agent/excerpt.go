package agent

import (
	"slices"
	"strings"

	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// excerpt returns the lines of processes' output that may name the cause of a failure.
func excerpt(n spark.Node, paths ...string) string {
	return node.LastLines(strings.Join(notableLines(n, paths), "\n"))
}

// excerptWith returns those of the lines that hold a word.
func excerptWith(n spark.Node, word string, paths ...string) string {
	lines := slices.DeleteFunc(notableLines(n, paths), func(line string) bool { return !strings.Contains(line, word) })
	return node.LastLines(strings.Join(lines, "\n"))
}

func notableLines(n spark.Node, paths []string) (lines []string) {
	for _, path := range paths {
		for _, line := range spark.NotableLines(newRedactor(n).text(node.ReadEnd(path))) {
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
