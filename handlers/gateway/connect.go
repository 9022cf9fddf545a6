package gateway

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"stoker/handlers/auth"
	"stoker/internal/fault"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// clusterHeader routes a call. Clients send it for a parameter of the same name in their address.
const clusterHeader = "X-Databricks-Cluster-Id"

// targetHeader chooses how serverless compute starts.
const targetHeader = "X-Stoker-Performance-Target"

// beginsWork lists the methods, whose requests are all known to name the user in spark.UserContextField.
// One that begins work gets its user an engine; the others only follow up on one.
var beginsWork = map[string]bool{
	"AddArtifacts": true, "AnalyzePlan": true, "ArtifactStatus": true, "CloneSession": true, "Config": true, "ExecutePlan": true,
	"FetchErrorDetails": false, "Interrupt": false, "ReattachExecute": false, "ReleaseExecute": false, "ReleaseSession": false,
}

// recheckInterval is how soon a call that is under way ends, once its user has lost the right to make it.
const recheckInterval = time.Second

// Connect proxies Spark Connect. It passes bytes on as they come, in both directions.
type Connect struct {
	gate      auth.Gate
	clusters  *clusters.Service
	transport *http.Transport
	sessions  seeder
}

// NewConnect returns the Spark Connect gateway.
func NewConnect(gate auth.Gate, service *clusters.Service, dialer Dialer) *Connect {
	return &Connect{gate: gate, clusters: service, transport: throughTunnels(spark.PlainHTTP2(), dialer, node.ConnectPort)}
}

// Handles reports whether a request is a gRPC call.
func (*Connect) Handles(r *http.Request) bool {
	return r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

func (g *Connect) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := g.serve(w, r); err != nil {
		refuse(w, r, err)
	}
}

func (g *Connect) serve(w http.ResponseWriter, r *http.Request) error {
	actor, err := g.gate.Bearer(r)
	if err != nil {
		return err
	}
	method, _ := strings.CutPrefix(r.URL.Path, spark.ConnectService)
	begins, known := beginsWork[method]
	if !known {
		return fault.New(fault.NotFound, "Stoker does not serve the method %.100s.", r.URL.Path)
	}
	body := bufio.NewReader(r.Body)
	request, clusterID := peek(body), r.Header.Get(clusterHeader)
	begins = begins && (method != "ExecutePlan" || !request.tidiesUp())
	if clusterID == "" {
		target := strings.ToUpper(r.Header.Get(targetHeader))
		if target != "" && target != "STANDARD" && target != "PERFORMANCE_OPTIMIZED" {
			return fault.New(fault.Invalid, "x-stoker-performance-target must be standard or performance_optimized, not %.40q.", target)
		}
		if clusterID, err = g.clusters.Serverless(r.Context(), actor, clusters.ServerlessRequest{Prepare: begins, Standard: target == "STANDARD"}); err != nil {
			return err
		}
	}
	ctx, end := context.WithCancelCause(r.Context())
	defer end(nil)
	go g.recheck(r.WithContext(ctx), clusterID, end)

	find := g.clusters.Rejoin
	if begins && request.resumes(method) {
		find = g.clusters.Resume
	} else if begins {
		find = g.clusters.Attach
	}
	endpoint, err := find(ctx, actor, clusterID)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if endpoint.NodeID == "" {
		return fault.New(fault.WrongState, "Your session has ended with its driver on cluster %s. Start a new session.", clusterID)
	}
	session := spark.Session{Host: endpoint.NodeID, Token: endpoint.Secrets.Connect, User: actor.Name, ID: request.sessionID(), Transport: g.transport}
	if begins {
		if err := g.sessions.seed(ctx, session, endpoint.SessionSettings); err != nil {
			return err
		}
	}
	g.proxy(w, r.WithContext(ctx), body, actor.Name, endpoint)
	return nil
}

// recheck ends a call whose token or permission has gone.
func (g *Connect) recheck(r *http.Request, clusterID string, end context.CancelCauseFunc) {
	ticker := time.NewTicker(recheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-r.Context().Done():
			return
		case <-ticker.C:
		}
		actor, err := g.gate.Bearer(r)
		if err == nil {
			_, err = g.clusters.Rejoin(r.Context(), actor, clusterID)
		}
		if err != nil && !fault.Is(err, fault.Internal) {
			end(err)
		}
	}
}

func (g *Connect) proxy(w http.ResponseWriter, r *http.Request, body io.Reader, user string, endpoint clusters.Endpoint) {
	rewritten, rewriter := io.Pipe()
	defer rewritten.Close()
	go func() { rewriter.CloseWithError(overwriteUser(rewriter, body, user)) }()
	proxy := httputil.ReverseProxy{
		Transport: g.transport, FlushInterval: -1, BufferPool: buffers, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(&url.URL{Scheme: "http", Host: endpoint.NodeID})
			p.Out.Body, p.Out.ContentLength = rewritten, -1
			p.Out.Header.Set("Authorization", "Bearer "+endpoint.Secrets.Connect)
		},
		ModifyResponse: keepStatus,
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, r, whyBroken(r, err)) },
	}
	proxy.ServeHTTP(w, r)
}
