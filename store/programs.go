package store

import (
	"cmp"

	"stoker/internal/compute"
)

var programs = table[compute.Program]{"programs", func(p *compute.Program) []column {
	return []column{{"id", &p.ID}, {"engine_id", &p.EngineID}, {"program", document{p}}}
}}

// Program returns a program.
func (tx *Tx) Program(id int64) (compute.Program, error) { return programs.one(tx, "WHERE id = ?", id) }

// RunningPrograms returns those of an engine that have no outcome yet.
func (tx *Tx) RunningPrograms(engineID string) ([]compute.Program, error) {
	return programs.list(tx, "WHERE engine_id = ? AND program -> 'outcome' IS NULL ORDER BY id", engineID)
}

// SaveProgram stores a program.
func (tx *Tx) SaveProgram(p compute.Program) error {
	tx.touched[programs.name] = true
	return cmp.Or(programs.save(tx, &p), tx.exec(`UPDATE job_runs SET resting_until = 0 WHERE id = (SELECT run_id FROM task_outputs WHERE id = ?)`, p.ID))
}

// DeleteProgram removes a program.
func (tx *Tx) DeleteProgram(id int64) error { return tx.exec(`DELETE FROM programs WHERE id = ?`, id) }
