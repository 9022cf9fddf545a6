package compute

import (
	"strconv"
	"time"
)

// GiB writes an amount of memory for people.
func GiB(mb int) string {
	return strconv.FormatFloat(float64(mb*10/1024)/10, 'f', -1, 64) + " GiB"
}

// Plural writes a count with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Period writes a length of time in its largest unit, rounded down.
func Period(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return Plural(int(d/day), "day")
	case d >= time.Hour:
		return Plural(int(d/time.Hour), "hour")
	case d >= time.Minute:
		return Plural(int(d/time.Minute), "minute")
	default:
		return Plural(int(d/time.Second), "second")
	}
}

// Shape describes a cluster's size, as the end of a sentence.
func Shape(workers int) string {
	if workers == 0 {
		return "on a single node"
	}
	return "with " + Plural(workers, "worker")
}
