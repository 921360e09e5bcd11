package adopt_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/workload/adopt"
	"github.com/gavel-judge/gavel/routing"
)

func TestFindFillsInTheTemplate(t *testing.T) {
	const (
		onWeb      = "service: reviews, routing: {gatewayAPI: {httpRoute: web}}, "
		onMesh     = "service: reviews, routing: {istio: {virtualService: reviews}}, "
		byReplicas = "routing: {replicas: {}}, telemetry: {preset: opentelemetry}"
	)
	headless := service("peers", "app: reviews", "clusterIP: None")
	metrics, admin := service("reviews-metrics", "app: reviews", ""), service("admin", "app: reviews", "")
	subsets := destinationRule("host: reviews, subsets: [{name: old, labels: {version: v0}}]")
	for name, test := range map[string]struct {
		template, want string
		objects        []string
		findings       []string
	}{
		"Traefik": {objects: []string{reviews, traefik}, want: onWeb + "telemetry: {preset: traefik}"},
		"Istio's gateway": {
			objects: []string{reviews, httpRoute("web", "reviews", "istio.io/gateway-controller")},
			want:    onWeb + "telemetry: {preset: istio}",
		},
		"another gateway": {
			objects: []string{reviews, httpRoute("web", "reviews", "gateway.envoyproxy.io/gatewayclass-controller")},
			want:    onWeb + "telemetry: {preset: opentelemetry}",
		},
		"a route with no status yet": {
			objects: []string{reviews, strings.Replace(traefik, "status:", "later:", 1),
				object("gateway.networking.k8s.io/v1", "Gateway", "edge", "spec: {gatewayClassName: traefik}")},
			want: onWeb + "telemetry: {preset: traefik}",
		},
		"a GRPCRoute": {
			objects: []string{reviews, strings.Replace(traefik, "HTTPRoute", "GRPCRoute", 1)},
			want:    "service: reviews, routing: {gatewayAPI: {grpcRoute: web}}, telemetry: {preset: traefik}",
		},
		"a preset of the team's": {
			objects: []string{reviews, traefik}, template: "telemetry: {preset: opentelemetry}",
			want: onWeb + "telemetry: {preset: opentelemetry}",
		},
		"Services that no route leads to": {
			objects: []string{reviews, headless, metrics, admin, mesh}, want: onMesh + "telemetry: {preset: istio}",
		},
		"several VirtualServices": {
			objects: []string{reviews, mesh, virtualService("web", "host: reviews.shop.svc.cluster.local")},
			want: "service: reviews, routing: {istio: {virtualService: reviews, virtualServices: [web]}}, " +
				"telemetry: {preset: istio}",
		},
		"a VirtualService for other pods of the Service": {
			objects: []string{reviews, mesh, subsets, virtualService("legacy", "host: reviews, subset: old")},
			want:    onMesh + "telemetry: {preset: istio}",
		},
		"routes that only mirror to the Service, or give it no weight": {
			objects: []string{reviews, mesh, strings.Replace(httpRoute("web", "reviews", ""), "port: 80", "weight: 0", 1),
				strings.Replace(virtualService("ratings", "host: ratings"), "route:", "mirror: {host: reviews}, route:", 1)},
			want: onMesh + "telemetry: {preset: istio}",
		},
		"connections": {
			objects: []string{reviews, strings.Replace(mesh, "http:", "tcp:", 1)}, want: onMesh + "telemetry: {preset: istio-tcp}",
		},
		"Emissary": {
			objects: []string{reviews, mapping("a", "prefix: /a, service: 'http://reviews:80'")},
			want:    "service: reviews, routing: {emissary: {}}, telemetry: {preset: emissary}",
		},
		"a queue consumer": {objects: []string{service("other", "app: other", "")}, want: byReplicas},
		"no route":         {objects: []string{headless, metrics, admin}, want: "service: admin, " + byReplicas},
		"a route to another Service": {
			objects: []string{reviews, admin, httpRoute("web", "ratings", "")}, want: "service: reviews, " + byReplicas,
		},
		"replicas, asked for": {
			objects: []string{reviews, ingress}, template: "routing: {replicas: {}}", want: "service: reviews, " + byReplicas,
		},
		"several routes of Gateway API": {
			objects: []string{reviews, traefik, httpRoute("www", "reviews", ""),
				strings.Replace(httpRoute("api", "reviews", ""), "HTTPRoute", "GRPCRoute", 1)},
			want: "service: reviews, routing: {gatewayAPI: {httpRoute: web, httpRoutes: [www], grpcRoutes: [api]}}, " +
				"telemetry: {preset: traefik}",
		},
		"another route, whose requests the matchers leave out": {
			objects: []string{reviews, traefik, ingress}, template: "telemetry: {matchers: ['service=~\".+gateway\"']}",
			want:     onWeb + "telemetry: {preset: traefik, matchers: ['service=~\".+gateway\"']}",
			findings: []string{"Warning RouteNotShifted: Ingress front"},
		},
		"another route, whose requests the proxy never sees": {
			objects: []string{reviews, traefik, mesh}, template: "routing: {gatewayAPI: {httpRoute: web}}",
			want: onWeb + "telemetry: {preset: traefik}", findings: []string{"Warning RouteNotShifted: VirtualService reviews"},
		},
		"the Service of a named route": {
			objects:  []string{reviews, admin, traefik, httpRoute("office", "admin", "")},
			template: "routing: {gatewayAPI: {httpRoute: web}}", want: onWeb + "telemetry: {preset: traefik}",
			findings: []string{"Warning RouteNotShifted: HTTPRoute office"},
		},
		"the route of a named Service": {
			objects:  []string{reviews, admin, traefik, httpRoute("office", "admin", "")},
			template: "service: reviews", want: onWeb + "telemetry: {preset: traefik}",
			findings: []string{"Warning RouteNotShifted: HTTPRoute office"},
		},
		"a delegate of the named VirtualService, by the name of its route": {
			objects:  []string{reviews, delegating("root", "leaf"), leaf},
			template: "routing: {istio: {virtualService: root, routes: [api]}}",
			want:     "service: reviews, routing: {istio: {virtualService: root, routes: [api]}}, telemetry: {preset: istio}",
		},
		"a VirtualService of another namespace that allows it, and is named": {
			objects:  []string{reviews, mesh, sharedMesh("shop")},
			template: "routing: {istio: {virtualService: edge/front, virtualServices: [reviews]}}",
			want:     "service: reviews, routing: {istio: {virtualService: edge/front, virtualServices: [reviews]}}, telemetry: {preset: istio}",
		},
		"another Deployment behind the Service": {
			objects: []string{reviews, mesh, strings.Replace(plain, "name: reviews", "name: legacy", 1)},
			want:    onMesh + "telemetry: {preset: istio}", findings: []string{"Warning ServiceShared: Deployment legacy"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup, store := find(t, test.template, append([]string{plain}, test.objects...)...)
			expectFindings(t, setup.Findings, test.findings...)
			if diff := cmp.Diff(rollout(t, test.want), setup.Spec); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			// In mid-release, with what it has found and without, Find must come to the same.
			begin(t, setup, store, 100)
			for _, template := range []v1alpha1.RolloutSpec{rollout(t, test.template), setup.Spec} {
				again, err := adopt.Find(t.Context(), store, parse(t, plain)[0], template)
				expectFindings(t, again.Findings, test.findings...)
				if diff := cmp.Diff(setup.Spec, again.Spec) + cmp.Diff(setup.Copy(version), again.Copy(version)); diff != "" || err != nil {
					t.Errorf("in mid-release: %v (-first +again):\n%s", err, diff)
				}
			}
		})
	}
}

var leaf = object("networking.istio.io/v1", "VirtualService", "leaf", "spec: {http: [{route: [{destination: {host: reviews}}]}]}")

func delegating(name, to string) string {
	return object("networking.istio.io/v1", "VirtualService", name,
		"spec: {hosts: [example.com], gateways: [edge], http: [{name: api, delegate: {name: "+to+"}}]}")
}

func sharedMesh(allowed string) string {
	return object("networking.istio.io/v1", "VirtualService",
		"front, namespace: edge, annotations: {gavel.dev/allow-namespaces: "+allowed+"}",
		"spec: {hosts: [example.com], http: [{route: [{destination: {host: reviews.shop.svc.cluster.local}}]}]}")
}

func TestFindAsksWhereItCannotChoose(t *testing.T) {
	admin := service("admin", "app: reviews", "")
	foreign := strings.NewReplacer("name: web}", "name: web, namespace: edge}", "port: 80", "port: 80, namespace: shop")
	for want, test := range map[string]struct {
		template string
		objects  []string
	}{
		"AmbiguousService: admin and reviews":      {objects: []string{reviews, admin, traefik, httpRoute("b", "admin", "")}},
		"AmbiguousService: admin and api":          {objects: []string{admin, service("api", "app: reviews", "")}},
		"AmbiguousRoute: only once it is promoted": {objects: []string{reviews, traefik, mapping("a", "service: reviews")}},
		"RouteNotShifted: Ingress front":           {objects: []string{reviews, traefik, ingress}},
		"RouteNotShifted: HTTPRoute b":             {"routing: {gatewayAPI: {httpRoute: web}}", []string{reviews, traefik, httpRoute("b", "reviews", "")}},
		"RouteNotShifted: HTTPRoute office": {
			"service: reviews, telemetry: {preset: opentelemetry}", []string{reviews, admin, traefik, httpRoute("office", "admin", "")},
		},
		"RouteNotShifted: Mapping b": {"routing: {emissary: {mapping: a}}", []string{
			reviews, mapping("a", "prefix: /a, service: reviews"), mapping("b", "prefix: /b, service: reviews"),
		}},
		"RouteUnsupported: IngressRoute r": {objects: []string{
			reviews, object("traefik.io/v1alpha1", "IngressRoute", "r", "spec: {routes: [{services: [{name: reviews}]}]}"),
		}},
		"AmbiguousRoute: web and VirtualService":       {objects: []string{reviews, traefik, mesh}},
		"RouteUnsupported: Ingress front":              {objects: []string{reviews, ingress}},
		"RouteUnsupported: web in namespace edge":      {objects: []string{reviews, foreign.Replace(traefik)}},
		"RouteUnsupported: front in namespace edge":    {objects: []string{reviews, sharedMesh("billing")}},
		"ForeignRoute: does not let namespace shop":    {"routing: {istio: {virtualService: edge/front}}", []string{reviews, sharedMesh("billing")}},
		"RouteUnsupported: virtualService: edge/front": {objects: []string{reviews, sharedMesh("shop")}},
		"RouteNotShifted: front in namespace edge":     {objects: []string{reviews, mesh, sharedMesh("shop")}},
		"RouteNotShifted: VirtualService leaf": {
			"routing: {istio: {virtualService: reviews}}", []string{reviews, mesh, delegating("root", "leaf"), leaf},
		},
		"RouteNotShifted: another rule of VirtualService web": {
			"routing: {istio: {virtualService: web, routes: [api]}}",
			[]string{reviews, object("networking.istio.io/v1", "VirtualService", "web", `spec: {hosts: [reviews], http: [
  {name: api, match: [{uri: {prefix: /api}}], route: [{destination: {host: reviews}}]}, {route: [{destination: {host: reviews}}]}]}`)},
		},
		"RouteUnsupported: Service admin":        {"service: admin", []string{reviews, admin, traefik}},
		"RouteUnsupported: Knative":              {"routing: {knative: {}}", []string{reviews}},
		"ServiceMissing: no Service ratings":     {"service: ratings", []string{reviews, service("ratings", "app: x", "")}},
		"ServiceMissing: no route can":           {"routing: {istio: {virtualService: reviews}}", []string{mesh}},
		"BaselineNotFound: no Mapping":           {"routing: {emissary: {}}", []string{reviews}},
		"InvalidWeights: Mapping a has a weight": {objects: []string{reviews, mapping("a", "service: reviews, weight: 30")}},
		"RouteMissing: HTTPRoute wbe":            {"routing: {gatewayAPI: {httpRoute: wbe}}", []string{reviews, traefik}},
		"BaselineNotFound: to Deployment reviews": {
			"routing: {gatewayAPI: {httpRoute: web}}", []string{reviews, httpRoute("web", "ratings", "")},
		},
		"AmbiguousDestination: several destinations": {objects: []string{reviews, strings.Replace(traefik,
			"port: 80}", "port: 80}, {name: reviews, port: 81}", 1)}},
		"RouteOwned: Canary reviews": {objects: []string{reviews, strings.Replace(mesh,
			"name: reviews}", "name: reviews, ownerReferences: [{kind: Canary, name: reviews, controller: true}]}", 1)}},
		"InvalidWeights: Mapping b has no weight": {
			objects: []string{reviews, mapping("a", "service: reviews"), mapping("b", "service: ratings")},
		},
	} {
		t.Run(want, func(t *testing.T) {
			setup, _ := find(t, test.template, append([]string{plain}, test.objects...)...)
			expectFindings(t, setup.Findings, "Error "+want)
		})
	}
}

func TestFindRefusesASelectorThatOnlyOneTemplateMeets(t *testing.T) {
	next := deployment("app: reviews", "version: v2", "")
	replicaSet := func(replicas string) string {
		return object("apps/v1", "ReplicaSet", "old, ownerReferences: [{uid: d1, controller: true}]",
			"spec: {replicas: "+replicas+", template: {metadata: {labels: {app: reviews, version: v1}}}}")
	}
	for _, selected := range []string{"v1", "v2"} {
		versioned := service("reviews", "app: reviews, version: "+selected, "")
		setup, _ := find(t, "", next, replicaSet("2"), versioned, traefik)
		expectFindings(t, setup.Findings, "Error SelectorOutdated: Service reviews")
		if setup.Unreached != (selected == "v2") {
			t.Errorf("Unreached is %t with a Service that selects %s", setup.Unreached, selected)
		}
		setup, _ = find(t, "", next, replicaSet("2"), versioned)
		if expectFindings(t, setup.Findings, "Error SelectorOutdated: Service reviews"); setup.Unreached {
			t.Error("pods that no route leads to may have other work")
		}

		rule := destinationRule("host: reviews, subsets: [{name: live, labels: {version: " + selected + "}}]")
		setup, _ = find(t, "", next, replicaSet("2"), reviews, rule, virtualService("reviews", "host: reviews, subset: live"))
		expectFindings(t, setup.Findings, "Error SelectorOutdated: subset live")
	}
	setup, _ := find(t, "", next, replicaSet("0"), service("reviews", "app: reviews, version: v2", ""), traefik)
	expectFindings(t, setup.Findings)
}

func TestFindSeesAPortThatOnlyOneTemplateHas(t *testing.T) {
	pod := func(ports string) string {
		return "containers: [{name: app, ports: [" + ports + ", {name: metrics, containerPort: 9000}]}]"
	}
	const old, renamed, moved = "{name: http, containerPort: 8080}", "{name: web, containerPort: 8080}", "{name: http, containerPort: 3000}"
	serving := object("apps/v1", "ReplicaSet", "old, ownerReferences: [{uid: d1, controller: true}]",
		"spec: {template: {metadata: {labels: {app: reviews}}, spec: {"+pod(old)+"}}}")
	for _, test := range []struct {
		ports, target string
		findings      []string
		unreached     bool
	}{
		{renamed, "web", []string{"Error SelectorOutdated: named port that only the new"}, true},
		{renamed, "http", []string{"Error SelectorOutdated: named port that the new template changes"}, false},
		{renamed, "8080", nil, false},
		{moved, "http", nil, false},
		{moved, "3000", []string{"Warning PortMoved: port 3000"}, false},
		{old + ", {containerPort: 3000}", "3000", nil, false},
		{old, "injected", nil, false},
	} {
		t.Run(test.ports+test.target, func(t *testing.T) {
			ports := "port: 80, targetPort: " + test.target + "}, {name: metrics, port: 9000"
			setup, _ := find(t, "", deployment("app: reviews", "", pod(test.ports)), serving, traefik,
				strings.Replace(reviews, "port: 80", ports, 1))
			if expectFindings(t, setup.Findings, test.findings...); setup.Unreached != test.unreached {
				t.Errorf("Unreached is %t", setup.Unreached)
			}
		})
	}
}

// failing answers with an error for one kind, or just for its list across namespaces.
type failing struct {
	routing.Reader
	kind     string
	err      error
	wideOnly bool
}

func (f failing) List(ctx context.Context, kind schema.GroupVersionKind, in string) ([]unstructured.Unstructured, error) {
	if kind.Kind == f.kind && (in == "" || !f.wideOnly) {
		return nil, f.err
	}
	return f.Reader.List(ctx, kind, in)
}

func TestFindWithKindsOutOfSight(t *testing.T) {
	objects := parse(t, plain, reviews, traefik)
	forbidden, broken := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), errors.New("timeout")
	look := func(f failing) (adopt.Setup, error) {
		f.Reader = routing.NewMemory(objects...)
		return adopt.Find(t.Context(), f, objects[0], v1alpha1.RolloutSpec{})
	}
	for _, kind := range []string{"Ingress", "NetworkPolicy", "DestinationRule"} {
		for err, want := range map[error][]string{
			&meta.NoKindMatchError{}: nil, routing.ErrNotCovered: nil, forbidden: {"Warning NotChecked: " + kind},
		} {
			setup, err := look(failing{kind: kind, err: err})
			if expectFindings(t, setup.Findings, want...); err != nil || setup.Spec.Routing.GatewayAPI == nil {
				t.Errorf("without %s: %+v, %v", kind, setup.Spec.Routing, err)
			}
		}
		if _, err := look(failing{kind: kind, err: broken}); !errors.Is(err, broken) {
			t.Errorf("a failure to list %s gave %v", kind, err)
		}
	}
	unrouted, _ := look(failing{kind: "HTTPRoute", err: forbidden})
	expectFindings(t, unrouted.Findings, "Warning NotChecked: HTTPRoute", "Error RouteHidden: HTTPRoute")
	setup, err := look(failing{kind: "HTTPRoute", err: forbidden, wideOnly: true})
	if expectFindings(t, setup.Findings); err != nil || setup.Spec.Routing.GatewayAPI == nil {
		t.Errorf("with rights in one namespace: %+v, %v", setup.Spec.Routing, err)
	}
}
