package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/inbound"
)

// The codes of findings. docs/checks.md explains each.
const (
	codeAmbiguousRoute     = "AmbiguousRoute"
	codeAmbiguousService   = "AmbiguousService"
	codeConfigInPlace      = "ConfigInPlace"
	codeCopyCrowded        = "CopyCrowded"
	codeCopyNotCovered     = "CopyNotCovered"
	codeHostPort           = "HostPort"
	codeInvalidDeployment  = "InvalidDeployment"
	codeIsCopy             = "IsCopy"
	codeNotChecked         = "NotChecked"
	codePortMoved          = "PortMoved"
	codeRecreateStrategy   = "RecreateStrategy"
	codeRouteHidden        = "RouteHidden"
	codeRouteNotShifted    = "RouteNotShifted"
	codeRouteOwned         = "RouteOwned"
	codeRoutePending       = "RoutePending"
	codeRouteUnsupported   = "RouteUnsupported"
	codeSelectorOutdated   = "SelectorOutdated"
	codeServiceMissing     = "ServiceMissing"
	codeServiceShared      = "ServiceShared"
	codeVolumeNotShareable = "VolumeNotShareable"
)

var (
	claimKind          = schema.FromAPIVersionAndKind("v1", "PersistentVolumeClaim")
	replicaSetKind     = schema.FromAPIVersionAndKind("apps/v1", "ReplicaSet")
	budgetKind         = schema.FromAPIVersionAndKind("policy/v1", "PodDisruptionBudget")
	networkPolicyKind  = schema.FromAPIVersionAndKind("networking.k8s.io/v1", "NetworkPolicy")
	podMonitorKind     = schema.FromAPIVersionAndKind("monitoring.coreos.com/v1", "PodMonitor")
	authorizationKind  = schema.FromAPIVersionAndKind("security.istio.io/v1", "AuthorizationPolicy")
	authenticationKind = schema.FromAPIVersionAndKind("security.istio.io/v1", "RequestAuthentication")
	backendTLSKind     = schema.FromAPIVersionAndKind("gateway.networking.k8s.io/v1", "BackendTLSPolicy")
)

// survey is a Setup in the making. It keeps the first failure to read, so that its steps need not pass errors on.
type survey struct {
	Setup
	objects routing.Reader
	// allServices are the namespace's.
	allServices []unstructured.Unstructured
	// ways lead to the template's pods. hidden are the kinds of route that could not be read.
	ways   []inbound.Way
	hidden []string
	// mainIngresses are the routes of those ways that ingress-nginx serves.
	mainIngresses []*unstructured.Unstructured
	// delegations are those of the VirtualServices that the template names.
	delegations []delegation
	err         error
}

// withoutCopies lists none of the objects that Gavel has made for a release, so that Find sees the same during one.
type withoutCopies struct{ routing.Reader }

func (r withoutCopies) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string,
) ([]unstructured.Unstructured, error) {
	list, err := r.Reader.List(ctx, kind, namespace)
	return keep(list, func(o unstructured.Unstructured) bool { return o.GetLabels()[v1alpha1.VersionLabel] == "" }), err
}

func (s *survey) report(severity finding.Severity, code, format string, args ...any) {
	f := finding.Finding{Code: code, Severity: severity, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(s.Findings, f) {
		s.Findings = append(s.Findings, f)
	}
}

func (s *survey) refuse(code, format string, args ...any) {
	s.report(finding.Error, code, format, args...)
}

func (s *survey) warn(code, format string, args ...any) {
	s.report(finding.Warning, code, format, args...)
}

func (s *survey) unchecked(kind string) {
	s.warn(codeNotChecked, "Gavel may not read objects of kind %s, so it has not checked what they mean for a copy; "+
		"let it read them", kind)
}

// failed records a refusal or a failure to read. An object or a kind that is absent or out of sight is neither.
func (s *survey) failed(kind string, err error) bool {
	var refusal finding.Finding
	switch {
	case errors.As(err, &refusal):
		s.Findings = append(s.Findings, refusal)
	case apierrors.IsForbidden(err):
		s.unchecked(kind)
	case err != nil && !absent(err) && !errors.Is(err, routing.ErrNotCovered):
		s.err = cmp.Or(s.err, fmt.Errorf("reading objects of kind %s: %w", kind, err))
	}
	return err != nil
}

func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

func (s *survey) list(ctx context.Context, kind schema.GroupVersionKind) []unstructured.Unstructured {
	list, err := s.objects.List(ctx, kind, s.deployment.Namespace)
	s.failed(kind.Kind, err)
	return list
}

// listForeign returns what is in sight of another namespace's objects, or given none of all others'.
func (s *survey) listForeign(
	ctx context.Context, kind schema.GroupVersionKind, namespace string,
) []unstructured.Unstructured {
	list, err := s.objects.List(ctx, kind, namespace)
	if !apierrors.IsForbidden(err) {
		s.failed(kind.Kind, err)
	}
	return keep(list, func(o unstructured.Unstructured) bool { return o.GetNamespace() != s.deployment.Namespace })
}

// placed names an object, with its namespace if that is another.
func (s *survey) placed(object *unstructured.Unstructured) string {
	if object.GetNamespace() != s.deployment.Namespace {
		return nameOf(object) + " in namespace " + object.GetNamespace()
	}
	return nameOf(object)
}

// decode reads the part of an object at a path. A file may hold a malformed one, which the cluster would refuse.
func decode[T any](s *survey, object *unstructured.Unstructured, path ...string) (typed T) {
	part, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	fields, _ := part.(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed); err != nil {
		s.warn(codeNotChecked, "%s cannot be read (%v); correct it", nameOf(object), err)
	}
	return typed
}

func nameOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetName()
}

// selects follows Kubernetes: a nil selector selects nothing, and an empty one everything.
func selects(selector *metav1.LabelSelector, pod labels.Set) bool {
	return newSelector("", selector).Matches(pod)
}

// picks follows a Service, which selects nothing without labels.
func picks(selector, pod labels.Set) bool {
	return len(selector) > 0 && selector.AsSelectorPreValidated().Matches(pod)
}

// series joins names for a message, each once.
func series(names []string) string {
	return printable.Series(slices.Compact(slices.Sorted(slices.Values(names))))
}

func keep[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted(item) })
}
