package gatewayapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// findNeighbours notes the other routes in sight whose rules compete with this one's.
func (v *view) findNeighbours(ctx context.Context, objects routing.Reader, named []*view) error {
	own := v.entrances()
	all, err := object.InSight(ctx, objects, v.kind, v.target.Namespace, func(text string) bool {
		return slices.ContainsFunc(own, func(e entrance) bool { return strings.Contains(text, e.name) })
	})
	if err != nil {
		return fmt.Errorf("listing %ss: %w", v.kind.Kind, err)
	}
	for i := range all {
		home := all[i].GetNamespace()
		other := &view{router: router{target: routing.Target{Namespace: home}}, route: route{v.kind, all[i].GetName()}, raw: &all[i]}
		local := home == v.target.Namespace
		// Another namespace's route for a Service replaces this one for its own callers, and is not merged with it.
		shared := slices.ContainsFunc(other.entrances(), func(e entrance) bool {
			return (local || e.kind != "Service") && slices.ContainsFunc(own, e.meets)
		})
		switch n := slices.IndexFunc(named, func(w *view) bool { return w.route == other.route }); {
		case !shared || local && other.route == v.route:
			continue
		case !local:
			other.readRules() // none of its backends is a version's
		case n >= 0:
			other = named[n]
		default:
			if other, err = v.open(ctx, objects, other.route, other.raw); err != nil {
				return err
			}
		}
		v.neighbours = append(v.neighbours, other)
	}
	return nil
}

// entrance is one of a route's parents with one of its hostnames.
type entrance struct {
	parent
	hostname string
}

func (v *view) entrances() (all []entrance) {
	hostnames, _ := object.Map(v.raw.Object, "spec")["hostnames"].([]any)
	if len(hostnames) == 0 {
		hostnames = []any{"*"}
	}
	for _, reference := range object.Items(v.raw.Object, "spec", "parentRefs") {
		for _, hostname := range hostnames {
			all = append(all, entrance{v.readParent(reference), fmt.Sprint(hostname)})
		}
	}
	return all
}

// meets reports whether a request may come in by both. Other hostnames outrank any match.
// A parent with no section or port stands for all of its listeners.
func (e entrance) meets(other entrance) bool {
	return e.kind == other.kind && e.namespace == other.namespace && e.name == other.name && e.hostname == other.hostname &&
		(e.section == other.section || e.section == "" || other.section == "") &&
		(e.port == other.port || e.port == 0 || other.port == 0)
}
