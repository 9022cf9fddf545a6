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
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"

	"stoker/internal/compute"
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

// seededMark is set in a session that has had its settings.
const seededMark = "spark.stoker.session.seeded"

// Seed gives a session its first settings. One that has had them is left alone, since its user may have changed them.
func (s *Session) Seed(ctx context.Context, settings compute.Settings) error {
	const operation, set, get, pairs, pairKey, pairValue, keys = 3, 1, 2, 1, 1, 2, 1
	err := s.call(ctx, "Config", field(operation, field(get, field(keys, []byte(seededMark)))))
	if err == nil || !strings.Contains(err.Error(), "SQL_CONF_NOT_FOUND") {
		return err
	}
	var all [][]byte
	for _, name := range append(settings.Names(), seededMark) { // Spark stops at the first that it refuses
		all = append(all, field(pairs, field(pairKey, []byte(name)), field(pairValue, []byte(strings.TrimSpace(settings[name])))))
	}
	return s.call(ctx, "Config", field(operation, field(set, all...)))
}

// Release ends the session.
func (s *Session) Release(ctx context.Context) error { return s.call(ctx, "ReleaseSession", nil) }

// Submit sends SQL as a command, as clients do before they ask for its rows.
func (s *Session) Submit(ctx context.Context, sql string) error {
	const plan, command, sqlCommand, input, relationSQL, query = 3, 2, 5, 6, 10, 1
	return s.call(ctx, "ExecutePlan", field(plan, field(command, field(sqlCommand, field(input, field(relationSQL, field(query, []byte(sql))))))))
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
