package kube

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stoker/internal/compute"
	"stoker/provisioner/node"
)

// The labels of a pod and of its secret.
const (
	installationLabel = "stoker/installation"
	nodeLabel         = "stoker/node"
	volumeLabel       = "stoker/volume"
	tagPrefix         = "tags.stoker/"
)

// Where things are inside a pod.
const (
	workDir    = "/local_disk0"
	sharedDir  = "/tmp"
	storageDir = "/dbfs"
)

const (
	containerName = "node"
	gpuResource   = "nvidia.com/gpu"
	bootstrapKey  = "bootstrap"
	// headroomMB lets the agent's own guard act before the kernel, which would end the whole node.
	headroomMB = 1024
	// entry sheds the variable that holds the node's secret, and stays as the first process, to reap orphans and to end on a signal.
	entry = `exec 3<<END
$STOKER_BOOTSTRAP
END
unset STOKER_BOOTSTRAP
exec /bin/sh -c 'trap "exit 143" TERM; stoker agent <&3 3<&- & exec 3<&-; wait $!'`
	passwdAnnotation = "stoker/passwd"
	// diskReserve is the part of a machine's disk below which the kubelet evicts pods.
	diskReserve = 0.15
)

func podName(nodeID string) string { return "stoker-node-" + nodeID }

func (p *Provider) metadata(nodeID string) meta.ObjectMeta {
	return meta.ObjectMeta{Name: podName(nodeID), Labels: map[string]string{
		installationLabel: p.installation, nodeLabel: nodeID, "app.kubernetes.io/name": "stoker", "app.kubernetes.io/component": "node",
	}}
}

func (p *Provider) bootstrap(request node.Request) node.Bootstrap {
	bootstrap := node.Bootstrap{
		NodeID: request.ID, Secret: request.Secret, Server: p.options.ServerAddress, ServerKey: p.identity.Leaf.RawSubjectPublicKeyInfo,
		WorkDir: workDir, SharedDir: sharedDir, Isolated: true, DiskReserve: diskReserve,
	}
	if request.Storage {
		bootstrap.StorageDir = storageDir
	}
	return bootstrap
}

func (p *Provider) pod(request node.Request) *core.Pod {
	o := p.options
	pod := &core.Pod{ObjectMeta: p.metadata(request.ID), Spec: core.PodSpec{
		RestartPolicy: core.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)), EnableServiceLinks: new(false),
		AutomountServiceAccountToken: new(false),
		SecurityContext: &core.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(o.User)), RunAsGroup: new(int64(o.Group)),
			SeccompProfile: &core.SeccompProfile{Type: core.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []core.Container{{
			Name: containerName, Image: o.Image, ImagePullPolicy: o.PullPolicy, Command: []string{"/bin/sh", "-c", entry},
			Resources: resources(request.Type, o.CPUShare), TerminationMessagePolicy: core.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &core.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &core.Capabilities{Drop: []core.Capability{"ALL"}},
			},
			Env: []core.EnvVar{
				{Name: node.AddressVariable, ValueFrom: &core.EnvVarSource{FieldRef: &core.ObjectFieldSelector{FieldPath: "status.podIP"}}},
				{Name: "STOKER_BOOTSTRAP", ValueFrom: &core.EnvVarSource{
					SecretKeyRef: &core.SecretKeySelector{LocalObjectReference: core.LocalObjectReference{Name: podName(request.ID)}, Key: bootstrapKey},
				}},
			},
		}},
	}}
	for _, name := range o.PullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, core.LocalObjectReference{Name: name})
	}
	maps.Copy(pod.Labels, tagLabels(request.Marks.Tags))
	pod.Labels[volumeLabel], pod.Annotations = request.Volume, evictability(request.Marks)
	// The account is named for the node, since a JVM keeps its counters under that name in /tmp, which nodes share.
	pod.Annotations[passwdAnnotation] = fmt.Sprintf("node-%s:x:%d:%d::%s:/bin/sh\n", request.ID, o.User, o.Group, workDir)
	if request.Storage {
		pod.Spec.ServiceAccountName = o.ServiceAccount
	}
	p.mount(&pod.Spec, request)
	o.place(&pod.Spec, request)
	return pod
}

// resources sets no limit on CPU, so that a start may borrow idle cores, nor on disk, which the agent holds and may grow.
func resources(size compute.NodeType, cpuShare float64) core.ResourceRequirements {
	asked := core.ResourceRequirements{
		Requests: core.ResourceList{
			core.ResourceCPU:              *resource.NewMilliQuantity(int64(float64(1000*size.Cores)*cpuShare), resource.DecimalSI),
			core.ResourceMemory:           *resource.NewQuantity(int64(size.MemoryMB)<<20, resource.BinarySI),
			core.ResourceEphemeralStorage: *resource.NewQuantity(int64(size.DiskGB)<<30, resource.BinarySI),
		},
		Limits: core.ResourceList{core.ResourceMemory: *resource.NewQuantity(int64(size.MemoryMB+headroomMB)<<20, resource.BinarySI)},
	}
	if size.GPUs > 0 {
		asked.Limits[gpuResource] = *resource.NewQuantity(int64(size.GPUs), resource.DecimalSI)
	}
	return asked
}

func (p *Provider) mount(spec *core.PodSpec, request node.Request) {
	add := func(name string, source core.VolumeSource, mounts ...core.VolumeMount) {
		spec.Volumes = append(spec.Volumes, core.Volume{Name: name, VolumeSource: source})
		for _, mount := range mounts {
			mount.Name = name
			spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, mount)
		}
	}
	for _, dir := range []string{workDir, "/dev/shm"} {
		add(strings.ReplaceAll(path.Base(dir), "_", "-"), core.VolumeSource{EmptyDir: new(core.EmptyDirVolumeSource)}, core.VolumeMount{MountPath: dir})
	}
	add("account", core.VolumeSource{DownwardAPI: &core.DownwardAPIVolumeSource{Items: []core.DownwardAPIVolumeFile{
		{Path: "passwd", FieldRef: &core.ObjectFieldSelector{FieldPath: "metadata.annotations['" + passwdAnnotation + "']"}},
	}}}, core.VolumeMount{MountPath: "/etc/passwd", SubPath: "passwd", ReadOnly: true})
	add("runtimes", *p.options.Runtimes, core.VolumeMount{MountPath: path.Join(p.options.CacheDir, "runtimes"), SubPath: "runtimes", ReadOnly: true})
	storage := []core.VolumeMount{{MountPath: sharedDir, SubPath: p.volume(request.Volume)}}
	if request.Storage {
		storage = append(storage, core.VolumeMount{MountPath: storageDir, SubPath: commonFolder})
	}
	add("storage", *p.options.Storage, storage...)
	for i, volume := range p.options.Volumes {
		if request.Storage || volume.Software {
			add(fmt.Sprint("extra-", i), volume.Source, core.VolumeMount{MountPath: volume.Path, ReadOnly: !volume.Writable})
		}
	}
}

func (s Settings) place(spec *core.PodSpec, request node.Request) {
	placements := []Placement{s.Placement, s.NodeTypes[request.Type.ID]}
	if request.Type.GPUs > 0 {
		placements = append(placements, Placement{Tolerations: []core.Toleration{{Key: gpuResource, Operator: core.TolerationOpExists}}})
	}
	switch {
	case s.Spot == nil:
	case request.Spot == compute.SpotOnly:
		placements = append(placements, *s.Spot)
	case request.Spot == compute.SpotIfAny:
		placements = append(placements, Placement{Tolerations: s.Spot.Tolerations})
		var wanted core.NodeSelectorTerm
		for _, key := range slices.Sorted(maps.Keys(s.Spot.NodeSelector)) {
			wanted.MatchExpressions = append(wanted.MatchExpressions,
				core.NodeSelectorRequirement{Key: key, Operator: core.NodeSelectorOpIn, Values: []string{s.Spot.NodeSelector[key]}})
		}
		spec.Affinity = &core.Affinity{NodeAffinity: &core.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []core.PreferredSchedulingTerm{{Weight: 100, Preference: wanted}},
		}}
	}
	spec.NodeSelector = map[string]string{}
	for _, placement := range placements {
		maps.Copy(spec.NodeSelector, placement.NodeSelector)
		spec.Tolerations = append(spec.Tolerations, placement.Tolerations...)
	}
}

// evictability lets Kubernetes' autoscalers take a machine back from under an idle node, and from under no other.
func evictability(marks node.Marks) map[string]string {
	return map[string]string{
		"cluster-autoscaler.kubernetes.io/safe-to-evict": strconv.FormatBool(marks.Idle),
		"karpenter.sh/do-not-disrupt":                    strconv.FormatBool(!marks.Idle),
	}
}

var unfitForLabel = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// tagLabels keeps of each tag what a label can hold. The prefix keeps users from setting a label that selects anything.
func tagLabels(tags compute.Settings) map[string]string {
	fit := func(text string) string {
		return strings.Trim(fmt.Sprintf("%.63s", unfitForLabel.ReplaceAllString(text, "_")), "_.-")
	}
	labels := map[string]string{}
	for _, name := range tags.Names() {
		labels[tagPrefix+cmp.Or(fit(name), "tag")] = fit(tags[name])
	}
	return labels
}
