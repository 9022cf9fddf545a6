package reply

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"stoker/internal/fault"
)

// A client may fall this far behind the slowest pace, in what it sends or what it takes.
const (
	patience       = time.Minute
	bytesPerSecond = 4 << 10
)

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * time.Second / bytesPerSecond }

var errTooSlow = fault.New(fault.Invalid, "The request stalled for a minute, or came slower than %d KiB a second.", bytesPerSecond>>10)

// pacedBody fails once its sender has stalled or dripped for too long. Only the time spent waiting for it counts.
type pacedBody struct {
	io.ReadCloser
	left time.Duration

	mu      sync.Mutex
	control *http.ResponseController // nil once the body or its handler has ended, since a proxy may read on after that
}

func paceBody(w http.ResponseWriter, r *http.Request) *pacedBody {
	body := &pacedBody{ReadCloser: r.Body, left: patience}
	if r.ContentLength != 0 {
		body.control = http.NewResponseController(w)
		body.expect(time.Now().Add(patience)) // the server itself reads what a handler has refused unread
	}
	return body
}

func (b *pacedBody) expect(by time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.control != nil {
		_ = b.control.SetReadDeadline(by) // the read tells of a broken connection
	}
}

func (b *pacedBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.control = nil
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	start := time.Now()
	b.expect(start.Add(b.left))
	n, err := b.ReadCloser.Read(buffer)
	b.left = min(patience, b.left-time.Since(start)+timeFor(n))
	if errors.Is(err, io.EOF) { // a deadline would now cut off an answer that takes long
		b.expect(time.Time{})
		b.release()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errTooSlow
	}
	return n, err
}

// pacedWriter fails a write that the client does not take. Between writes, an answer may be silent for any time.
type pacedWriter struct{ http.ResponseWriter }

func (w pacedWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(patience + timeFor(len(data))))
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // the write tells of a broken connection
	return w.ResponseWriter.Write(data)
}

// Unwrap lets handlers flush it, and take its connection over.
func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
