// Package fault holds the errors that are safe to show to a user. Each transport maps a Code once;
// any other error is internal, and its text stays in the log.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// Code says what kind of refusal an Error is.
type Code int

// The kinds of refusal.
const (
	Internal Code = iota
	Invalid
	NotFound
	Unauthenticated
	Forbidden
	WrongState  // right request, wrong moment
	Conflict    // someone else changed it first
	Exists      // the name is taken
	OverLimit   // capacity, or a configured maximum
	Unavailable // worth retrying unchanged
)

// Error is a refusal with a message for the user.
type Error struct {
	Code     Code
	Message  string
	Problems Problems // the fields at fault, when there are any
	// Concealed marks a NotFound that stands in for a Forbidden, so as not to reveal that something exists.
	Concealed bool
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal with a formatted message.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Conceal marks a NotFound as Concealed.
func Conceal(missing error) error {
	concealed := *From(missing)
	concealed.Concealed = true
	return &concealed
}

// From returns what a user may be told about err.
func From(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	if IsDiskFull(err) {
		return &Error{Code: Internal, Message: "The server's disk is full, so nothing was changed."}
	}
	return &Error{Code: Internal, Message: "Stoker hit an internal error. The server's log has the cause."}
}

// IsDiskFull reports whether err comes of a lack of room.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Is reports whether err is a refusal of the given kind.
func Is(err error, code Code) bool { return err != nil && From(err).Code == code }

// Problem is one thing wrong with one field, which it names by its dotted JSON path.
type Problem struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (p Problem) String() string { return p.Field + ": " + p.Message }

// Problems collects everything wrong with a request, so that the user hears it all at once.
type Problems []Problem

// maxProblems keeps a request that is wrong throughout from taking long to refuse.
const maxProblems = 1000

// Add records a problem. A field keeps its first one, since later ones tend to follow from it.
func (ps *Problems) Add(field, format string, args ...any) {
	if len(*ps) < maxProblems && !ps.Has(field) {
		*ps = append(*ps, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

// Has reports whether the field has a problem.
func (ps Problems) Has(field string) bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return p.Field == field })
}

// Under returns the problems of a field and of the fields inside it.
func (ps Problems) Under(field string) Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool {
		return p.Field != field && !strings.HasPrefix(p.Field, field+".")
	})
}

// Err returns one Invalid error that lists every problem, or nil if there is none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return &Error{Code: Invalid, Message: strings.Join(lines, "\n"), Problems: ps}
}
