// Package inbound finds the routes that lead to some pods, whether or not a rollout shifts them.
package inbound

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// Lead is one way from a route to pods.
type Lead struct {
	// Route has the kind, namespace and name.
	Route string
	// Pods selects those that get its requests.
	Pods labels.Selector
}

// To returns the ways, from the routes of all namespaces in sight, to a namespace's pods with these labels.
// A kind of route that is not installed has none. One that cannot be read is an error.
func To(ctx context.Context, objects routing.Reader, namespace string, pod labels.Set) ([]Lead, error) {
	selectors, err := servicesOf(ctx, objects, namespace, pod)
	if err == nil {
		err = addPools(ctx, objects, namespace, pod, selectors)
	}
	if err != nil || len(selectors) == 0 {
		return nil, err
	}
	mentions := func(text string) bool {
		for host := range selectors {
			if strings.Contains(text, host.Namespace) {
				return true
			}
		}
		return false
	}
	var leads []Lead
	for _, kind := range kinds {
		routes, err := search(ctx, objects, kind.GroupVersionKind, mentions)
		if err != nil {
			return nil, err
		}
		for _, route := range routes {
			name := fmt.Sprintf("%s %s/%s", kind.Kind, route.GetNamespace(), route.GetName())
			for _, to := range kind.destinations(route, routes) {
				if selectors[to.host] == nil || to.idle {
					continue
				}
				subsets, err := subsetsOf(ctx, objects, to, mentions)
				if err != nil {
					return nil, err
				}
				for _, subset := range subsets {
					if pods := labels.Merge(selectors[to.host], subset).AsSelectorPreValidated(); pods.Matches(pod) {
						leads = append(leads, Lead{name, pods})
					}
				}
			}
		}
	}
	return leads, nil
}

func search(
	ctx context.Context, objects routing.Reader, kind schema.GroupVersionKind, keep object.Sieve,
) ([]unstructured.Unstructured, error) {
	found, err := object.Search(ctx, objects, kind, "", keep)
	if err != nil && !object.Absent(err) {
		return nil, fmt.Errorf("listing objects of kind %s: %w", kind.Kind, err)
	}
	return found, nil
}

// servicesOf returns the selectors of the Services that pick a pod, under their own hosts and those of their aliases.
func servicesOf(
	ctx context.Context, objects routing.Reader, namespace string, pod labels.Set,
) (map[workload.Host]labels.Set, error) {
	services, err := search(ctx, objects, routing.ServiceKind, func(text string) bool {
		return strings.Contains(text, namespace) || strings.Contains(text, "ExternalName")
	})
	selectors := map[workload.Host]labels.Set{}
	for known := -1; known < len(selectors); { // an alias may stand for another
		known = len(selectors)
		for _, service := range services {
			host := workload.Host{Name: service.GetName(), Namespace: service.GetNamespace()}
			selector := labels.Set(object.Strings(service.Object, "spec", "selector"))
			if alias := workload.ExternalName(service.Object); alias != "" {
				original, _ := workload.ParseAddress(alias, host.Namespace)
				selector = selectors[original]
			} else if host.Namespace != namespace {
				continue
			}
			if len(selector) > 0 && selector.AsSelectorPreValidated().Matches(pod) {
				selectors[host] = selector
			}
		}
	}
	return selectors, err
}

// addPools adds the InferencePools that pick a pod, to which a route refers as it does to a Service.
func addPools(
	ctx context.Context, objects routing.Reader, namespace string, pod labels.Set, selectors map[workload.Host]labels.Set,
) error {
	mentions := func(text string) bool { return strings.Contains(text, namespace) }
	pools, err := search(ctx, objects, routing.PoolKind, mentions)
	for _, pool := range pools {
		selector := labels.Set(object.Strings(pool.Object, "spec", "selector", "matchLabels"))
		if pool.GetNamespace() == namespace && len(selector) > 0 && selector.AsSelectorPreValidated().Matches(pod) {
			selectors[workload.Host{Name: pool.GetName(), Namespace: namespace}] = selector
		}
	}
	return err
}

// subsetsOf returns the labels that each DestinationRule gives a destination's subset. No subset is all pods.
func subsetsOf(ctx context.Context, objects routing.Reader, to destination, keep object.Sieve) ([]labels.Set, error) {
	if to.subset == "" {
		return []labels.Set{{}}, nil
	}
	rules, err := search(ctx, objects, routing.DestinationRuleKind, func(text string) bool {
		return keep(text) || strings.Contains(text, `"*`)
	})
	var found []labels.Set
	for _, rule := range rules {
		host := object.String(rule.Object, "spec", "host")
		if workload.ParseHost(host, rule.GetNamespace()) != to.host && !strings.HasPrefix(host, "*") {
			continue
		}
		if subset := object.Find(object.Items(rule.Object, "spec", "subsets"), "name", to.subset); subset != nil {
			found = append(found, object.Strings(subset, "labels"))
		}
	}
	return found, err
}
