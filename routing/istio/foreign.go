package istio

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// A VirtualService of another namespace shifts only if it allows the target's, and then only in the routes that lead
// nowhere else. So two namespaces never shift the same route, and neither gets a request that was meant for the other.

// get reads a VirtualService. Of one that does not allow the namespace, the refusal does not even say that it exists.
func (v *view) get(ctx context.Context, objects routing.Reader, at types.NamespacedName) (*unstructured.Unstructured, error) {
	if at.Namespace == v.target.Namespace {
		return object.Route(ctx, objects, routing.VirtualServiceKind, at.Namespace, at.Name)
	}
	refusal := fault.Errorf(fault.ForeignRoute,
		"VirtualService %s does not exist, or does not let namespace %s shift it; have its owner add %[2]s to its annotation %s",
		at, v.target.Namespace, routing.AllowNamespaces)
	switch raw, err := objects.Get(ctx, routing.VirtualServiceKind, at.Namespace, at.Name); {
	case object.Hidden(err):
		v.unseen = fault.Errorf(fault.ForeignRoute,
			"VirtualService %s is out of Gavel's sight; add %s to the controller's namespaces, or the object to those given",
			at, at.Namespace)
		return nil, v.unseen
	case object.Absent(err):
		return nil, refusal
	case err != nil || routing.Allows(raw, v.target.Namespace):
		return raw, err
	case v.hasShifted(raw):
		v.faults = append(v.faults, refusal) // all that is left to do in it is to take the canary's traffic away
		return raw, nil
	}
	return nil, refusal
}

func (v *view) hasShifted(raw *unstructured.Unstructured) bool {
	return release.Lent(raw, v.signature(raw)) || v.holdsRouteIn(raw.GetNamespace(), raw.GetName())
}

func (v *view) holdsRouteIn(namespace, name string) bool {
	prefix := routing.VirtualServiceKind.GroupKind().String() + "/" + namespace + "/" + name + "/"
	return slices.ContainsFunc(v.target.Routes, func(id string) bool { return strings.HasPrefix(id, prefix) })
}

// follows reports whether a delegate is one that Gavel may shift, or has to take its traffic back from.
func (v *view) follows(ctx context.Context, objects routing.Reader, at types.NamespacedName) bool {
	if at.Namespace == v.target.Namespace || v.holdsRouteIn(at.Namespace, at.Name) {
		return true
	}
	raw, err := objects.Get(ctx, routing.VirtualServiceKind, at.Namespace, at.Name)
	return err == nil && (routing.Allows(raw, v.target.Namespace) || v.hasShifted(raw))
}

// signature names the service in what Gavel adds to a VirtualService, which services of several namespaces may share.
func (v *view) signature(raw *unstructured.Unstructured) string {
	if raw.GetNamespace() == v.target.Namespace {
		return v.target.Service
	}
	return v.target.Namespace + "/" + v.target.Service
}

// checkOwn refuses a route of another namespace that also leads out of the target's.
func (v *view) checkOwn(r *route) error {
	for _, d := range r.Destinations {
		if d.Home != v.target.Namespace && d.Host.Namespace != v.target.Namespace {
			return fault.Errorf(fault.ForeignRoute,
				"%s also leads to %s, which is not in namespace %s; give each namespace's Services a route of their own",
				r, d, v.target.Namespace)
		}
	}
	return nil
}

// spell writes one of the target's hosts so that it means the same beside a destination of another namespace's route.
func (v *view) spell(host string, beside destination) string {
	service := workload.ParseHost(host, v.target.Namespace).Local(v.target.Namespace)
	if beside.Home == v.target.Namespace || service == "" {
		return host
	}
	return sibling(beside, service)
}

// sibling spells another Service of a destination's namespace as the destination spells its own.
func sibling(d destination, service string) string {
	return service + strings.TrimPrefix(strings.ToLower(spelling(d)), d.Host.Name)
}

// foreignHolds reports whether a delegate in another namespace holds the baseline.
func (v *view) foreignHolds(ctx context.Context, objects routing.Reader, at types.NamespacedName) (bool, error) {
	raw, err := objects.Get(ctx, routing.VirtualServiceKind, at.Namespace, at.Name)
	if err != nil {
		return false, err
	}
	for _, http := range object.Items(raw.Object, "spec", "http") {
		for _, fields := range object.Items(http, "route") {
			if v.side(v.read(fields, raw.GetNamespace()), false) == split.Baseline {
				return true, nil
			}
		}
	}
	return false, nil
}

func (v *view) refuseForeign(at types.NamespacedName) error {
	return fault.Errorf(fault.ForeignDelegate,
		"the route is delegated to VirtualService %s, which does not let namespace %s shift it; "+
			"have its owner add %[2]s to its annotation %s", at, v.target.Namespace, routing.AllowNamespaces)
}
