package store

import "stoker/internal/access"

var users = table[access.Actor]{"users", func(u *access.Actor) []column {
	return []column{{"id", &u.ID}, {"name", &u.Name}, {"admin", &u.Admin}}
}}

// User returns a user.
func (tx *Tx) User(id int64) (access.Actor, error) { return users.one(tx, "WHERE id = ?", id) }

// UserNamed returns the user of that name, in any case.
func (tx *Tx) UserNamed(name string) (access.Actor, error) {
	return users.one(tx, "WHERE name = ?", name)
}

// FirstAdmin returns the admin who has been a user longest.
func (tx *Tx) FirstAdmin() (access.Actor, error) {
	return users.one(tx, "WHERE admin ORDER BY id LIMIT 1")
}

// AddUser stores a new user.
func (tx *Tx) AddUser(name string, admin bool) (access.Actor, error) {
	id, err := scalar[int64](tx, `INSERT INTO users (name, admin) VALUES (?, ?) RETURNING id`, name, admin)
	return access.Actor{ID: id, Name: name, Admin: admin}, err
}

var credentials = table[access.Credential]{"credentials", func(c *access.Credential) []column {
	return []column{
		{"id", &c.ID}, {"hash", &c.Hash}, {"kind", &c.Kind}, {"user_id", &c.UserID}, {"comment", &c.Comment},
		{"created_at", millis{&c.CreatedAt}}, {"expires_at", millis{&c.ExpiresAt}},
	}
}}

const unexpired = "(expires_at = 0 OR expires_at > ?)"

// Credential returns the unexpired credential of that kind whose secret has this hash.
func (tx *Tx) Credential(kind access.CredentialKind, hash []byte) (access.Credential, error) {
	return credentials.one(tx, "WHERE hash = ? AND kind = ? AND "+unexpired, hash, kind, tx.Now.UnixMilli())
}

// Credentials returns a user's unexpired credentials of one kind, newest first.
func (tx *Tx) Credentials(kind access.CredentialKind, userID int64) ([]access.Credential, error) {
	return credentials.list(tx, "WHERE user_id = ? AND kind = ? AND "+unexpired+" ORDER BY rowid DESC", userID, kind, tx.Now.UnixMilli())
}

// SaveCredential stores a credential.
func (tx *Tx) SaveCredential(c access.Credential) error { return credentials.save(tx, &c) }

// DeleteCredential removes a credential.
func (tx *Tx) DeleteCredential(id string) error {
	return tx.exec(`DELETE FROM credentials WHERE id = ?`, id)
}

// ForgetExpiredCredentials removes the credentials that no longer work.
func (tx *Tx) ForgetExpiredCredentials() error {
	return tx.exec(`DELETE FROM credentials WHERE NOT `+unexpired, tx.Now.UnixMilli())
}
