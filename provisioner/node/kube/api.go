package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
)

// api is one namespace's pods and secrets. The generated client would register every group of Kubernetes'
// API in every agent's memory.
type api struct {
	client    *rest.RESTClient
	namespace string
}

// connect uses KUBECONFIG, or else the service account of the server's own pod.
func connect(namespace string) (a api, err error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), new(clientcmd.ConfigOverrides))
	config, err := loader.ClientConfig()
	if a.namespace = namespace; err == nil && namespace == "" {
		a.namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return a, err
	}
	scheme := runtime.NewScheme()
	if err := core.AddToScheme(scheme); err != nil {
		return a, err
	}
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/api", &core.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.QPS, config.Burst = "stoker", 100, 200 // the default would take a minute over a large cluster
	a.client, err = rest.RESTClientFor(config)
	return a, err
}

func (a api) request(verb, resource string) *rest.Request {
	return a.client.Verb(verb).Namespace(a.namespace).Resource(resource).Timeout(patience)
}

// create succeeds if the object is there afterwards. It tries again after whatever is not a refusal.
func (a api) create(ctx context.Context, resource string, object runtime.Object) error {
	again := func(err error) bool { return ctx.Err() == nil && passing(err) }
	err := retry.OnError(wait.Backoff{Steps: 8, Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5}, again, func() error {
		return a.request("POST", resource).Body(object).Do(ctx).Error()
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if _, amounts, over := strings.Cut(fmt.Sprint(err), "exceeded quota: "); over {
		return fmt.Errorf("it would exceed a ResourceQuota of the namespace %s: %s", a.namespace, amounts)
	}
	return err
}

// passing reports whether an error is no refusal. Admission forbids every pod for a moment after a ResourceQuota
// or the namespace is made.
func passing(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered || status.Status().Code >= http.StatusInternalServerError || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) ||
		strings.Contains(err.Error(), "status unknown for quota") || strings.Contains(err.Error(), "error looking up service account")
}

func (a api) patchPod(ctx context.Context, name string, patch []byte) error {
	return a.client.Patch(types.MergePatchType).Namespace(a.namespace).Resource("pods").Name(name).Timeout(patience).Body(patch).Do(ctx).Error()
}

func (a api) deletePod(ctx context.Context, name string, graceSeconds int64) error {
	err := a.request("DELETE", "pods").Name(name).Body(&meta.DeleteOptions{GracePeriodSeconds: &graceSeconds}).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// deleteSecret needs no other right than deleteSecrets. By name, the API server reads one secret and not the namespace's.
func (a api) deleteSecret(ctx context.Context, name string) error {
	return a.request("DELETE", "secrets").Param("fieldSelector", "metadata.name="+name).Do(ctx).Error()
}

func (a api) deleteSecrets(ctx context.Context, selector string) error {
	return a.request("DELETE", "secrets").Param("labelSelector", selector).Do(ctx).Error()
}

// Check returns the namespace that pods would go in, and which of the rights that the provider needs there it lacks.
func Check(ctx context.Context, namespace string) (string, error) {
	a, err := connect(namespace)
	if err != nil {
		return "", err
	}
	var lacking []string
	for _, right := range strings.Split("create pods,list pods,watch pods,patch pods,delete pods,create secrets,deletecollection secrets", ",") {
		verb, resource, _ := strings.Cut(right, " ")
		question, _ := json.Marshal(map[string]any{"spec": map[string]any{"resourceAttributes": map[string]string{"namespace": a.namespace, "verb": verb, "resource": resource}}})
		text, err := a.client.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").SetHeader("Content-Type", "application/json").Timeout(patience).Body(question).DoRaw(ctx)
		var answer struct{ Status struct{ Allowed bool } }
		if err := cmp.Or(err, json.Unmarshal(text, &answer)); err != nil {
			return "", err
		} else if !answer.Status.Allowed {
			lacking = append(lacking, right)
		}
	}
	if len(lacking) > 0 {
		return "", fmt.Errorf("in the namespace %s, it may not %s", a.namespace, strings.Join(lacking, ", "))
	}
	return a.namespace, nil
}
