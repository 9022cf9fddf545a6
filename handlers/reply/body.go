package reply

import (
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// bodyLimit returns the most that a request may send. Only a file is large, and only where it is not held in memory.
func bodyLimit(r *http.Request) int64 {
	const mebibyte = 1 << 20
	switch takesFile := strings.HasPrefix(r.URL.Path, "/workspace/") || r.URL.Path == "/api/2.0/workspace/import" || strings.HasSuffix(r.URL.Path, "/libraries"); {
	case takesFile && IsMultipart(r):
		return compute.MaxFileBytes + mebibyte
	case takesFile:
		return 16 * mebibyte
	}
	return mebibyte
}

// IsMultipart reports whether a request is a form that may hold files.
func IsMultipart(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data")
}

// WithinLimits serves a request whose body cannot be read past its limit, nor at all if it has announced more. It gives
// up on a client that has stopped sending or reading.
func WithinLimits(w http.ResponseWriter, r *http.Request, handler http.Handler) {
	limit, body := bodyLimit(r), paceBody(w, r)
	defer body.release()
	if r.Body = http.MaxBytesReader(w, body, limit); r.ContentLength > limit {
		r.Body = oversized{r.Body, limit}
	}
	handler.ServeHTTP(pacedWriter{w}, r)
}

type oversized struct {
	io.Closer
	limit int64
}

func (o oversized) Read([]byte) (int, error) { return 0, &http.MaxBytesError{Limit: o.limit} }

// unreadable blames the client for a body that could not be read, unless a limit has already said why.
func unreadable(what string, err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || errors.Is(err, errTooSlow) {
		return err
	}
	return fault.New(fault.Invalid, "The %s could not be read: %v.", what, err)
}

// ReadForm reads a posted form before its handler does, which would take one that is too large for an empty one.
func ReadForm(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if r := c.Request(); r.Method == http.MethodPost {
			if err := r.ParseForm(); err != nil {
				return unreadable("form", err)
			}
		}
		return next(c)
	}
}

// Files returns the files of a multipart form, whose other values can then be read. The large ones wait on disk until done.
func Files(c echo.Context, field string) (files []*multipart.FileHeader, done func(), err error) {
	const inMemory = 4 << 20
	if err := c.Request().ParseMultipartForm(inMemory); err != nil {
		return nil, func() {}, unreadable("upload", err)
	}
	form := c.Request().MultipartForm
	return form.File[field], func() { _ = form.RemoveAll() }, nil
}
