package store

import "stoker/internal/access"

var credentials = table[access.Credential]{"credentials", func(c *access.Credential) []column {
	return []column{
		{"id", &c.ID}, {"hash", &c.Hash}, {"kind", &c.Kind}, {"user_id", &c.UserID}, {nameOf("user_id"), &c.User}, {"comment", &c.Comment},
		{"created_at", millis{&c.CreatedAt}}, {"expires_at", millis{&c.ExpiresAt}},
	}
}}

const unexpired = "(expires_at = 0 OR expires_at > ?)"

// Credential returns the unexpired credential of that kind whose secret has this hash.
func (tx *Tx) Credential(kind access.CredentialKind, hash []byte) (access.Credential, error) {
	return credentials.one(tx, "WHERE hash = ? AND kind = ? AND "+unexpired, hash, kind, tx.Now.UnixMilli())
}

// Credentials returns the unexpired credentials of one kind, newest first: a user's, or with 0 everyone's.
func (tx *Tx) Credentials(kind access.CredentialKind, userID int64) ([]access.Credential, error) {
	var c conditions
	c.add("kind = ? AND "+unexpired, kind, tx.Now.UnixMilli())
	c.addIf(userID != 0, "user_id = ?", userID)
	return credentials.list(tx, c.where()+"ORDER BY rowid DESC", c.args...)
}

// CredentialWithID returns an unexpired credential of that kind.
func (tx *Tx) CredentialWithID(kind access.CredentialKind, id string) (access.Credential, error) {
	return credentials.one(tx, "WHERE id = ? AND kind = ? AND "+unexpired, id, kind, tx.Now.UnixMilli())
}

// SaveCredential stores a credential.
func (tx *Tx) SaveCredential(c access.Credential) error { return credentials.save(tx, &c) }

// DeleteCredential removes a credential.
func (tx *Tx) DeleteCredential(id string) error {
	tx.touched[access.Actors] = true
	return tx.exec(`DELETE FROM credentials WHERE id = ?`, id)
}

// ForgetExpiredCredentials removes the credentials that no longer work.
func (tx *Tx) ForgetExpiredCredentials() error {
	return tx.exec(`DELETE FROM credentials WHERE NOT `+unexpired, tx.Now.UnixMilli())
}

// DeleteCredentials removes all of a user's credentials of one kind.
func (tx *Tx) DeleteCredentials(kind access.CredentialKind, userID int64) error {
	tx.touched[access.Actors] = true
	return tx.exec(`DELETE FROM credentials WHERE user_id = ? AND kind = ?`, userID, kind)
}
