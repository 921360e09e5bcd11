package ingressnginx_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

const prefix = "nginx.ingress.kubernetes.io/"

// ingress takes annotations with @ for the prefix, and each path with its Service.
func ingress(name, annotations string, paths ...string) string {
	for i, path := range paths {
		path, service, _ := strings.Cut(path, " ")
		paths[i] = fmt.Sprintf("{path: %s, pathType: Prefix, backend: {service: {name: %s, port: {number: 80}}}}", path, service)
	}
	return fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, annotations: {%s}}, "+
		"spec: {ingressClassName: nginx, rules: [{host: shop.test, http: {paths: [%s]}}]}}",
		name, strings.ReplaceAll(annotations, "@", prefix), strings.Join(paths, ", "))
}

const isCanary = "@canary: 'true', "

var (
	router = ingressnginx.New(fixture.Target(), ingressnginx.Options{})
	main   = ingress("main", "", "/ blue", "/cart cart")
	canary = ingress("next", isCanary, "/ green")
	none   = routing.Traffic{}
	some   = routing.Traffic{Weight: 10}
)

func withServices(t *testing.T, ingresses ...string) routing.Store {
	return fixture.Store(t, append(ingresses, fixture.Service("reviews", "app: reviews"),
		fixture.Service("blue", "app: reviews, version: v1"), fixture.Service("green", "app: reviews, version: v2"))...)
}

func expectAnnotations(t *testing.T, store routing.Reader, name, annotations string) {
	t.Helper()
	want := fixture.Objects(t, ingress(name, isCanary+annotations))[0].GetAnnotations()
	if got := fixture.Get(t, store, routing.IngressKind, name).GetAnnotations(); !maps.Equal(got, want) {
		t.Errorf("%s has the annotations %v, want %v", name, got, want)
	}
}

func TestTheTotalStaysIfItCanExpressTheWeight(t *testing.T) {
	for _, c := range []struct {
		total  string
		weight float64
		want   string
	}{
		{"", 30, "@canary-weight: '30'"},
		{"", 0.1, "@canary-weight: '1', @canary-weight-total: '1000'"},
		{"200", 0.5, "@canary-weight: '1', @canary-weight-total: '200'"},
		{"200", 0.25, "@canary-weight: '25', @canary-weight-total: '10000'"},
		{"150", 1, "@canary-weight: '1', @canary-weight-total: '100'"},
		{"10", 30, "@canary-weight: '30', @canary-weight-total: '10'"}, // the controller reads that total as 100
	} {
		annotations := isCanary
		if c.total != "" {
			annotations += "@canary-weight-total: '" + c.total + "'"
		}
		store := withServices(t, main, ingress("next", annotations, "/ green"))
		fixture.Shift(t, router, store, routing.Traffic{Weight: c.weight})
		expectAnnotations(t, store, "next", c.want)
		if state, err := router.Read(t.Context(), store); err != nil || state.Weight != c.weight {
			t.Errorf("Read = %+v, %v; want %g", state, err, c.weight)
		}
	}
}

func TestMatches(t *testing.T) {
	type pairs = map[string]string
	const own = ", gavel.dev/match: 'true'"
	qa, matched := routing.Match{Headers: pairs{"X-Team": "qa"}}, routing.Traffic{Matched: true}
	matching := func(matches ...routing.Match) routing.Router {
		target := fixture.Target()
		target.Match = matches
		return ingressnginx.New(target, ingressnginx.Options{})
	}
	store := withServices(t, main, canary)
	fixture.Shift(t, matching(qa, routing.Match{Cookies: pairs{"beta": "always"}}), store, matched)
	expectAnnotations(t, store, "next", "@canary-by-header: x-team, @canary-by-header-value: qa, @canary-by-cookie: beta"+own)
	fixture.Shift(t, matching(qa, routing.Match{Headers: pairs{"x-team": "a.b"}}), store, matched)
	expectAnnotations(t, store, "next", `@canary-by-header: x-team, @canary-by-header-pattern: '^(qa|a\.b)$'`+own)
	fixture.Withdraw(t, router, store, none)
	expectAnnotations(t, store, "next", "")

	for _, matches := range [][]routing.Match{
		{{Headers: pairs{"a": "1", "b": "2"}}}, {qa, {Headers: pairs{"b": "2"}}}, {{Headers: pairs{"a": ".*"}}},
		{{Cookies: pairs{"beta": "yes"}}}, {{Path: "/"}}, {{Method: "GET", Headers: pairs{"a": "1"}}},
	} {
		fixture.ExpectRefusal(t, matching(matches...), store, matched, "StepUnsupported")
	}

	const testers = "@canary-by-header: x-qa, @canary-weight: '0'"
	store = withServices(t, main, ingress("next", isCanary+testers, "/ green"))
	fixture.ExpectRefusal(t, router, store, matched, "StepUnsupported")
	fixture.Shift(t, router, store, some)
	fixture.Shift(t, router, store, none)
	expectAnnotations(t, store, "next", testers)
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		code      string
		ingresses []string
	}{
		"no canary":           {"CanaryNotFound", []string{main}},
		"no main":             {"BaselineNotFound", []string{canary}},
		"an unknown path":     {"SplitIgnored", []string{main, ingress("next", isCanary, "/ green", "/old green")}},
		"another's path":      {"AmbiguousDestination", []string{main, ingress("next", isCanary, "/ green", "/cart green")}},
		"another's canary":    {"AmbiguousDestination", []string{main, ingress("next", isCanary, "/ green", "/cart cart-v2")}},
		"a preview":           {"SplitIgnored", []string{main, canary, ingress("preview", "", "/preview green")}},
		"sticky sessions":     {"SplitIgnored", []string{ingress("main", "@affinity: cookie", "/ blue"), canary}},
		"a rival on the port": {"RouteShadowed", []string{main, canary, ingress("api", "", "/api blue"), ingress("old", isCanary, "/api red")}},
	} {
		t.Run(name, func(t *testing.T) { fixture.ExpectRefusal(t, router, withServices(t, c.ingresses...), some, c.code) })
	}
}

func TestOnlyAControllerThatKnowsTheAnnotationsWillDo(t *testing.T) {
	for _, c := range []struct {
		class, controller string
		listed, works     bool
	}{
		{"nginx", "", false, true}, {"public", "", false, false}, {"public", "", true, true},
		{"public", "k8s.io/ingress-nginx", false, true}, {"nginx", "nginx.org/ingress-controller", false, false},
	} {
		store := withServices(t, strings.ReplaceAll(main+"\n---\n"+canary, "Name: nginx", "Name: "+c.class))
		if c.controller != "" {
			class := fixture.Objects(t, fmt.Sprintf(
				"{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: %s}, spec: {controller: %s}}", c.class, c.controller))[0]
			class.SetNamespace("")
			if _, err := store.Write(t.Context(), routing.Change{After: class}); err != nil {
				t.Fatal(err)
			}
		}
		var options ingressnginx.Options
		if c.listed {
			options.Classes = []string{c.class}
		}
		if _, err := ingressnginx.New(fixture.Target(), options).Read(t.Context(), store); (err == nil) != c.works {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestACanaryCoversEveryPathToItsUpstreamAndNoOtherPort(t *testing.T) {
	store := withServices(t, main, ingress("next", isCanary, "/ green", "/cart cart"), ingress("api.v2", "", "/api blue"))
	fixture.ExpectFindings(t, router, store)
	state, err := router.Read(t.Context(), store)
	if want := "shop-api-v2-blue-80-canary,shop-main-blue-80-canary"; err != nil || state.Canary.Cluster != want {
		t.Errorf("Read = %+v, %v", state, err)
	}
	byName := strings.Replace(ingress("api", "", "/api blue"), "number: 80", "name: http", 1)
	fixture.ExpectFindings(t, router, withServices(t, main, canary, byName), "Warning RouteNotShifted")
}

func TestEditsInMidRollout(t *testing.T) {
	start, err := router.Read(t.Context(), withServices(t, main, canary))
	if err != nil {
		t.Fatal(err)
	}
	target := fixture.Target()
	target.Layout, target.Canary.Backend = start.Layout, start.Canary
	begun, shifted := ingressnginx.New(target, ingressnginx.Options{}), ingress("next", isCanary+"@canary-weight: '10'", "/ green")

	store := withServices(t, ingress("main", "", "/ cart", "/reviews blue"), shifted)
	fixture.Withdraw(t, begun, store, some)
	fixture.ExpectRefusal(t, begun, store, some, "AmbiguousDestination")

	store = withServices(t, ingress("main", "@affinity: cookie", "/ blue"), shifted)
	fixture.Withdraw(t, begun, store, some)
	expectAnnotations(t, store, "next", "@canary-weight: '0', @affinity-canary-behavior: legacy")

	store = fixture.Store(t, main, shifted) // the Services are gone
	fixture.Withdraw(t, begun, store, none)

	store = withServices(t, ingress("main", "", "/ green"), canary)
	if state, err := begun.Read(t.Context(), store); err != nil || state.Weight != 100 {
		t.Errorf("with the main Ingress on the canary, Read = %+v, %v", state, err)
	}
	fixture.Shift(t, begun, store, routing.Traffic{Weight: 100})
	fixture.ExpectRefusal(t, begun, store, none, "BaselineNotFound")
}

func TestTheIngressOfACopyFollowsTheTeams(t *testing.T) {
	copied, target := routing.CopyName("reviews", "v2"), fixture.Target()
	target.Baseline = routing.Version{Name: "v1", Deployment: "reviews", Destination: routing.Destination{Host: "reviews"}}
	target.Canary = routing.Version{Name: "v2", Deployment: copied, Destination: routing.Destination{Host: copied}}
	release := ingressnginx.New(target, ingressnginx.Options{})
	objects := []string{
		ingress("main", "", "/ cart", "/reviews reviews"), fixture.Service(copied, "app: reviews-canary"),
		ingress(copied, isCanary+"@canary-weight: '10'", "/ "+copied),
	}
	store := withServices(t, objects...)
	fixture.Shift(t, release, store, some)
	fixture.Expect(t, store, ingress(copied, "", "/reviews "+copied))

	earlier := ingress("reviews-canary-v0, labels: {gavel.dev/copy-of: reviews}", isCanary, "/reviews reviews-canary-v0")
	fixture.ExpectFindings(t, release, withServices(t, append(objects, earlier)...), "Wait RouteShadowed")
}
