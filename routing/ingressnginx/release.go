package ingressnginx

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// In a release the canary Ingresses are a part of the copy, one for each class.

// copyLabel marks the objects of a copy.
const copyLabel = "gavel.dev/copy-of"

// ownKeys are the annotations that a canary does not inherit from the main Ingress.
var ownKeys = []string{
	classKey, prefix + "load-balance", prefix + "service-upstream",
	prefix + "upstream-hash-by", prefix + "upstream-hash-by-subset", prefix + "upstream-hash-by-subset-size",
}

// Original is what the main Ingresses of one class send to a Service.
type Original struct {
	first *ingress
	paths []path
}

// Originals returns what needs a canary Ingress in a release. The error is a finding if that could not work.
func Originals(ctx context.Context, objects routing.Reader, namespace, service string, options Options) ([]Original, error) {
	target := routing.Target{Namespace: namespace, Service: service}
	target.Baseline.Destination.Host = service
	v, err := router{target, options}.load(ctx, objects)
	if err != nil {
		return nil, err
	}
	var originals []Original
	for _, class := range slices.Sorted(maps.Keys(v.followed)) {
		o := v.original(class)
		for _, p := range o.paths {
			if err := v.checkFree(p.upstream); err != nil {
				return nil, err
			}
		}
		if o.first != nil {
			originals = append(originals, o)
		}
	}
	switch mains := v.leadingTo(split.Baseline); {
	case len(mains) == 0:
		return nil, fault.Errorf(fault.BaselineNotFound,
			"no path of an Ingress in namespace %s leads to Service %s; add one, or choose another router", namespace, service)
	case len(originals) == 0:
		return nil, notFollowed(mains[0])
	}
	return originals, nil
}

func (v *view) original(class string) (o Original) {
	for _, main := range slices.Backward(v.leadingTo(split.Baseline)) {
		if main.class == class && v.followed[class] {
			o = Original{main, append(v.pathsTo(main, split.Baseline), o.paths...)}
		}
	}
	return o
}

// Labels returns those of the first main Ingress.
func (o Original) Labels() map[string]string { return o.first.raw.GetLabels() }

// Annotations returns those of a canary Ingress with no weight yet.
func (o Original) Annotations() map[string]string {
	annotations := maps.Clone(o.first.annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !slices.Contains(ownKeys, key) })
	annotations[canaryKey], annotations[weightKey] = "true", "0"
	return annotations
}

// Spec returns that of a canary Ingress for a Service with the same ports. It needs no TLS of its own.
func (o Original) Spec(service string) map[string]any {
	spec := object.Fields{}
	if class := object.String(o.first.raw.Object, "spec", "ingressClassName"); class != "" {
		spec["ingressClassName"] = class
	}
	var rules []object.Fields
	for _, p := range o.paths {
		fields := object.Copy(p.fields)
		object.Map(fields, "backend", "service")["name"] = service
		rule := object.Fields{"http": object.Fields{"paths": []any{fields}}}
		if p.host != "" {
			rule["host"] = p.host
		}
		rules = append(rules, rule)
	}
	object.SetItems(spec, "rules", rules)
	return spec
}

// synced returns a copy's Ingress with the paths that the team's have now. Any other comes back as it is.
func (v *view) synced(c *ingress) *ingress {
	o := v.original(c.class)
	if !v.target.Release() || o.first == nil {
		return c
	}
	raw := &unstructured.Unstructured{Object: maps.Clone(c.raw.Object)}
	spec := maps.Clone(object.Map(raw.Object, "spec"))
	spec["rules"] = o.Spec(v.target.Canary.Destination.Host)["rules"]
	raw.Object["spec"] = spec
	return readIngress(raw)
}
