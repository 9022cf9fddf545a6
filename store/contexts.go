package store

import (
	"errors"

	"stoker/internal/compute"
)

var contexts = table[compute.Context]{"contexts", func(c *compute.Context) []column {
	return []column{
		{"id", &c.ID}, {"cluster_id", &c.ClusterID}, {"user_id", &c.UserID}, {nameOf("user_id"), &c.User}, {"notebook", &c.Notebook},
		{"language", &c.Language}, {"program_id", &c.ProgramID}, {"created_at", millis{&c.CreatedAt}},
	}
}}

// Context returns a context.
func (tx *Tx) Context(id int64) (compute.Context, error) { return contexts.one(tx, "WHERE id = ?", id) }

// NotebookContext returns the one that a user has attached a notebook with.
func (tx *Tx) NotebookContext(userID int64, notebook string) (compute.Context, error) {
	return contexts.one(tx, "WHERE user_id = ? AND notebook = ? AND notebook != ''", userID, notebook)
}

// Contexts returns those on a cluster, the oldest first.
func (tx *Tx) Contexts(clusterID string) ([]compute.Context, error) {
	return contexts.list(tx, "WHERE cluster_id = ? ORDER BY id", clusterID)
}

// SaveContext stores a context.
func (tx *Tx) SaveContext(c compute.Context) error {
	tx.touched[c.ClusterID] = true
	return contexts.save(tx, &c)
}

// DeleteContext removes a context with its kernel.
func (tx *Tx) DeleteContext(c compute.Context) error {
	tx.touched[c.ClusterID] = true
	return errors.Join(tx.exec(`DELETE FROM contexts WHERE id = ?`, c.ID), tx.DeleteProgram(c.ProgramID))
}

// ForgetKernels removes those that have ended, and the API's contexts that ended with them.
func (tx *Tx) ForgetKernels() error {
	return errors.Join(
		tx.exec(`DELETE FROM programs WHERE program ->> 'kind' = 'kernel' AND (program -> 'outcome' IS NOT NULL OR engine_id NOT IN (SELECT id FROM engines))`),
		tx.exec(`DELETE FROM contexts WHERE notebook = '' AND program_id != 0 AND program_id NOT IN (SELECT id FROM programs)`))
}
