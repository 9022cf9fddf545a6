package compute

import "time"

// Span is one phase of a start.
type Span struct {
	Name       string
	Start, End time.Time
	Unfinished bool // still going, or cut short
}

// Duration returns how long the phase took.
func (s Span) Duration() time.Duration { return s.End.Sub(s.Start) }

// Timeline breaks an engine's start into phases, from the times in its nodes' rows. Phases overlap,
// since workers start beside the driver.
func Timeline(engine Engine, nodes []Node, now time.Time) (spans []Span) {
	end := now
	if !engine.ReadyAt.IsZero() {
		end = engine.ReadyAt
	} else if !engine.EndedAt.IsZero() {
		end = engine.EndedAt
	}
	add := func(name string, from, to time.Time) {
		if from.IsZero() || from.After(end) {
			return
		}
		span := Span{Name: name, Start: from, End: to}
		if to.IsZero() || to.After(end) {
			span.End, span.Unfinished = end, true
		}
		spans = append(spans, span)
	}

	if engine.Claimed {
		add("Standby claim", engine.CreatedAt, engine.ReadyAt)
		return spans
	}

	var driver Node
	var workers []Node
	for _, n := range nodes {
		failedEarly := !engine.ReadyAt.IsZero() && n.ReadyAt.IsZero()
		if n.Role == Driver {
			driver = n
		} else if n.Role == Worker && !n.CreatedAt.After(end) && !failedEarly {
			workers = append(workers, n)
		}
	}
	joined := last(append(workers, driver), func(n Node) time.Time { return n.JoinedAt })
	var installer Node
	for _, n := range nodes {
		if n.Role == Installer && !n.CreatedAt.After(end) {
			installer = n
		}
	}
	add("Runtime", engine.CreatedAt, earliest(driver.CreatedAt, installer.CreatedAt))
	if installer.Phase.Wanted() {
		installer.PhaseAt = time.Time{}
	}
	add("Libraries", installer.CreatedAt, installer.PhaseAt)
	add("Node acquisition", driver.CreatedAt, joined)
	if len(engine.Scripts) > 0 {
		scripted := last(append(workers, driver), func(n Node) time.Time { return n.ScriptedAt })
		add("Init scripts", driver.JoinedAt, scripted)
		driver.JoinedAt, joined = driver.ScriptedAt, scripted
	}
	add("Driver", driver.JoinedAt, driver.ListeningAt)
	if len(workers) > 0 {
		registered := last(workers, func(n Node) time.Time { return n.ListeningAt })
		add("Workers", joined, registered)
		add("Executors", registered, last(workers, func(n Node) time.Time { return n.ReadyAt }))
	}
	add("First query", driver.ListeningAt, driver.ReadyAt)
	return spans
}

// earliest passes over a time that is zero.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// last returns when the last node reached a point, or zero if one has not.
func last(nodes []Node, reached func(Node) time.Time) (latest time.Time) {
	for _, n := range nodes {
		at := reached(n)
		if at.IsZero() {
			return time.Time{}
		}
		if at.After(latest) {
			latest = at
		}
	}
	return latest
}
