package gatewayapi

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// An InferencePool selects pods by their labels, so it stands for a version just as a Service does.

func refersToPool(reference object.Fields) bool {
	return object.String(reference, "group") == routing.PoolKind.Group &&
		object.String(reference, "kind") == routing.PoolKind.Kind
}

// findBackends reads the Services, and the InferencePools if the route has one. A release copies no pool.
func (v *view) findBackends(ctx context.Context, objects routing.Reader) (err error) {
	services := []string{v.target.Service}
	for _, rule := range object.Items(v.raw.Object, "spec", "rules") {
		for _, reference := range object.Items(rule, "backendRefs") {
			if name := object.String(reference, "name"); !refersToPool(reference) {
				services = append(services, name)
			} else if !v.target.Release() {
				v.pools = append(v.pools, name)
			}
		}
	}
	if len(v.pools) > 0 {
		pools, err := objects.List(ctx, routing.PoolKind, v.target.Namespace)
		if err != nil && !object.Absent(err) && !object.Hidden(err) {
			return fmt.Errorf("listing InferencePools: %w", err)
		}
		for _, pool := range pools {
			if !slices.Contains(services[1:], pool.GetName()) {
				v.pools = append(v.pools, pool.GetName())
			}
		}
		objects = poolsAsServices{objects, pools, err, services}
	}
	v.services, err = workload.ListServices(ctx, objects, v.target)
	return err
}

// poolsAsServices lists the pools, and of the Services only some, so that a pool's sibling is a pool.
type poolsAsServices struct {
	routing.Reader
	pools []unstructured.Unstructured
	// poolsErr says whether a pool that is not listed may exist all the same.
	poolsErr error
	services []string
}

func (p poolsAsServices) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string,
) ([]unstructured.Unstructured, error) {
	list, err := p.Reader.List(ctx, kind, namespace)
	list = slices.DeleteFunc(slices.Clone(list), func(service unstructured.Unstructured) bool {
		return !slices.Contains(p.services, service.GetName())
	})
	for _, pool := range p.pools {
		list = append(list, unstructured.Unstructured{Object: object.Fields{
			"metadata": pool.Object["metadata"],
			"spec":     object.Fields{"selector": object.Map(pool.Object, "spec", "selector", "matchLabels")},
		}})
	}
	if err == nil && object.Hidden(p.poolsErr) {
		err = p.poolsErr
	}
	return list, err
}

// checkExist reports the two backends' Services or pools that do not exist.
func (v *view) checkExist(s *rule, report *fault.Report) {
	var services [2]string
	for i, b := range []backend{s.Baseline, s.Canary} {
		if !refersToPool(b.Fields) {
			services[i] = b.Service
		} else if v.missing(b) {
			report.Add(fault.Errorf(fault.ServiceMissing,
				"the route sends requests to InferencePool %s, which does not exist, so they would fail; create it", b.Host.Name))
		}
	}
	report.Add(v.services.Check(services[0], services[1])...)
}
