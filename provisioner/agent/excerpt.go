package agent

import "strings"

// These cut a failed process's output down to the lines that name the cause.

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func together(outputs ...string) string {
	return linesWhere(func(string) bool { return true }, outputs...)
}

func linesWith(word string, outputs ...string) string {
	return linesWhere(func(line string) bool { return strings.Contains(line, word) }, outputs...)
}

func errorsIn(log string) string {
	return linesWhere(func(line string) bool { return !strings.Contains(line, " INFO ") && !strings.Contains(line, " WARN ") }, log)
}

// linesWhere picks lines from processes' output, leaving out blank ones and the JVM's notice about modules.
func linesWhere(wanted func(line string) bool, outputs ...string) string {
	var kept []string
	for line := range strings.SplitSeq(strings.Join(outputs, "\n"), "\n") {
		if line != "" && !strings.HasPrefix(line, "WARNING: Using incubator") && wanted(line) {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}
