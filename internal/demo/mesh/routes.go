package mesh

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	istio "istio.io/api/networking/v1alpha3"
	networking "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/gavel-judge/gavel/routing"
)

// table is the routing that one proxy has been given. It reads the objects
// by itself, so that it is a check on the router and not a copy of it.
type table struct {
	routes []*istio.HTTPRoute
	rules  []*networking.DestinationRule
}

// readTable finds the VirtualService that binds the Service to the gateway.
// With none, a sidecar spreads the requests over all of the Service's pods, and a gateway has no route.
func readTable(ctx context.Context, objects routing.Reader, namespace, service, gateway string) (*table, error) {
	services, err := list[networking.VirtualService](ctx, objects, "VirtualService", namespace)
	if err != nil {
		return nil, err
	}
	t := &table{}
	if t.rules, err = list[networking.DestinationRule](ctx, objects, "DestinationRule", namespace); err != nil {
		return nil, err
	}
	for _, vs := range services {
		if binds(&vs.Spec, service, gateway) {
			t.routes = vs.Spec.Http
			return t, nil
		}
	}
	if gateway == meshGateway {
		t.routes = []*istio.HTTPRoute{{Route: []*istio.HTTPRouteDestination{{Destination: &istio.Destination{Host: service}}}}}
	}
	return t, nil
}

func list[T any](ctx context.Context, objects routing.Reader, kind, namespace string) ([]*T, error) {
	items, err := objects.List(ctx, networking.SchemeGroupVersion.WithKind(kind), namespace)
	if err != nil {
		return nil, fmt.Errorf("listing %ss: %w", kind, err)
	}
	typed := make([]*T, len(items))
	for i, item := range items {
		data, err := json.Marshal(item.Object)
		if err == nil {
			err = json.Unmarshal(data, &typed[i])
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", kind, item.GetName(), err)
		}
	}
	return typed, nil
}

// binds takes a gateway's requests to be for any of the VirtualService's hosts.
func binds(vs *istio.VirtualService, service, gateway string) bool {
	if gateway != meshGateway {
		return slices.Contains(vs.Gateways, gateway)
	}
	return (len(vs.Gateways) == 0 || slices.Contains(vs.Gateways, meshGateway)) &&
		slices.ContainsFunc(vs.Hosts, func(host string) bool { return serviceOf(host) == service })
}

func serviceOf(host string) string {
	name, _, _ := strings.Cut(host, ".")
	return name
}

// route returns the first that matches.
func (t *table) route(r *http.Request) *istio.HTTPRoute {
	for _, route := range t.routes {
		if len(route.Match) == 0 || slices.ContainsFunc(route.Match, func(m *istio.HTTPMatchRequest) bool { return matches(m, r) }) {
			return route
		}
	}
	return nil
}

// matches knows of paths, methods, headers and query parameters. Like Envoy, it decodes none of them.
func matches(m *istio.HTTPMatchRequest, r *http.Request) bool {
	for name, want := range m.Headers {
		if values := r.Header.Values(name); len(values) == 0 || !matchesText(want, strings.Join(values, ",")) {
			return false
		}
	}
	for name, want := range m.QueryParams {
		if value, given := parameter(r, name); !given || !matchesText(want, value) {
			return false
		}
	}
	return matchesText(m.Uri, r.URL.EscapedPath()) && matchesText(m.Method, r.Method)
}

// parameter returns the first value of a query parameter.
func parameter(r *http.Request, name string) (value string, given bool) {
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// rewrite replaces the prefix that the route has matched, or else the whole path.
func rewrite(route *istio.HTTPRoute, r *http.Request) {
	uri, rest := route.GetRewrite().GetUri(), ""
	if uri == "" {
		return
	}
	var matched *istio.StringMatch
	if i := slices.IndexFunc(route.Match, func(m *istio.HTTPMatchRequest) bool { return matches(m, r) }); i >= 0 {
		matched = route.Match[i].Uri
	}
	if matched == nil || matched.GetPrefix() != "" {
		rest = strings.TrimPrefix(r.URL.Path, cmp.Or(matched.GetPrefix(), "/"))
	}
	r.URL.Path, r.URL.RawPath = uri+rest, ""
}

func matchesText(m *istio.StringMatch, text string) bool {
	switch want := m.GetMatchType().(type) {
	case *istio.StringMatch_Exact:
		return text == want.Exact
	case *istio.StringMatch_Prefix:
		return strings.HasPrefix(text, want.Prefix)
	case *istio.StringMatch_Regex:
		matched, _ := regexp.MatchString("^(?:"+want.Regex+")$", text) // A bad pattern matches nothing.
		return matched
	}
	return true
}

// weights gives a lone destination everything, whatever its weight.
func weights(route *istio.HTTPRoute) []float64 {
	if len(route.Route) == 1 {
		return []float64{1}
	}
	all := make([]float64, len(route.Route))
	for i, d := range route.Route {
		all[i] = float64(d.Weight)
	}
	return all
}

// mirrors puts both ways of writing a mirror in one form.
func mirrors(route *istio.HTTPRoute) []*istio.HTTPMirrorPolicy {
	if route.Mirror != nil {
		return []*istio.HTTPMirrorPolicy{{Destination: route.Mirror, Percentage: route.MirrorPercentage}}
	}
	return route.Mirrors
}

// labels returns those that pick a destination's pods, and false if its subset is not defined.
func (t *table) labels(d *istio.Destination) (map[string]string, bool) {
	if d.GetSubset() == "" {
		return nil, true
	}
	for _, rule := range t.rules {
		for _, subset := range rule.Spec.Subsets {
			if serviceOf(rule.Spec.Host) == serviceOf(d.Host) && subset.Name == d.Subset {
				return subset.Labels, true
			}
		}
	}
	return nil, false
}
