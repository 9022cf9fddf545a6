package spark

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"
)

// ConnectService is the path under which Spark Connect's gRPC methods lie.
const ConnectService = "/spark.connect.SparkConnectService/"

// UserContextField is the number of the field that names the user, in every Spark Connect request.
const UserContextField protowire.Number = 2

// UserContext returns an encoded user_context field.
func UserContext(user string) []byte {
	return field(UserContextField, field(1, []byte(user)), field(2, []byte(user)))
}

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(content, nil))
}

// PlainHTTP2 returns a transport that speaks HTTP/2 without TLS, as Spark Connect does.
func PlainHTTP2() *http.Transport {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

// SessionIDField is the number of the field that names the session, in every Spark Connect request.
const SessionIDField protowire.Number = 1

// Session is a Spark Connect session, as far as Stoker itself speaks in one.
type Session struct {
	Host, Token string
	User, ID    string
	Transport   http.RoundTripper
}

// NewSession returns the agent's own session on its node's driver.
func (n Node) NewSession() *Session {
	// No real user's name has a space in it.
	return &Session{Host: n.Endpoint(n.Ports.Connect), Token: n.Secrets.Connect, User: "Stoker agent", ID: uuid.NewString(), Transport: PlainHTTP2()}
}

// Set changes a setting of the session.
func (s *Session) Set(ctx context.Context, name, value string) error {
	const operation, set, pairs, pairKey, pairValue = 3, 1, 1, 1, 2
	return s.call(ctx, "Config", field(operation, field(set, field(pairs, field(pairKey, []byte(name)), field(pairValue, []byte(value))))))
}

// Query runs SQL to its last row.
func (s *Session) Query(ctx context.Context, sql string) error {
	const plan, root, relationSQL, query = 3, 1, 10, 1
	return s.call(ctx, "ExecutePlan", field(plan, field(root, field(relationSQL, field(query, []byte(sql))))))
}

// Ping asks for Spark's version, which needs no task slot.
func (s *Session) Ping(ctx context.Context) error {
	const sparkVersion = 10
	return s.call(ctx, "AnalyzePlan", field(sparkVersion))
}

func (s *Session) call(ctx context.Context, method string, fields []byte) error {
	message := bytes.Join([][]byte{field(SessionIDField, []byte(s.ID)), UserContext(s.User), fields}, nil)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...) //nolint:gosec // a short message
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.Host+ConnectService+method, bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "Authorization": {"Bearer " + s.Token}}
	response, err := s.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	// A call that fails before its first message has its status among the headers.
	outcome := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	if outcome("Grpc-Status") == "0" {
		return nil
	}
	text, _ := url.PathUnescape(outcome("Grpc-Message"))
	return errors.New(cmp.Or(text, "gRPC status "+outcome("Grpc-Status")))
}
