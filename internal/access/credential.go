package access

import "time"

// CredentialKind says what a secret is good for. One kind never passes for another.
type CredentialKind string

// The kinds of credential.
const (
	Session    CredentialKind = "session"
	APIToken   CredentialKind = "token"
	SignInLink CredentialKind = "link"
)

// Credential is the record of a secret that was given to a user. The secret itself is not kept.
type Credential struct {
	ID        string
	Hash      []byte
	Kind      CredentialKind
	UserID    int64
	User      string
	Comment   string
	CreatedAt time.Time
	ExpiresAt time.Time // zero for never
}
