package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"stoker/provisioner/node"
)

// serve makes a handler the API server that connect finds.
func serve(t *testing.T, handler http.HandlerFunc) {
	t.Helper()
	server, config := httptest.NewServer(handler), filepath.Join(t.TempDir(), "config")
	t.Cleanup(server.Close)
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `{current-context: c, contexts: [{name: c, context: {cluster: c, namespace: spark}}],
  clusters: [{name: c, cluster: {server: %q}}]}`, server.URL), 0o600))
	t.Setenv("KUBECONFIG", config)
}

func answer(w http.ResponseWriter, code int, object any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(object)
}

func refuse(w http.ResponseWriter, status meta.Status) {
	status.Kind, status.APIVersion, status.Status = "Status", "v1", meta.StatusFailure
	answer(w, int(status.Code), status)
}

func TestCreateOutlastsWhatPassesAndNoRefusal(t *testing.T) {
	statuses := make(chan meta.Status, 4)
	serve(t, func(w http.ResponseWriter, _ *http.Request) {
		select {
		case status := <-statuses:
			refuse(w, status)
		default:
			answer(w, http.StatusCreated, core.Pod{})
		}
	})
	a, err := connect("")
	require.NoError(t, err)
	for _, status := range []meta.Status{
		{Code: http.StatusTooManyRequests, Reason: meta.StatusReasonTooManyRequests},
		{Code: http.StatusConflict, Reason: meta.StatusReasonConflict},
		{Code: http.StatusConflict, Reason: meta.StatusReasonAlreadyExists},
		{Code: http.StatusForbidden, Message: `pods "a" is forbidden: status unknown for quota: q, resources: pods`},
		{Code: http.StatusForbidden, Message: `pods "a" is forbidden: error looking up service account spark/default: not found`},
	} {
		statuses <- status
		require.NoError(t, a.create(t.Context(), "pods", new(core.Pod)), status)
	}
	statuses <- meta.Status{Code: http.StatusForbidden, Message: `pods "a" is forbidden: exceeded quota: q, limited: pods=1`}
	require.EqualError(t, a.create(t.Context(), "pods", new(core.Pod)), "it would exceed a ResourceQuota of the namespace spark: q, limited: pods=1")
}

func TestAdoptionReadsEveryPageAndNoStaleCache(t *testing.T) {
	page := func(next string, nodeIDs ...string) core.PodList {
		list := core.PodList{TypeMeta: meta.TypeMeta{Kind: "PodList", APIVersion: "v1"}, ListMeta: meta.ListMeta{ResourceVersion: "7", Continue: next}}
		for _, id := range nodeIDs {
			list.Items = append(list.Items, core.Pod{ObjectMeta: new(Provider).metadata(id)})
		}
		return list
	}
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Has("sendInitialEvents"): // as a server that streams no lists does
			refuse(w, meta.Status{Code: http.StatusUnprocessableEntity, Reason: meta.StatusReasonInvalid})
		case query.Has("watch"):
			<-r.Context().Done()
		case query.Get("resourceVersion") == "0":
			answer(w, http.StatusOK, page(""))
		case query.Has("continue"):
			answer(w, http.StatusOK, page("", "b"))
		default:
			answer(w, http.StatusOK, page("more", "a"))
		}
	})
	p, err := Open(t.Context(), Options{DataDir: t.TempDir(), StorageDir: t.TempDir()})
	require.NoError(t, err)
	listed, err := p.List(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, slices.Sorted(maps.Keys(listed)))
}

func TestARefusedPodLeavesNoSecret(t *testing.T) {
	deleted := make(chan string, 1)
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			deleted <- r.URL.Path + " " + r.URL.Query().Get("fieldSelector")
		}
		if strings.HasSuffix(r.URL.Path, "/pods") {
			refuse(w, meta.Status{Code: http.StatusForbidden, Message: "violates PodSecurity"})
		}
	})
	p := &Provider{pods: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)}
	p.options.StorageDir, p.options.Storage, p.options.Runtimes = t.TempDir(), new(core.VolumeSource), new(core.VolumeSource)
	var errs [2]error
	p.api, errs[0] = connect("")
	p.identity, errs[1] = loadIdentity(filepath.Join(t.TempDir(), "key"))
	require.NoError(t, errors.Join(errs[:]...))
	require.ErrorContains(t, p.Launch(t.Context(), node.Request{ID: "a"}), "violates PodSecurity")
	require.Len(t, deleted, 1)
	require.Equal(t, "/api/v1/namespaces/spark/secrets metadata.name=stoker-node-a", <-deleted)
}
