package gateway

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"stoker/handlers/auth"
	"stoker/handlers/reply"
	"stoker/internal/fault"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// clusterHeader routes a call. Clients send it for a parameter of the same name in their address.
const clusterHeader = "X-Databricks-Cluster-Id"

// connectMethods are those whose requests are known to name the user in spark.UserContextField.
var connectMethods = strings.Fields(`AddArtifacts AnalyzePlan ArtifactStatus CloneSession Config ExecutePlan
	FetchErrorDetails Interrupt ReattachExecute ReleaseExecute ReleaseSession`)

// Connect proxies Spark Connect. It passes bytes on as they come, in both directions.
type Connect struct {
	gate      auth.Gate
	clusters  *clusters.Service
	transport *http.Transport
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
	if !slices.Contains(connectMethods, method) {
		return fault.New(fault.NotFound, "Stoker does not serve the method %.100s.", r.URL.Path)
	}
	clusterID := r.Header.Get(clusterHeader)
	if clusterID == "" {
		return fault.New(fault.Invalid, "The address names no cluster. Add ;x-databricks-cluster-id=ID to it.")
	}
	endpoint, err := g.clusters.Attach(r.Context(), actor, clusterID)
	if err != nil {
		return err
	}

	body, rewritten := io.Pipe()
	defer body.Close()
	go func() { rewritten.CloseWithError(overwriteUser(rewritten, r.Body, actor.Name)) }()
	proxy := httputil.ReverseProxy{
		Transport: g.transport, FlushInterval: -1, BufferPool: buffers, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(&url.URL{Scheme: "http", Host: endpoint.NodeID})
			p.Out.Body, p.Out.ContentLength = body, -1
			p.Out.Header.Set("Authorization", "Bearer "+endpoint.Secrets.Connect)
		},
		ModifyResponse: keepStatus,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !fault.Is(err, fault.Invalid) {
				err = fault.New(fault.Unavailable, "The driver of cluster %s cannot be reached.", clusterID)
			}
			refuse(w, r, err)
		},
	}
	proxy.ServeHTTP(w, r)
	return nil
}

// The gRPC status codes. Clients retry only unavailable, and that for ten minutes.
const unavailable = 14

var grpcCodes = map[fault.Code]int{
	fault.Invalid: 3, fault.NotFound: 5, fault.Forbidden: 7, fault.WrongState: 9, fault.OverLimit: 9, fault.Conflict: 10,
	fault.Internal: 13, fault.Unavailable: unavailable, fault.Unauthenticated: 16,
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal, _ := reply.Refusal(r, err)
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(grpcCodes[refusal.Code]))
	w.Header().Set("Grpc-Message", url.PathEscape(refusal.Message))
	w.WriteHeader(http.StatusOK)
}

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
	response.Body = retriableBody{ReadCloser: response.Body, response: response}
	return nil
}

// retriableBody turns a broken tunnel into the status on which a client reattaches to its query.
type retriableBody struct {
	io.ReadCloser
	response *http.Response
}

func (b retriableBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.response.Trailer = http.Header{"Grpc-Status": {strconv.Itoa(unavailable)}, "Grpc-Message": {"The connection to the driver broke."}}
		err = io.EOF
	}
	return n, err
}
