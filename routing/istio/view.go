package istio

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	api "istio.io/api/networking/v1"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/weighted"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// protocols are a VirtualService's lists of routes.
var protocols = []string{"http", "tls", "tcp"}

// view is the routing objects at one moment. It records faults and reads on, since a rollback must work in spite of them.
type view struct {
	router
	// roots are the VirtualServices that the options name; documents include their delegates.
	roots, documents []*document
	routes           []*route
	// foreign are the delegates in other namespaces that Gavel may not shift.
	foreign []types.NamespacedName
	// rules are the DestinationRules that may be for the routes' hosts.
	rules    []unstructured.Unstructured
	services workload.Services
	// canaryPods holds the labels of the canary's pods, once a subset has had to be chosen for them.
	canaryPods []labels.Set
	// baselinePods holds the labels of the baseline's pods, if it names its Deployment.
	baselinePods labels.Set
	// borrowed holds the VirtualServices in a release. The documents are then the team's originals.
	borrowed []release.Route
	faults   []error
	// unseen is the fault for a VirtualService that is out of sight, and so may give the canary any traffic.
	unseen error
}

// document is one VirtualService.
type document struct {
	raw  *unstructured.Unstructured
	spec *api.VirtualService
	// reference is how the target would name it.
	reference string
}

func (d *document) String() string { return routing.VirtualServiceKind.Kind + " " + d.reference }

// route is one entry of a document's http, tls or tcp list.
type route struct {
	document, root *document
	protocol       string
	index          int
	// http is nil for TLS and TCP. parent is the root's route that delegates to this one.
	http, parent  *api.HTTPRoute
	parentMatches []object.Fields
	weighted.Standing
}

// Targeted also holds for a route that gives certain callers the canary. One that gives them
// the baseline may well carry the bulk of the traffic, and is a route like any other.
func (r *route) Targeted() bool {
	canaryOnly := r.Split.Sum(split.Baseline) == 0 && r.Split.Sum(split.Canary) > 0
	return targeted(r.http, canaryOnly) || targeted(r.parent, canaryOnly)
}

func routeName(protocol string, index int, name string) string {
	if name != "" {
		return fmt.Sprintf("route %q", name)
	}
	return fmt.Sprintf("route %s[%d]", protocol, index)
}

// fields returns the route's entry in its document, or in a copy of that.
func (r *route) fields(document *unstructured.Unstructured) object.Fields {
	return object.Items(document.Object, "spec", r.protocol)[r.index]
}

func (r router) load(ctx context.Context, objects routing.Reader) (*view, error) {
	v := &view{router: r}
	for _, name := range r.options.VirtualServices {
		root, err := v.open(ctx, objects, routing.Locate(name, r.target.Namespace))
		if err != nil {
			return nil, err
		}
		if root == nil {
			continue
		}
		v.roots = append(v.roots, root)
		if err := v.addHTTP(ctx, objects, root, root, nil, nil); err != nil {
			return nil, err
		}
		v.addConnections(root)
	}
	err := v.readRules(ctx, objects, object.Naming(v.hosts()...))
	if err != nil {
		return nil, err
	}
	if err := v.readBaselinePods(ctx, objects); err != nil {
		return nil, err
	}
	if v.services, err = workload.ListServices(ctx, objects, r.target); err != nil {
		return nil, err
	}
	v.classify()
	return v, nil
}

func (v *view) readRules(ctx context.Context, objects routing.Reader, keep object.Sieve) (err error) {
	v.rules, err = object.Search(ctx, objects, routing.DestinationRuleKind, v.target.Namespace, keep)
	if err != nil && !object.Absent(err) && !object.Hidden(err) {
		return fmt.Errorf("listing DestinationRules: %w", err)
	}
	return nil
}

// hosts names those that a destination has, or that Gavel may yet give one.
func (v *view) hosts() []string {
	hosts := []string{v.target.Service}
	for _, version := range []routing.Version{v.target.Baseline, v.target.Canary} {
		if picked := version.Destination.Host; picked != "" {
			hosts = append(hosts, workload.ParseHost(picked, v.target.Namespace).Name)
		}
	}
	for _, r := range v.routes {
		for _, d := range r.Destinations {
			hosts = append(hosts, d.Host.Name)
		}
	}
	return hosts
}

func (v *view) opened(namespace, name string) bool {
	return slices.ContainsFunc(v.documents, func(d *document) bool {
		return d.raw.GetNamespace() == namespace && d.raw.GetName() == name
	})
}

// open reads a VirtualService. It returns nil for one that is open already, or refused.
func (v *view) open(ctx context.Context, objects routing.Reader, at types.NamespacedName) (*document, error) {
	if v.opened(at.Namespace, at.Name) {
		return nil, nil
	}
	raw, err := v.get(ctx, objects, at)
	if err == nil && v.target.Release() {
		raw = v.borrow(raw)
	}
	var d *document
	if err == nil {
		d, err = decode(raw)
	}
	if fault.Is(err) {
		v.faults = append(v.faults, err)
		return nil, nil
	}
	if err == nil {
		d.reference = routing.Reference(raw, v.target.Namespace)
		v.documents = append(v.documents, d)
	}
	return d, err
}

func decode(raw *unstructured.Unstructured) (*document, error) {
	var typed istiov1.VirtualService
	data, err := json.Marshal(object.Fields{"spec": raw.Object["spec"]})
	if err == nil {
		err = json.Unmarshal(data, &typed)
	}
	if err != nil {
		return nil, fault.Errorf(fault.InvalidRoute, "the spec of %s is not one that Istio can read (%v); correct it", object.Name(raw), err)
	}
	return &document{raw: raw, spec: &typed.Spec}, nil
}

func (v *view) addHTTP(
	ctx context.Context, objects routing.Reader, root, d *document, parent *api.HTTPRoute, parentMatches []object.Fields,
) error {
	ordinal := 0
	for i, http := range d.spec.GetHttp() {
		if strings.HasPrefix(http.GetName(), routing.AddedRulePrefix) {
			continue
		}
		delegate := http.GetDelegate()
		at := types.NamespacedName{Namespace: cmp.Or(delegate.GetNamespace(), d.raw.GetNamespace()), Name: delegate.GetName()}
		switch {
		case delegate == nil:
			v.add(ordinal, &route{
				document: d, root: root, protocol: "http", index: i, http: http, parent: parent, parentMatches: parentMatches,
			})
		case parent != nil:
			v.faults = append(v.faults, fault.Errorf(fault.InvalidRoute, "the delegate %s delegates again, which Istio does not follow; put its routes in place", object.Name(d.raw)))
		case !v.follows(ctx, objects, at):
			v.foreign = append(v.foreign, at)
		default:
			child, err := v.open(ctx, objects, at)
			if child != nil {
				matches := object.Items(object.Items(d.raw.Object, "spec", "http")[i], "match")
				err = v.addHTTP(ctx, objects, root, child, http, matches)
			}
			if err != nil {
				return err
			}
		}
		ordinal++
	}
	return nil
}

func (v *view) addConnections(root *document) {
	for _, protocol := range protocols[1:] {
		for i := range object.Items(root.raw.Object, "spec", protocol) {
			v.add(i, &route{document: root, root: root, protocol: protocol, index: i})
		}
	}
}

// add reads a route. Its ordinal is its place in the list without the routes that Gavel added.
func (v *view) add(ordinal int, r *route) {
	r.Raw, r.Title = r.document.raw, routeName(r.protocol, r.index, r.http.GetName())+" of "+r.document.String()
	r.ID = fmt.Sprintf("%s/%s/%d", object.ID(r.Raw), r.protocol, ordinal)
	for _, fields := range object.Items(r.fields(r.Raw), "route") {
		r.Destinations = append(r.Destinations, v.read(fields, r.Raw.GetNamespace()))
		r.Split = append(r.Split, split.Share{Weight: object.Weight(fields, "weight", 0)})
	}
	if len(r.Split) == 1 && r.Split[0].Weight == 0 {
		r.Split[0].Weight = 100 // a lone destination gets everything
	}
	r.Key = object.Key(r.document.reference+"/"+r.protocol, object.Items(r.fields(r.Raw), "match"))
	r.Role = weighted.RoleOf(v.target, r.ID, r.Key)
	v.routes = append(v.routes, r)
}

func targeted(http *api.HTTPRoute, byCaller bool) bool {
	return len(http.GetMatch()) > 0 && !slices.ContainsFunc(http.GetMatch(), func(m *api.HTTPMatchRequest) bool {
		callers := len(m.GetSourceLabels()) > 0 || m.GetSourceNamespace() != ""
		return len(m.GetHeaders())+len(m.GetQueryParams()) == 0 && (!byCaller || !callers)
	})
}
