package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net"
	"slices"

	"github.com/hashicorp/yamux"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// serveSecrets passes a program's requests on to the server.
func (s *Supervisor) serveSecrets(ctx context.Context, listener net.Listener, programID int64) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		var request node.SecretRequest
		var answer node.SecretAnswer
		if err = json.NewDecoder(conn).Decode(&request); err == nil {
			request.Program = programID
			err = s.server.transfer(ctx, node.Header{Purpose: node.Secret}, func(stream *yamux.Stream) error {
				messages := node.FromServer(stream)
				return cmp.Or(messages.Send(request), messages.Receive(&answer))
			})
		}
		if err != nil {
			answer.Refusal = err.Error()
		}
		s.mu.Lock()
		if value := string(answer.Value); value != "" && !slices.Contains(s.fetched, value) {
			s.fetched = append(s.fetched, value)
			s.addFetched()
		}
		s.mu.Unlock()
		_ = json.NewEncoder(conn).Encode(answer)
		conn.Close()
	}
}

// addFetched counts the secrets that programs have fetched among those that are blanked out. The lock is held.
func (s *Supervisor) addFetched() {
	if len(s.fetched) == 0 {
		return
	}
	revealed := compute.Settings{}
	maps.Copy(revealed, s.assignment.Revealed)
	for _, value := range s.fetched {
		revealed["fetched "+value] = value
	}
	s.assignment.Revealed = revealed
}
