package web

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"stoker/internal/compute"
)

// tone is the colour of a meaning.
type tone string

const (
	neutral tone = "neutral"
	good    tone = "good"
	busy    tone = "busy"
	warn    tone = "warn"
	bad     tone = "bad"
)

func stateTone(c compute.Cluster) tone {
	switch {
	case c.State == compute.Running && c.StateMessage != "", c.State == compute.Unknown:
		return warn
	case c.State == compute.Running:
		return good
	case c.State != compute.Terminated:
		return busy
	case c.Termination.Failed():
		return bad
	}
	return neutral
}

func eventTone(e compute.Event) tone {
	switch e.Type {
	case compute.EventRunning, compute.EventUpsizeCompleted, compute.EventDriverHealthy:
		return good
	case compute.EventCreating, compute.EventStarting, compute.EventRestarting, compute.EventResizing:
		return busy
	case compute.EventNodesLost, compute.EventAddNodesFailed, compute.EventDriverNotResponding, compute.EventDriverUnavailable, compute.EventSparkException,
		compute.EventDidNotExpandDisk, compute.EventFailedToExpandDisk:
		return warn
	default:
		if e.Details.Reason.Failed() {
			return bad
		}
		return neutral
	}
}

// sentenceCase turns DRIVER_OUT_OF_MEMORY into "Driver out of memory".
func sentenceCase[Word ~string](word Word) string {
	if word == "" {
		return ""
	}
	return strings.ToUpper(string(word[:1])) + strings.ToLower(strings.ReplaceAll(string(word[1:]), "_", " "))
}

func decimal(value float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 2, 64), "0"), ".")
}

func money(value float64) string {
	if value > 0 && value < 0.01 {
		return fmt.Sprintf("$%.4f", value)
	}
	return fmt.Sprintf("$%.2f", value)
}

func seconds(d time.Duration) string {
	if d >= 100*time.Second {
		return fmt.Sprintf("%.1f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func percent[Number ~int | ~int64](part, whole Number) string {
	return fmt.Sprintf("%.2f%%", 100*float64(min(part, whole))/float64(max(whole, 1)))
}

// nodeCount says how many nodes a cluster has, or while it grows how many of how many.
func nodeCount(c compute.Cluster) string {
	if c.State.Serving() && c.ReadyWorkers < c.Workers() {
		return fmt.Sprintf("%d of %d", 1+c.ReadyWorkers, c.Footprint.Nodes)
	}
	return strconv.Itoa(c.Footprint.Nodes)
}

func runtimeTitle(r compute.Runtime) string {
	title, _, _ := strings.Cut(r.Name, " (includes")
	return title
}

// runtimeLabel names a runtime in a list to choose from.
func runtimeLabel(r compute.Runtime) string {
	label := runtimeTitle(r) + " · Spark " + r.SparkVersion
	if r.Python != "" {
		label += " · Python " + r.Python
	}
	if r.Spark3 {
		label += " · Spark 3's SQL defaults"
	}
	return label
}

func fileSize(bytes int64) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%d B", bytes)
}

// runtimeName shortens a runtime to what fits in a table.
func runtimeName(catalog compute.Catalog, key string) string {
	if runtime, ok := catalog.Runtime(key); ok {
		return "Spark " + runtime.SparkVersion + map[bool]string{true: " ML"}[runtime.ML]
	}
	return key
}
