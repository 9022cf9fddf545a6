// Package reply holds what every HTTP surface does alike.
package reply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/logs"
)

var statuses = map[fault.Code]int{
	fault.Internal:        http.StatusInternalServerError,
	fault.Invalid:         http.StatusBadRequest,
	fault.NotFound:        http.StatusNotFound,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.WrongState:      http.StatusBadRequest,
	fault.Conflict:        http.StatusConflict,
	fault.Exists:          http.StatusConflict,
	fault.OverLimit:       http.StatusBadRequest, // clients would retry a 429
	fault.Unavailable:     http.StatusServiceUnavailable,
}

// Refusal returns what to tell the user of an error, and the status to tell it with. An internal
// error's cause goes to the log.
func Refusal(r *http.Request, err error) (*fault.Error, int) {
	if over, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &fault.Error{Code: fault.Invalid, Message: fmt.Sprintf("The request is over the limit of %d MiB.", min(over.Limit, compute.MaxFileBytes)>>20)}, http.StatusRequestEntityTooLarge
	}
	if errors.Is(err, errTooSlow) {
		return fault.From(err), http.StatusRequestTimeout
	}
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		return &fault.Error{Code: fault.NotFound, Message: "There is nothing at this address."}, routing.Code
	}
	refusal := fault.From(err)
	if refusal.Code == fault.Internal && !errors.Is(r.Context().Err(), context.Canceled) {
		slog.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	return refusal, statuses[refusal.Code]
}

// DownloadLog sends a log as a file to save.
func DownloadLog(c echo.Context, ref logs.Ref, content io.ReadCloser) error {
	return Download(c, ref.ClusterID+"-"+ref.Node+"-"+ref.Name+".log", content)
}

// Download sends a file to save, so that no browser takes it for a page.
func Download(c echo.Context, name string, content io.ReadCloser) error {
	defer content.Close()
	c.Response().Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	return c.Stream(http.StatusOK, "application/octet-stream", content)
}

// contentPolicy allows only the console's own files: no inline script or style, and no framing.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; frame-src 'self'; font-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Page sends HTML.
func Page(w http.ResponseWriter, r *http.Request, status int, page templ.Component) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	templ.Handler(page, templ.WithStatus(status)).ServeHTTP(w, r)
}

// LocalPath returns the path if a browser would take it for one on this host, and otherwise "/".
func LocalPath(path string) string {
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.ContainsAny(path, "\\\t\r\n") {
		return "/"
	}
	return path
}
