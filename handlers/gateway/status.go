package gateway

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"stoker/handlers/reply"
	"stoker/internal/fault"
)

// Of these, clients retry only UNAVAILABLE, and that for ten minutes.
var grpcCodes = map[fault.Code]int{
	fault.Invalid: 3, fault.NotFound: 5, fault.Exists: 6, fault.Forbidden: 7, fault.WrongState: 9, fault.OverLimit: 9,
	fault.Conflict: 10, fault.Internal: 13, fault.Unavailable: 14, fault.Unauthenticated: 16,
}

func status(r *http.Request, err error) http.Header {
	refusal, _ := reply.Refusal(r, err)
	return http.Header{"Grpc-Status": {strconv.Itoa(grpcCodes[refusal.Code])}, "Grpc-Message": {url.PathEscape(refusal.Message)}}
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	w.Header().Set("Content-Type", "application/grpc")
	maps.Copy(w.Header(), status(r, err))
	w.WriteHeader(http.StatusOK)
}

// whyBroken returns the refusal that cut a call short, or else the status on which a client reattaches to its query.
func whyBroken(r *http.Request, err error) error {
	for _, cause := range []error{context.Cause(r.Context()), err} {
		if cause != nil && !fault.Is(cause, fault.Internal) {
			return cause
		}
	}
	return errUnreachable
}

var errUnreachable = fault.New(fault.Unavailable, "The cluster's driver cannot be reached.")

// keepStatus sees to it that a reply ends in a status, as gRPC demands.
func keepStatus(response *http.Response) error {
	// An early failure has its status among the headers, which is valid only if the stream ends with them.
	// Through the proxy it does not, so the status moves to the trailers.
	if response.Header.Get("Grpc-Status") != "" {
		response.Trailer = http.Header{}
		for _, name := range []string{"Grpc-Status", "Grpc-Message", "Grpc-Status-Details-Bin"} {
			if values := response.Header[name]; values != nil {
				response.Trailer[name] = values
				delete(response.Header, name)
			}
		}
	}
	response.Body = statusBody{ReadCloser: response.Body, response: response}
	return nil
}

// statusBody turns a broken reply into one that ends in a status.
type statusBody struct {
	io.ReadCloser
	response *http.Response
}

func (b statusBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.response.Trailer = status(b.response.Request, whyBroken(b.response.Request, err))
		err = io.EOF
	}
	return n, err
}
