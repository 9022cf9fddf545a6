package clusters_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/policies"
	"stoker/provisioner/rig"
)

// workshop is a rig whose test plays the installers.
type workshop struct {
	*rig.Rig
	t *testing.T
}

func inWorkshop(t *testing.T, test func(*testing.T, workshop)) {
	synctest.Test(t, func(t *testing.T) { test(t, workshop{rig.New(t), t}) })
}

func libraryList(text string) (libraries []compute.Library) {
	if err := json.Unmarshal([]byte("["+text+"]"), &libraries); err != nil {
		panic(err)
	}
	return libraries
}

func pypi(name string) string { return fmt.Sprintf(`{"pypi": {"package": %q}}`, name) }

const maven = `{"maven": {"coordinates": "a:b:1"}}`

func (w workshop) install(id, libraries string) {
	w.t.Helper()
	require.NoError(w.t, w.Clusters.InstallLibraries(w.t.Context(), w.Admin, id, libraryList(libraries)))
}

// build finishes each installer's work, in which the package "broken" fails, and returns how many there were.
func (w workshop) build() (installers int) {
	time.Sleep(time.Second)
	for id, n := range w.World.Nodes() {
		if n.Assignment.Role != compute.Installer {
			continue
		}
		require.Zero(w.t, n.Assignment.Secrets)
		require.Empty(w.t, n.Assignment.Revealed)
		peer, err := w.Reconciler.Identify(w.t.Context(), id)
		require.NoError(w.t, err)
		outcome := node.Outcome{Failures: map[int]string{}, Size: int64(len(peer.Recipe))}
		for i, ingredient := range n.Assignment.Recipe.Ingredients {
			if _, name := ingredient.Library.Describe(); name == "broken" {
				outcome.Failures[i] = "no such package"
			}
		}
		require.NoError(w.t, w.Listener().Built(w.t.Context(), peer, outcome, strings.NewReader(peer.Recipe)))
		installers++
	}
	synctest.Wait()
	return installers
}

func (w workshop) statuses(id string) (text string) {
	synctest.Wait()
	states, err := w.Clusters.Libraries(w.t.Context(), w.Admin, id)
	require.NoError(w.t, err)
	for _, state := range states {
		text += " " + string(state.Status)
	}
	return strings.TrimSpace(text)
}

func (w workshop) restart(id string) {
	require.NoError(w.t, w.Clusters.Restart(w.t.Context(), w.Admin, id))
}

func TestLibrariesAreBuiltOnceAndHoldRunningBack(t *testing.T) {
	inWorkshop(t, func(t *testing.T, w workshop) {
		id := w.Running(`{"num_workers": 1}`).ID
		w.install(id, pypi("a")+","+maven+`,{"cran": {"package": "c"}}, {"jar": "dbfs:/d.jar"}`)
		require.Equal(t, "RESOLVING SKIPPED FAILED FAILED", w.statuses(id))
		require.Equal(t, 1, w.build())
		require.Equal(t, "INSTALLED SKIPPED FAILED FAILED", w.statuses(id))
		require.Contains(t, w.Get(id).StateMessage, "The library c failed")

		w.restart(id)
		require.Equal(t, "INSTALLING RESOLVING FAILED FAILED", w.statuses(id))
		require.Len(t, w.World.Nodes(), 1, "Spark waits for its JARs")
		require.Equal(t, 1, w.build())
		c := w.Await(id, compute.Running)
		require.NoError(t, w.Clusters.Resize(t.Context(), w.Admin, id, rig.Draft(`{"num_workers": 2}`)))
		require.Equal(t, "INSTALLED INSTALLED FAILED FAILED", w.statuses(id))
		require.Len(t, w.World.Nodes(), 3)
		for _, n := range w.World.Nodes() {
			require.True(t, n.Assignment.Names(c.Software.Python.Digest) && n.Assignment.Names(c.Software.JVM.Digest))
		}

		w.World.SetManual(true)
		other := w.Create(`{}`)
		w.install(other, pypi("a")+","+maven)
		w.World.SetManual(false)
		require.Zero(t, w.build(), "another cluster takes both from the cache")
		require.Equal(t, "INSTALLED INSTALLED", w.statuses(other))
	})
}

func TestAFailureIsTriedAgainAndARemovalWaitsForARestart(t *testing.T) {
	inWorkshop(t, func(t *testing.T, w workshop) {
		id := w.Running(`{}`).ID
		w.install(id, pypi("broken")+","+pypi("a"))
		w.build()
		require.Equal(t, "FAILED INSTALLED", w.statuses(id))
		time.Sleep(time.Second)
		w.restart(id)
		synctest.Wait()
		require.Equal(t, "Installing libraries", w.Get(id).StateMessage)
		require.Equal(t, 1, w.build())
		require.Equal(t, "no such package", w.Await(id, compute.Running).Software.Libraries[0].Message)

		require.NoError(t, w.Clusters.UninstallLibraries(t.Context(), w.Admin, id, libraryList(pypi("broken")+","+pypi("a"))))
		require.Equal(t, "UNINSTALL_ON_RESTART", w.statuses(id))
		w.install(id, pypi("b"))
		synctest.Wait()
		for nodeID, n := range w.World.Nodes() {
			if n.Assignment.Role == compute.Installer {
				w.World.Change(nodeID, func(n *sim.Node) { n.Exited = true })
			}
		}
		require.Equal(t, "UNINSTALL_ON_RESTART FAILED", w.statuses(id))
		require.Equal(t, compute.Running, w.Get(id).State)
		w.restart(id)
		w.build()
		require.Equal(t, "INSTALLED", w.statuses(id))
	})
}

func TestALibrarysFileIsKnownByContentAndNeedsARightToRead(t *testing.T) {
	inWorkshop(t, func(t *testing.T, w workshop) {
		user := w.User("user", access.CreateClusters)
		id := w.CreateAs(user, `{}`)
		w.Await(id, compute.Running)
		const wheel = `{"whl": "/Workspace/Users/admin/a.whl"}`
		w.Write(w.Admin, "/Users/admin/a.whl", "one")
		require.ErrorContains(t, w.Clusters.InstallLibraries(t.Context(), user, id, libraryList(wheel)), "no file /Workspace/Users/admin/a.whl")
		for _, malformed := range []string{`{}`, `{"jar": "/a", "whl": "/b"}`, pypi("--pre"), `{"maven": {"coordinates": "a:b"}}`, `{"pypi": {"package": "a", "repo": "file:///"}}`} {
			require.ErrorContains(t, w.Clusters.InstallLibraries(t.Context(), user, id, libraryList(malformed)), "libraries.0", malformed)
		}
		w.install(id, wheel)
		require.Equal(t, 1, w.build())
		w.Write(w.Admin, "/Users/admin/a.whl", "two")
		w.restart(id)
		require.Equal(t, 1, w.build())

		require.NoError(t, w.Secrets.CreateScope(t.Context(), w.Admin, "s", false))
		require.NoError(t, w.Secrets.Put(t.Context(), w.Admin, "s", "k", []byte("v")))
		secret := w.Running(`{"spark_env_vars": {"A": "{{secrets/s/k}}"}}`).ID
		w.Grant(access.Clusters, secret, "user", access.CanManage)
		require.ErrorContains(t, w.Clusters.InstallLibraries(t.Context(), user, secret, libraryList(pypi("a"))), "could read the secrets")
		w.Grant(access.Scopes, "s", "user", access.Read)
		require.NoError(t, w.Clusters.InstallLibraries(t.Context(), user, secret, libraryList(pypi("a"))))
		w.Grant(access.Scopes, "s", "user", "")
		w.restart(secret)
		require.Equal(t, "FAILED", w.statuses(secret))
	})
}

func TestAPolicyDecidesLibrariesAndOnlyJarsMissAStandby(t *testing.T) {
	inWorkshop(t, func(t *testing.T, w workshop) {
		pool := w.Pool(`{"instance_pool_name": "pool", "min_idle_instances": 1, "preloaded_spark_versions": ["auto:latest-lts"]}`)
		under := func(libraries string) string {
			p, err := w.Policies.Create(t.Context(), w.Admin, policies.Draft{Name: libraries, Libraries: libraryList(libraries)})
			require.NoError(t, err)
			time.Sleep(time.Minute)
			id := w.Create(fmt.Sprintf(`{"policy_id": %q, "instance_pool_id": %q}`, p.ID, pool))
			w.build()
			return id
		}
		require.Equal(t, compute.JarMiss, w.Await(under(maven), compute.Running).Run.Miss)
		c := w.Await(under(pypi("a")), compute.Running)
		require.True(t, c.Run.Claimed)
		require.Equal(t, "INSTALLED", w.statuses(c.ID))
		require.ErrorContains(t, w.Clusters.InstallLibraries(t.Context(), w.Admin, c.ID, libraryList(pypi("b"))), "decides this cluster's libraries")
		require.ErrorContains(t, w.Clusters.UninstallLibraries(t.Context(), w.Admin, c.ID, libraryList(pypi("a"))), "decides this cluster's libraries")
	})
}
