package inbound

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/release"
)

// Way is a route's destination at a Service.
type Way struct {
	Route           *unstructured.Unstructured
	Service, Subset string
	// Rule is the name of the route's entry, if it has one.
	Rule string
	// Borrowed says that a release has changed the route's weights.
	Borrowed bool
}

// Ways returns the ways of requests to a namespace's Services, from the routes of all namespaces, or else of that one.
// It also names the kinds of route that the reader may not list even there.
func Ways(ctx context.Context, objects routing.Reader, namespace string) (ways []Way, hidden []string, err error) {
	mentions := func(text string) bool { return strings.Contains(text, namespace) }
	for _, kind := range kinds {
		routes, err := object.Search(ctx, objects, kind.GroupVersionKind, "", mentions)
		if object.Hidden(err) {
			routes, err = object.Search(ctx, objects, kind.GroupVersionKind, namespace, mentions)
		}
		if apierrors.IsForbidden(err) && !slices.Contains(hidden, kind.Kind) {
			hidden = append(hidden, kind.Kind)
		}
		if err != nil && !object.Absent(err) && !object.Hidden(err) {
			return nil, nil, fmt.Errorf("listing objects of kind %s: %w", kind.Kind, err)
		}
		for i := range routes {
			borrowed := release.Borrowed(&routes[i])
			for _, to := range kind.destinations(routes[i], routes) {
				// A promoted copy takes all the weight, for a while.
				serves := !to.mirror && !strings.HasPrefix(to.rule, routing.AddedRulePrefix) && (!to.idle || borrowed)
				if service := to.host.Local(namespace); service != "" && serves {
					ways = append(ways, Way{&routes[i], service, to.subset, to.rule, borrowed})
				}
			}
		}
	}
	return ways, hidden, nil
}
