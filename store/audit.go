package store

import (
	"strings"
	"time"

	"stoker/internal/access"
)

var auditEntries = table[access.Entry]{"audit", func(e *access.Entry) []column {
	return []column{
		{"id", &e.ID}, {"at", millis{&e.At}}, {"actor", &e.Actor}, {"action", &e.Action},
		{"target", &e.Target}, {"refused", &e.Refused}, {"detail", &e.Detail},
	}
}}

// AddAuditEntry appends to the audit log.
func (tx *Tx) AddAuditEntry(e access.Entry) error {
	return tx.exec(`INSERT INTO audit (at, actor, action, target, refused, detail) VALUES (?, ?, ?, ?, ?, ?)`,
		tx.Now.UnixMilli(), e.Actor, e.Action, e.Target, e.Refused, e.Detail)
}

// AuditEntries returns a page of the audit log.
func (tx *Tx) AuditEntries(f access.EntryFilter) ([]access.Entry, error) {
	var c conditions
	c.addIf(f.Actor != "", "actor = ?", f.Actor)
	c.addIf(f.Subject != "", "substr(action, 1, instr(action, '.') - 1) = ?", f.Subject)
	c.addIf(f.Search != "", "instr(lower(action || ' ' || target || ' ' || detail), ?)", strings.ToLower(f.Search))
	c.addIf(f.Refused != nil && *f.Refused, "refused")
	c.addIf(f.Refused != nil && !*f.Refused, "NOT refused")
	c.addIf(!f.From.IsZero(), "at >= ?", f.From.UnixMilli())
	c.addIf(!f.To.IsZero(), "at < ?", f.To.UnixMilli())
	c.addIf(f.BeforeID != 0, "id < ?", f.BeforeID)
	return auditEntries.page(tx, c, "id DESC", f.Limit, 0)
}

// ForgetAuditEntries removes the entries from before a time.
func (tx *Tx) ForgetAuditEntries(before time.Time) error {
	return tx.exec(`DELETE FROM audit WHERE at < ?`, before.UnixMilli())
}
