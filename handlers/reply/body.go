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

// LimitBody makes reading fail past the request's limit, and at once if it has announced more.
func LimitBody(w http.ResponseWriter, r *http.Request) {
	limit := bodyLimit(r)
	if r.Body = http.MaxBytesReader(w, r.Body, limit); r.ContentLength > limit {
		r.Body = oversized{r.Body, limit}
	}
}

type oversized struct {
	io.Closer
	limit int64
}

func (o oversized) Read([]byte) (int, error) { return 0, &http.MaxBytesError{Limit: o.limit} }

// Files returns the files of a multipart form, whose other values can then be read. The large ones wait on disk until done.
func Files(c echo.Context, field string) (files []*multipart.FileHeader, done func(), err error) {
	const inMemory = 4 << 20
	err = c.Request().ParseMultipartForm(inMemory)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		err = fault.New(fault.Invalid, "The upload could not be read: %v.", err)
	}
	if err != nil {
		return nil, func() {}, err
	}
	form := c.Request().MultipartForm
	return form.File[field], func() { _ = form.RemoveAll() }, nil
}
