package reconcile_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/provisioner"
	"stoker/provisioner/clusters"
	"stoker/provisioner/node"
	"stoker/provisioner/node/sim"
	"stoker/provisioner/rig"
)

func simulated(t *testing.T, test func(*testing.T, *rig.Rig), adjust ...func(*provisioner.Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, rig.New(t, adjust...)) })
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func worker(detail clusters.Detail, number int) string { return detail.Run.Nodes[number].ID }

func TestLostWorkerIsReplaced(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		before := r.Running(`{"num_workers": 2}`)
		r.World.Change(worker(before, 1), kill)
		synctest.Wait()

		now := r.Get(before.ID)
		require.Equal(t, compute.Running, now.State)
		require.Equal(t, 2, now.ReadyWorkers)
		require.Equal(t, before.Run.Driver().ID, now.Run.Driver().ID)
		require.Equal(t, "worker-3", now.Run.Nodes[3].Name())
		require.Equal(t, []compute.EventType{"CREATING", "RUNNING", "NODES_LOST", "UPSIZE_COMPLETED"}, r.Events(before.ID))
	})
}

func TestRunningWaitsForEveryNode(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		r.World.SetManual(true)
		id := r.Create(`{"num_workers": 2}`)
		for number := range 3 {
			synctest.Wait()
			require.Equal(t, compute.Pending, r.Get(id).State)
			r.World.Step(worker(r.Get(id), number))
		}
		r.Await(id, compute.Running)
	})
}

func TestEachEndIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		fault   func(*rig.Rig, clusters.Detail)
		before  time.Duration // the cluster is kept this long after the fault
		code    compute.TerminationCode
		message string
	}{
		"driver node killed": {
			fault: func(r *rig.Rig, d clusters.Detail) {
				r.World.Change(d.Run.Driver().ID, kill)
			},
			code: compute.NodeUnreachable, message: "driver node ended unexpectedly",
		},
		"driver fails": {
			fault: func(r *rig.Rig, d clusters.Detail) {
				r.World.Change(d.Run.Driver().ID, func(n *sim.Node) { n.Report.Failure = compute.Because(compute.DriverOutOfMemory, "Full.") })
			},
			code: compute.DriverOutOfMemory, message: "Full.",
		},
		"driver hangs": {
			fault: func(r *rig.Rig, d clusters.Detail) {
				r.World.Change(d.Run.Driver().ID, func(n *sim.Node) { n.Report.Unresponsive = true })
			},
			before: 9 * time.Minute, code: compute.DriverUnresponsive, message: "did not answer for 10 minutes",
		},
		"agent falls silent": {
			fault: func(r *rig.Rig, d clusters.Detail) {
				r.World.SetManual(true)
				r.World.Disconnect()
				r.Reconciler.Wake(d.ID)
			},
			before: 119 * time.Second, code: compute.CommunicationLost, message: "silent for 2 minutes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, func(t *testing.T, r *rig.Rig) {
				cluster := r.Running(`{}`)
				c.fault(r, cluster)
				if after(c.before); c.before > 0 {
					require.Equal(t, compute.Unknown, r.Get(cluster.ID).State)
					require.Equal(t, "The driver is not responding", r.Get(cluster.ID).StateMessage)
				}
				after(2 * time.Minute)
				ended := r.Await(cluster.ID, compute.Terminated)
				require.Equal(t, c.code, ended.Termination.Code)
				require.Contains(t, ended.Termination.Message, c.message)
				require.Empty(t, r.World.Nodes())
			})
		})
	}
}

func TestDriverThatRecoversIsLeftAlone(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		cluster := r.Running(`{}`)
		for _, unresponsive := range []bool{true, false} {
			r.World.Change(cluster.Run.Driver().ID, func(n *sim.Node) { n.Report.Unresponsive = unresponsive })
			after(8 * time.Minute)
		}
		require.Equal(t, []compute.EventType{"CREATING", "RUNNING", "DRIVER_NOT_RESPONDING", "DRIVER_HEALTHY"}, r.Events(cluster.ID))
		require.Equal(t, compute.Running, r.Get(cluster.ID).State)
		require.Empty(t, r.Get(cluster.ID).StateMessage)
	})
}

func TestStartThatHangsNamesWhereItStuck(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		r.World.SetManual(true)
		id := r.Create(`{"num_workers": 1}`)
		synctest.Wait()
		r.World.Step(r.Get(id).Run.Driver().ID)
		after(10*time.Minute + time.Second)
		require.Equal(t, compute.StartTimeout, r.Get(id).Termination.Code)
		require.Contains(t, r.Get(id).Termination.Message, "worker-1 node was not ready within 10 minutes: its agent never connected")
	}, func(o *provisioner.Options) { o.Limits.Silence = time.Hour })
}

func TestHungWorkerIsNotBlamedOnTheDriver(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		r.World.SetManual(true)
		id := r.Create(`{"num_workers": 1}`)
		synctest.Wait()
		for number := range 2 {
			r.World.Step(worker(r.Get(id), number), func(n *sim.Node) { n.Report.Listening, n.Report.Ready = true, false })
		}
		after(10*time.Minute + time.Second)
		require.Contains(t, r.Get(id).Termination.Message, "its executor never registered")
	})
}

func TestDowntimeIsNotHeldAgainstAStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options, world := rig.Options(t.TempDir())
		world.SetManual(true)
		var id string
		for _, downtime := range []time.Duration{time.Hour, 0} {
			service, err := provisioner.Open(t.Context(), options)
			require.NoError(t, err)
			admin, err := service.Identity.Operator().User(t.Context(), "")
			require.NoError(t, err)
			if id == "" {
				id, err = service.Clusters.Create(t.Context(), admin, clusters.Creation{Draft: sized(1)})
				require.NoError(t, err)
			}
			_, err = service.Reconciler.Pass(t.Context(), id)
			require.NoError(t, err)
			detail, err := service.Clusters.Get(t.Context(), admin, id)
			require.NoError(t, errors.Join(err, service.Close()))
			require.Equal(t, compute.Pending, detail.State)
			time.Sleep(downtime)
			world.Disconnect()
		}
	})
}

func failing(failed string, err error) func(string, func()) error {
	return func(call string, effect func()) error {
		if call == failed {
			return err
		}
		effect()
		return nil
	}
}

func TestFailedLaunchEndsTheStart(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		r.World.Intercept(failing("launch", errors.New("no space left")))
		ended := r.Await(r.Create(`{"num_workers": 1}`), compute.Terminated)
		require.Equal(t, compute.LaunchFailure, ended.Termination.Code)
		require.Contains(t, ended.Termination.Message, "no space left")
	})
}

func TestWorkersThatCannotBeAddedKillNoRunningWork(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		id := r.Running(`{"num_workers": 1}`).ID
		r.World.Intercept(failing("launch", errors.New("no space left")))
		require.NoError(t, r.Clusters.Resize(t.Context(), r.Admin, id, sized(2)))
		after(time.Hour)
		require.Equal(t, compute.Running, r.Get(id).State)
		require.Contains(t, r.Get(id).StateMessage, "1 of 2 workers")
		require.Less(t, len(r.Events(id)), 100, "it backs off")

		r.World.Intercept(nil)
		after(3 * time.Minute)
		require.Equal(t, 2, r.Get(id).ReadyWorkers)
	})
}

func TestFailedListingMeansUnknown(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		cluster := r.Running(`{"num_workers": 1}`)
		r.World.Intercept(failing("list", errors.New("provider is down")))
		after(5 * time.Minute)
		require.Equal(t, cluster, r.Get(cluster.ID))
		require.Len(t, r.World.Nodes(), 2)
	})
}

func TestTerminatedMeansDestroyed(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		id := r.Running(`{}`).ID
		r.World.Intercept(failing("destroy", errors.New("busy")))
		require.NoError(t, r.Clusters.Terminate(t.Context(), r.Admin, id))
		after(time.Minute)
		require.Equal(t, compute.Terminating, r.Get(id).State)
		r.World.Intercept(nil)
		r.Await(id, compute.Terminated)
	})
}

func TestShrinkingDrainsTheNewestWorker(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		cluster := r.Running(`{"num_workers": 2}`)
		r.World.SetManual(true)
		require.NoError(t, r.Clusters.Resize(t.Context(), r.Admin, cluster.ID, sized(1)))
		after(30 * time.Minute)
		require.Equal(t, compute.Resizing, r.Get(cluster.ID).State)
		require.Equal(t, node.Drain, r.World.Nodes()[worker(cluster, 2)].Assignment.Order)

		r.World.SetManual(false)
		synctest.Wait()
		require.Equal(t, compute.Running, r.Get(cluster.ID).State)
		require.Contains(t, r.World.Nodes(), worker(cluster, 1))
		require.Len(t, r.World.Nodes(), 2)
	})
}

func TestStrayNodeIsSwept(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		cluster := r.Running(`{}`)
		require.NoError(t, r.World.Launch(t.Context(), node.Request{ID: "stray"}))
		after(time.Minute)
		require.Len(t, r.World.Nodes(), 1)
		require.Contains(t, r.World.Nodes(), cluster.Run.Driver().ID)
	})
}

type brokenRuntime struct{ sim.Runtimes }

func (brokenRuntime) Require(compute.Edition, time.Time) compute.RuntimeStatus {
	return compute.RuntimeStatus{Err: errors.New("the index is down")}
}

func TestRuntimeThatCannotBeInstalled(t *testing.T) {
	simulated(t, func(t *testing.T, r *rig.Rig) {
		ended := r.Await(r.Create(`{}`), compute.Terminated)
		require.Equal(t, compute.RuntimeUnavailable, ended.Termination.Code)
		require.Equal(t, "the index is down", ended.Termination.Output)
	}, func(o *provisioner.Options) { o.Runtimes = brokenRuntime{} })
}
