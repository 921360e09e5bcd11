package ingressnginx

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

// view is a namespace's Ingresses at one moment.
type view struct {
	router
	services workload.Services
	// mains are no canaries. Of the others, canaries lead to the canary's Service, and rivals do not.
	mains, canaries, rivals []*ingress
	// followed has the classes of the Ingresses that lead to either version, and whether canaries work there.
	followed map[string]bool
}

func (r router) load(ctx context.Context, objects routing.Reader) (*view, error) {
	all, err := objects.List(ctx, routing.IngressKind, r.target.Namespace)
	if err != nil && !errors.Is(err, routing.ErrNotCovered) {
		return nil, fmt.Errorf("listing Ingresses: %w", err)
	}
	if len(all) == 0 {
		return nil, fault.Errorf(fault.RouteMissing,
			"namespace %s has no Ingress; create one, or choose another router", r.target.Namespace)
	}
	v := &view{router: r, followed: map[string]bool{}}
	if v.services, err = workload.ListServices(ctx, objects, r.target); err != nil {
		return nil, err
	}
	for n := range all {
		i := readIngress(&all[n])
		toCanary := len(v.pathsTo(i, split.Canary)) > 0
		switch {
		case !i.canary:
			v.mains = append(v.mains, i)
		case toCanary:
			v.canaries = append(v.canaries, i)
		default:
			v.rivals = append(v.rivals, i)
		}
		if _, known := v.followed[i.class]; !known && (toCanary || len(v.pathsTo(i, split.Baseline)) > 0) {
			if v.followed[i.class], err = r.options.follows(ctx, objects, i.class); err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}

func (v *view) side(u upstream) split.Side {
	host := workload.Host{Name: u.service, Namespace: v.target.Namespace}
	d := workload.Destination{Host: host, Service: u.service, Port: u.number()}
	return workload.Side(v.target, func(version routing.Version) bool {
		// The record of the start tells whose a Service was, once it is gone.
		return !workload.Picks(version) && u.service == version.Backend.Service && v.services.Missing(u.service) ||
			v.services.Leads(d, version, false)
	})
}

func (v *view) pathsTo(i *ingress, side split.Side) (found []path) {
	for _, p := range i.paths {
		if v.side(p.upstream) == side {
			found = append(found, p)
		}
	}
	return found
}

// leadingTo returns the main Ingresses with a path to a version.
func (v *view) leadingTo(side split.Side) []*ingress {
	return slices.DeleteFunc(slices.Clone(v.mains), func(i *ingress) bool { return len(v.pathsTo(i, side)) == 0 })
}

// using returns the main Ingresses with a path to an upstream.
func (v *view) using(u upstream) []*ingress {
	return slices.DeleteFunc(slices.Clone(v.mains), func(i *ingress) bool {
		return !slices.ContainsFunc(i.paths, func(p path) bool { return p.upstream == u })
	})
}

// mainOf returns the upstream to which a canary's path attaches.
func (v *view) mainOf(p path) (upstream, bool) {
	for _, main := range v.mains {
		for _, own := range main.paths {
			if own.location == p.location && own.class == p.class {
				return own.upstream, true
			}
		}
	}
	return upstream{}, false
}

// rivalOn returns a canary Ingress that is attached to an upstream, and does not lead to this canary.
func (v *view) rivalOn(u upstream) *ingress {
	for _, rival := range v.rivals {
		for _, p := range rival.paths {
			if main, _ := v.mainOf(p); main == u && p.upstream != u {
				return rival
			}
		}
	}
	return nil
}

// takenOver returns a main Ingress that leads to the canary in the baseline's place.
func (v *view) takenOver() *ingress {
	for _, main := range v.leadingTo(split.Canary) {
		if len(v.leadingTo(split.Baseline)) == 0 || slices.Contains(v.target.Layout.Shifted, main.raw.GetName()) {
			return main
		}
	}
	return nil
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

// backends also has the names of Traefik's series, which go by the main Ingress for both versions.
func (v *view) backends(pairs []pair) (baseline, canary routing.Backend) {
	var names []string
	for _, p := range pairs {
		for _, main := range v.using(p.baseline) {
			parts := []string{v.target.Namespace, main.raw.GetName(), p.baseline.service, p.baseline.port}
			names = append(names, notInName.ReplaceAllString(strings.Join(parts, "-"), "-"))
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	backend := func(u upstream, suffix string) routing.Backend {
		return routing.Backend{
			Service: u.service, Namespace: v.target.Namespace, Port: u.number(),
			Cluster: strings.Join(names, suffix+",") + suffix,
		}
	}
	return backend(pairs[0].baseline, ""), backend(pairs[0].canary, "-canary")
}
