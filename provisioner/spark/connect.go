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

// Session is the agent's own Spark Connect session, for proving that the driver answers.
type Session struct {
	url, token, id string
	client         *http.Client
}

// agentUser has a space in it, which no real user's name has.
const agentUser = "Stoker agent"

// NewSession returns a session on the node's driver.
func (n Node) NewSession() *Session {
	return &Session{
		url: "http://" + n.Endpoint(n.Ports.Connect) + ConnectService, token: n.Secrets.Connect,
		id: uuid.NewString(), client: &http.Client{Transport: PlainHTTP2()},
	}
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
	const sessionID = 1
	message := bytes.Join([][]byte{field(sessionID, []byte(s.id)), UserContext(agentUser), fields}, nil)
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...) //nolint:gosec // a short message
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+method, bytes.NewReader(frame))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "Authorization": {"Bearer " + s.token}}
	response, err := s.client.Do(request)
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
