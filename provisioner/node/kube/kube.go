// Package kube runs each node as a pod. The pods are the record: they carry the installation's label, and an
// informer follows them.
package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"stoker/internal/compute"
	"stoker/internal/notify"
	"stoker/provisioner/node"
)

// Options configure the provider.
type Options struct {
	Settings
	DataDir     string
	CacheDir    string // where the server and the pods have the runtimes' volume
	StorageDir  string // where the server has the storage volume
	User, Group int    // that pods run as
	MemoryMB    int    // the quota of all nodes together, or 0 for none
}

// patience is for one call to Kubernetes, and for the informer to see its effect.
const patience = 30 * time.Second

// Provider implements node.Provider.
type Provider struct {
	options      Options
	api          api
	identity     tls.Certificate
	installation string

	pods     cache.Indexer
	changes  notify.Board // by node
	onChange atomic.Pointer[func(id string)]
	marking  sync.Map // the nodes that a patch is under way for
}

// Open adopts the pods that an earlier server left, and follows them until the context ends.
func Open(ctx context.Context, options Options) (p *Provider, err error) {
	p = &Provider{options: options}
	p.OnChange(func(string) {})
	if p.identity, err = loadIdentity(filepath.Join(options.DataDir, "agents.key")); err != nil {
		return nil, err
	}
	p.installation = fmt.Sprintf("%.8x", sha256.Sum256(p.identity.Leaf.RawSubjectPublicKeyInfo))
	if p.api, err = connect(options.Namespace); err == nil {
		err = p.follow(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("reach Kubernetes: %w", err)
	}
	// What is left of launches and ends that a crash cut short.
	listed, _ := p.List(ctx)
	orphans := fmt.Sprintf("%s,%s notin (%s)", p.selector(), nodeLabel, strings.Join(slices.Collect(maps.Keys(listed)), ","))
	if err := errors.Join(p.api.deleteSecrets(ctx, orphans), p.sweepVolumes(p.allVolumes()...)); err != nil {
		slog.Warn("clear away what earlier pods left", "error", err)
	}
	return p, p.makeFolder(commonFolder)
}

func (p *Provider) selector() string { return installationLabel + "=" + p.installation }

func (p *Provider) follow(ctx context.Context) error {
	// The informer would try for ever, and this says what is wrong.
	if err := p.api.request("GET", "pods").Param("limit", "1").Do(ctx).Error(); err != nil {
		return err
	}
	source := cache.NewFilteredListWatchFromClient(p.api.client, "pods", p.api.namespace, func(o *meta.ListOptions) {
		o.LabelSelector = p.selector()
		if o.ResourceVersion == "0" && o.Limit > 0 { // the first list, which could be of any age, and a pod that it lacks is taken for lost
			o.ResourceVersion = ""
		}
	})
	informer := cache.NewSharedIndexInformer(source, new(core.Pod), 0, cache.Indexers{
		volumeLabel: func(pod any) ([]string, error) { return []string{pod.(*core.Pod).Labels[volumeLabel]}, nil },
	})
	p.pods = informer.GetIndexer()
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { p.changed(pod.(*core.Pod)) },
		UpdateFunc: func(before, after any) {
			if !reflect.DeepEqual(instanceOf(before.(*core.Pod)), instanceOf(after.(*core.Pod))) {
				p.changed(after.(*core.Pod))
			}
		},
		DeleteFunc: func(pod any) {
			if missed, ok := pod.(cache.DeletedFinalStateUnknown); ok {
				pod = missed.Obj
			}
			p.changed(pod.(*core.Pod))
			go p.clearAway(ctx, pod.(*core.Pod))
		},
	})
	go informer.RunWithContext(ctx)
	if err == nil && !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return ctx.Err()
	}
	return err
}

func (p *Provider) changed(pod *core.Pod) {
	p.changes.Publish(pod.Labels[nodeLabel])
	(*p.onChange.Load())(pod.Labels[nodeLabel])
}

// clearAway removes what a pod had beside it, whoever deleted it.
func (p *Provider) clearAway(ctx context.Context, pod *core.Pod) {
	err := errors.Join(p.api.deleteSecret(ctx, pod.Name), p.sweepVolumes(pod.Labels[volumeLabel]))
	if err != nil && ctx.Err() == nil {
		slog.Warn("clear away a pod's secret and folder", "pod", pod.Name, "error", err)
	}
}

func (p *Provider) find(nodeID string) *core.Pod {
	found, _, _ := p.pods.GetByKey(p.api.namespace + "/" + podName(nodeID))
	pod, _ := found.(*core.Pod)
	return pod
}

// await returns once List shows a node, or no longer does.
func (p *Provider) await(ctx context.Context, nodeID string, listed bool) error {
	changed, unsubscribe := p.changes.Subscribe(nodeID)
	defer unsubscribe()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no word from Kubernetes of the pod %s", podName(nodeID)))
	defer cancel()
	for (p.find(nodeID) != nil) != listed {
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Divide splits the server's port between agents and all others.
func (p *Provider) Divide(port net.Listener) (agents, others net.Listener) {
	return node.Divide(port, p.identity)
}

// Launch implements node.Provider. The bootstrap is in a secret, since many may read pods.
func (p *Provider) Launch(ctx context.Context, request node.Request) error {
	if p.find(request.ID) != nil {
		return nil
	}
	bootstrap, err := json.Marshal(p.bootstrap(request))
	if err := errors.Join(err, p.makeFolder(p.volume(request.Volume))); err != nil {
		return err
	}
	secret := &core.Secret{ObjectMeta: p.metadata(request.ID), Immutable: new(true), Data: map[string][]byte{bootstrapKey: bootstrap}}
	if err = p.api.create(ctx, "secrets", secret); err == nil {
		err = p.api.create(ctx, "pods", p.pod(request))
	}
	if err != nil {
		_ = p.api.deleteSecret(ctx, secret.Name) // or the next start does
		return err
	}
	return p.await(ctx, request.ID, true)
}

// Destroy implements node.Provider.
func (p *Provider) Destroy(ctx context.Context, id string) (err error) {
	// A pod whose machine has gone silent stays until it is deleted with no grace.
	for _, graceSeconds := range []int64{1, 0} {
		if p.find(id) == nil {
			return nil
		}
		if err := p.api.deletePod(ctx, podName(id), graceSeconds); err != nil {
			return err
		}
		err = p.await(ctx, id, false)
	}
	return err
}

// List implements node.Provider.
func (p *Provider) List(_ context.Context, among ...string) (map[string]node.Instance, error) {
	instances := map[string]node.Instance{}
	for _, id := range among {
		if pod := p.find(id); pod != nil {
			instances[id] = instanceOf(pod)
		}
	}
	if among != nil {
		return instances, nil
	}
	for _, item := range p.pods.List() {
		pod := item.(*core.Pod)
		instances[pod.Labels[nodeLabel]] = instanceOf(pod)
	}
	return instances, nil
}

// OnChange implements node.Provider.
func (p *Provider) OnChange(notify func(id string)) { p.onChange.Store(&notify) }

// Mark implements node.Provider.
func (p *Provider) Mark(ctx context.Context, marks node.Marks, ids ...string) {
	labels, annotations := tagLabels(marks.Tags), evictability(marks)
	for _, id := range ids {
		p.mark(ctx, id, labels, annotations)
	}
}

func (p *Provider) mark(ctx context.Context, id string, wantedLabels, wantedAnnotations map[string]string) {
	pod := p.find(id)
	if pod == nil {
		return
	}
	labels, annotations := differences(pod.Labels, wantedLabels), differences(pod.Annotations, wantedAnnotations)
	if len(labels)+len(annotations) == 0 {
		return
	}
	if _, underWay := p.marking.LoadOrStore(id, true); !underWay {
		go func() {
			defer p.marking.Delete(id)
			patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels, "annotations": annotations}})
			if err := p.api.patchPod(ctx, pod.Name, patch); err != nil && p.find(id) != nil && ctx.Err() == nil {
				slog.Warn("label a pod", "pod", pod.Name, "error", err)
			}
		}()
	}
}

// differences returns the merge patch that sets what is wanted, and removes any other tag.
func differences(has, wanted map[string]string) map[string]*string {
	patch := map[string]*string{}
	for key := range has {
		if _, kept := wanted[key]; !kept && strings.HasPrefix(key, tagPrefix) {
			patch[key] = nil
		}
	}
	for key, value := range wanted {
		if present, set := has[key]; !set || present != value {
			patch[key] = &value
		}
	}
	return patch
}

// Capacity implements node.Provider.
func (p *Provider) Capacity() compute.Capacity {
	return compute.Capacity{MemoryMB: cmp.Or(p.options.MemoryMB, compute.Unlimited), GPUs: compute.Unlimited, HasSpot: p.options.Spot != nil}
}
