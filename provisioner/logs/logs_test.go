package logs_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/provisioner"
	"stoker/provisioner/logs"
	"stoker/provisioner/node"
	"stoker/provisioner/rig"
)

var (
	driver = node.Peer{ClusterID: "c", Node: compute.Node{EngineID: "e", Role: compute.Driver}}
	stdout = logs.Ref{ClusterID: "c", EngineID: "e", Node: "driver", Name: "stdout"}
)

type archive struct {
	*logs.Archive
	t *testing.T
}

func newArchive(t *testing.T) archive {
	t.Helper()
	return archive{&logs.Archive{Dir: t.TempDir(), Limits: logs.Limits{SegmentBytes: 10, Segments: 3, LogsPerNode: 3, EventLogBytes: 100}}, t}
}

func (a archive) add(name string, offset int, text string) {
	require.NoError(a.t, a.Append(driver, node.Chunk{File: name, Offset: int64(offset), Data: []byte(text)}))
}

func (a archive) text(ref logs.Ref) string {
	reader, err := a.Open(ref, 0, math.MaxInt64)
	require.NoError(a.t, err)
	defer reader.Close()
	text, err := io.ReadAll(reader)
	require.NoError(a.t, err)
	return string(text)
}

func TestChunkSentTwiceIsKeptOnce(t *testing.T) {
	a := newArchive(t)
	a.add("stdout", 0, "abc")
	a.add("stdout", 0, "abc")
	a.add("stdout", 2, "cde")
	require.Equal(t, "abcde", a.text(stdout))
}

func TestLogsRotateButTheEventLogDoesNot(t *testing.T) {
	a := newArchive(t)
	for i := range 9 {
		a.add("stdout", i*10, fmt.Sprintf("line no %d\n", i))
		a.add(node.EventLogFile, i*10, "0123456789")
	}
	require.Equal(t, "line no 6\nline no 7\nline no 8\n", a.text(stdout))
	require.Len(t, a.text(logs.EventLog("c", "e")), 90)

	found, err := a.Search(stdout, "NO 7")
	require.NoError(t, err)
	require.Equal(t, logs.Excerpt{Text: "line no 7\n", Matches: 1}, found)
}

func TestTailNeverSplitsACharacter(t *testing.T) {
	a := newArchive(t)
	a.add("stdout", 0, "a\xe2\x82")
	first, err := a.Tail(stdout, 0)
	require.NoError(t, err)
	a.add("stdout", 3, "\xac")
	second, err := a.Tail(stdout, first.Next)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "€"}, []string{first.Text, second.Text})
}

func TestNodeCannotChooseAPathOrFillTheDisk(t *testing.T) {
	a := newArchive(t)
	a.add("../../escaped", 0, "x")
	entries, err := os.ReadDir(a.Dir)
	require.NoError(t, err)
	require.Empty(t, entries)

	a.add("stdout", 0, "kept")
	for i := range 10 {
		a.add(fmt.Sprintf("executor-%d.stderr", i), 0, "x")
	}
	listed, err := a.List("c", "e")
	require.NoError(t, err)
	require.Len(t, listed, 3)
	require.Equal(t, "kept", a.text(stdout))
}

func TestDeliveryToABucket(t *testing.T) {
	uploads := make(chan string, 10)
	bucket := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		uploads <- r.Method + " " + r.URL.Path + " " + string(body)
	}))
	defer bucket.Close()
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	r := rig.New(t, func(o *provisioner.Options) {
		o.LogDestinations = []string{"s3://bucket/spark?region=us-east-1&use_path_style=true&endpoint=" + bucket.URL}
	})

	cluster := r.Running(`{"cluster_log_conf": {"s3": {"destination": "s3://bucket/spark/team"}}}`)
	require.NoError(t, r.Listener().Logged(node.Peer{ClusterID: cluster.ID, Node: cluster.Run.Driver()}, node.Chunk{File: "stderr", Data: []byte("hello")}))
	time.Sleep(2 * time.Millisecond) // a run does not end in the millisecond that it began
	require.NoError(t, r.Clusters.Terminate(t.Context(), r.Admin, cluster.ID))
	select {
	case upload := <-uploads:
		require.True(t, strings.HasPrefix(upload, "PUT /bucket/spark/team/"+cluster.ID+"/driver/"), upload)
		require.True(t, strings.HasSuffix(upload, "/stderr hello"), upload)
	case <-time.After(20 * time.Second):
		t.Fatal("nothing was delivered:", r.Get(cluster.ID).Run.DeliveryFailure)
	}
}
