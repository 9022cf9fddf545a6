package node_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/provisioner/node"
)

func TestAgentsShareThePortAndTrustOneKey(t *testing.T) {
	keyHolder := httptest.NewTLSServer(nil)
	keyHolder.Close()
	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	agents, others := node.Divide(web.Listener, keyHolder.TLS.Certificates[0])
	web.Listener = others
	web.Start()
	defer web.Close()
	go func() {
		for conn, err := agents.Accept(); err == nil; conn, err = agents.Accept() {
			_, _ = io.WriteString(conn, "assignment")
			conn.Close()
		}
	}()

	response, err := web.Client().Get(web.URL)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusNotFound, response.StatusCode)

	hear := func(key []byte) (string, error) {
		conn, err := node.Bootstrap{Server: agents.Addr().String(), ServerKey: key}.Dial(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		text, err := io.ReadAll(conn)
		return string(text), err
	}
	text, err := hear(keyHolder.Certificate().RawSubjectPublicKeyInfo)
	require.NoError(t, err)
	require.Equal(t, "assignment", text)
	_, err = hear([]byte("another"))
	require.ErrorContains(t, err, "not the server")
}
