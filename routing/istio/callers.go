package istio

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// mesh is the name among a VirtualService's gateways that stands for all sidecars.
const mesh = "mesh"

// gateways returns those on which a route applies. Its matches may override its root's.
func (r *route) gateways() []string {
	var gateways []string
	matches := r.http.GetMatch()
	if len(r.parent.GetMatch()) > 0 {
		matches = r.parent.GetMatch()
	}
	for _, match := range matches {
		if len(match.GetGateways()) == 0 {
			gateways = append(gateways, r.root.gateways()...)
		}
		gateways = append(gateways, match.GetGateways()...)
	}
	if len(gateways) == 0 {
		return r.root.gateways()
	}
	return gateways
}

func (d *document) gateways() []string {
	if len(d.spec.GetGateways()) == 0 {
		return []string{mesh}
	}
	return d.spec.GetGateways()
}

// serves reports whether a VirtualService's hosts include a Service.
func (d *document) serves(service workload.Host) bool {
	return slices.ContainsFunc(d.spec.GetHosts(), func(host string) bool {
		parsed := workload.ParseHost(host, d.raw.GetNamespace())
		return parsed == service || parsed == workload.Host{Name: "*", Namespace: service.Namespace}
	})
}

func (v *view) checkGateways(ctx context.Context, objects routing.Reader, shifts []*route, report *fault.Report) {
	for _, root := range v.roots {
		references := slices.Clone(root.gateways())
		for _, s := range shifts {
			if s.root == root {
				references = append(references, s.gateways()...)
			}
		}
		slices.Sort(references)
		for _, at := range root.locate(slices.Compact(references)) {
			switch _, err := objects.Get(ctx, gatewayKind, at.Namespace, at.Name); {
			case object.Absent(err):
				report.Add(fault.Errorf(fault.GatewayMissing,
					"%s is bound to Gateway %s, which does not exist, so no request enters that way; "+
						"create it, or correct spec.gateways", object.Name(root.raw), at))
			case err != nil && (at.Namespace != v.target.Namespace || object.Hidden(err)):
				report.Add(fault.Warnf(fault.NotChecked, "Gavel may not read Gateway %s; make sure that it exists", at))
			default:
				report.Failed(err)
			}
		}
	}
}

// parseGateway reads name, namespace/name, or the older name.namespace.svc.cluster.local.
func parseGateway(reference, home string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(reference, "/"); ok {
		if namespace == "." {
			namespace = home
		}
		return namespace, name
	}
	if parts := strings.Split(reference, "."); len(parts) > 1 {
		return parts[1], parts[0]
	}
	return home, reference
}

// checkMesh reports callers inside the mesh that would bypass the split.
func (v *view) checkMesh(ctx context.Context, objects routing.Reader, shifts []*route, report *fault.Report) {
	service := workload.Host{Name: v.target.Service, Namespace: v.target.Namespace}
	// A delegate that is named by itself has no hosts, and its root is not known.
	if len(v.roots) == 0 || slices.ContainsFunc(v.roots, func(d *document) bool { return len(d.spec.GetHosts()) == 0 }) {
		return
	}
	inMesh := slices.DeleteFunc(slices.Clone(v.roots), func(root *document) bool {
		if len(shifts) == 0 {
			return !slices.Contains(root.gateways(), mesh)
		}
		return !slices.ContainsFunc(shifts, func(s *route) bool { return s.root == root && slices.Contains(s.gateways(), mesh) })
	})
	i := slices.IndexFunc(inMesh, func(root *document) bool { return root.serves(service) })
	switch {
	case len(inMesh) == 0:
		report.Add(fault.Warnf(fault.MeshNotCovered,
			"%s lists gateways but not mesh, so callers inside the mesh bypass the split; "+
				"add mesh to its gateways, and %s to its hosts", object.Name(v.roots[0].raw), service.Name))
	case i < 0:
		report.Add(fault.Warnf(fault.MeshNotCovered, "the hosts of %s do not include %s, so callers of that Service bypass the split; add it", object.Name(inMesh[0].raw), service.Name))
	default:
		if exports := inMesh[i].spec.GetExportTo(); len(exports) > 0 && !slices.Contains(exports, "*") {
			report.Add(fault.Warnf(fault.MeshNotCovered,
				"%s is exported only to %s, so callers in other namespaces bypass the split; "+
					"widen exportTo if there are any", object.Name(inMesh[i].raw), printable.Series(exports)))
		}
		v.checkRivals(ctx, objects, service, report)
	}
}

// checkRivals reports other VirtualServices for the service, of which a sidecar follows only one.
func (v *view) checkRivals(ctx context.Context, objects routing.Reader, service workload.Host, report *fault.Report) {
	naming := object.Naming(service.Name, "*")
	all, err := object.Search(ctx, objects, routing.VirtualServiceKind, v.target.Namespace, naming)
	if object.Hidden(err) || report.Failed(err) {
		return
	}
	for i := range all {
		if v.opened(all[i].GetNamespace(), all[i].GetName()) {
			continue
		}
		if d, err := decode(&all[i]); err == nil && d.serves(service) && slices.Contains(d.gateways(), mesh) {
			report.Add(fault.Warnf(fault.DuplicateHost,
				"%s also routes %s inside the mesh, and a sidecar follows only one; "+
					"merge them, or list it in routing.istio.virtualServices", object.Name(d.raw), service.Name))
		}
	}
}

// checkUnnamed reports other VirtualServices that send requests to one of the versions.
func (v *view) checkUnnamed(ctx context.Context, objects routing.Reader, shifts []*route, report *fault.Report) {
	all, err := object.Referring(ctx, objects, routing.VirtualServiceKind, v.target.Namespace, v.hosts()...)
	report.Failed(err)
	for i := range all {
		other := &all[i]
		if v.opened(other.GetNamespace(), other.GetName()) {
			continue
		}
		for _, d := range Mentions(other, v.target.Namespace) {
			// The versions' Services may have names that say nothing of the service.
			known := slices.ContainsFunc(shifts, func(s *route) bool {
				return s.Baseline.Host == d.Host || s.Canary.Host == d.Host
			})
			if side := v.side(d.Destination, known); d.Weight > 0 && side != split.Other {
				report.Add(workload.Unnamed(v.target, other, side, "list it in routing.istio.virtualServices"))
			}
		}
	}
}

// checkEdge reports an edge proxy that calls the service directly. It has no sidecar, and so follows no VirtualService.
func (v *view) checkEdge(ctx context.Context, objects routing.Reader, report *fault.Report) {
	mappings, _ := objects.List(ctx, routing.MappingKind, v.target.Namespace) // most clusters have no such kind
	service := workload.Host{Name: v.target.Service, Namespace: v.target.Namespace}
	i := slices.IndexFunc(mappings, func(mapping unstructured.Unstructured) bool {
		host, _ := workload.ParseAddress(object.String(mapping.Object, "spec", "service"), v.target.Namespace)
		return host == service
	})
	if i >= 0 {
		report.Add(fault.Warnf(fault.CallersOutsideMesh,
			"Emissary's Mapping %s calls %s from outside the mesh, where a VirtualService's weights do nothing; "+
				"point it at an Istio gateway to which the VirtualService is bound, or use routing.emissary",
			mappings[i].GetName(), service.Name))
	}
}
