package inbound_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/inbound"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

var (
	pod     = labels.Set{"app": "reviews", "version": "v1"}
	objects = []string{
		fixture.Service("reviews", "app: reviews"),
		fixture.Service("blue", "app: reviews, version: v1"), fixture.Service("green", "app: reviews, version: v2"),
		fixture.Service("blue, namespace: edge", "app: reviews, version: v1"),
		fixture.Alias("alias, namespace: edge", "blue.shop.svc.cluster.local"),
		document("networking.istio.io/v1 DestinationRule reviews",
			"host: reviews, subsets: [{name: old, labels: {version: v1}}, {name: new, labels: {version: v2}}]"),
	}
)

// document takes the API version, the kind and the metadata, between spaces.
func document(head, spec string) string {
	parts := strings.SplitN(head, " ", 3)
	return "{apiVersion: " + parts[0] + ", kind: " + parts[1] + ", metadata: {name: " + parts[2] + "}, spec: {" + spec + "}}"
}

func TestWhichRoutesLeadToAPod(t *testing.T) {
	const (
		istio, http        = "networking.istio.io/v1 VirtualService r", "gateway.networking.k8s.io/v1 HTTPRoute r"
		ingress            = "networking.k8s.io/v1 Ingress r"
		mapping            = "getambassador.io/v3alpha1 Mapping r"
		route, proxy       = "traefik.io/v1alpha1 IngressRoute r", "projectcontour.io/v1 HTTPProxy r"
		traefik, openShift = "traefik.io/v1alpha1 TraefikService r", "route.openshift.io/v1 Route r"
		inEdge             = ", namespace: edge"
		toNew              = "{destination: {host: reviews, subset: new}, weight: 100}"
		toOld              = "{destination: {host: reviews, subset: old}}"
	)
	rest := func(weight string) string {
		return "\n---\n" + document(mapping+"2", "prefix: /, service: green, weight: "+weight)
	}
	for route, want := range map[string]bool{
		document(istio, "http: [{route: ["+toOld+"]}]"):                                                                            true,
		document(istio, "http: [{route: ["+toOld+", "+toNew+"]}]"):                                                                 false,
		document(istio, "http: [{route: ["+toNew+"], mirror: {host: blue}}]"):                                                      true,
		document(istio, "http: [{route: ["+toNew+"], mirrors: ["+toOld+"]}]"):                                                      true,
		document(istio, "tcp: [{route: [{destination: {host: reviews}}]}]"):                                                        true,
		document(istio+inEdge, "tls: [{route: [{destination: {host: blue.shop.svc.cluster.local}}]}]"):                             true,
		document(istio+inEdge, "http: [{route: [{destination: {host: blue}}]}]"):                                                   false,
		document(http, "rules: [{backendRefs: [{name: blue}]}]"):                                                                   true,
		document(http, "rules: [{backendRefs: [{name: blue, weight: 0}, {name: green}]}]"):                                         false,
		document(http, "rules: [{filters: [{requestMirror: {backendRef: {name: blue}}}]}]"):                                        true,
		document(http+inEdge, "rules: [{backendRefs: [{name: blue, namespace: shop}]}]"):                                           true,
		document("gateway.networking.k8s.io/v1alpha2 TCPRoute r", "rules: [{backendRefs: [{name: blue}]}]"):                        true,
		document(ingress+", annotations: {nginx.ingress.kubernetes.io/canary: 'true'}", "defaultBackend: {service: {name: blue}}"): false,
		document("inference.networking.k8s.io/v1 InferencePool pool", "selector: {matchLabels: {version: v1}}") + "\n---\n" +
			document("gateway.networking.k8s.io/v1 HTTPRoute r", "rules: [{backendRefs: [{kind: InferencePool, name: pool}]}]"): true,
		document(ingress, "defaultBackend: {service: {name: green}}"):                               false,
		document(ingress+inEdge, "rules: [{http: {paths: [{backend: {service: {name: alias}}}]}}]"): true,
		document(mapping+inEdge, "service: 'http://blue.shop:80'"):                                  true,
		document(mapping, "prefix: /, service: blue") + rest("90"):                                  true,
		document(mapping, "prefix: /, service: blue") + rest("100"):                                 false,
		document(mapping, "prefix: /old, service: blue") + rest("100"):                              true,

		document(route+inEdge, "routes: [{services: [{name: blue, namespace: shop}]}]"):           true,
		document(route, "routes: [{services: [{name: blue, kind: TraefikService}]}]"):             false,
		document(route, "routes: [{services: [{name: blue, weight: 0}, {name: green}]}]"):         false,
		document("traefik.io/v1alpha1 IngressRouteTCP r", "routes: [{services: [{name: blue}]}]"): true,
		document(traefik, "weighted: {services: [{name: blue, weight: 1}]}"):                      true,
		document(traefik, "mirroring: {name: green, mirrors: [{name: blue}]}"):                    true,
		document(openShift, "to: {kind: Service, name: blue, weight: 100}"):                       true,
		document(openShift, "to: {name: green}, alternateBackends: [{name: blue}]"):               true,
		document(openShift, "to: {name: blue, weight: 0}, alternateBackends: [{name: green}]"):    false,
		document(proxy, "routes: [{services: [{name: blue}, {name: green}]}]"):                    true,
		document(proxy, "routes: [{services: [{name: blue}, {name: green, weight: 1}]}]"):         false,
		document(proxy, "tcpproxy: {services: [{name: blue}]}"):                                   true,
	} {
		leads, err := inbound.To(t.Context(), fixture.Store(t, append(objects, route)...), fixture.Namespace, pod)
		if err != nil || (len(leads) > 0) != want {
			t.Errorf("got %v, %v; want a lead to be %v for\n%s", leads, err, want, route)
		}
	}
}

type withoutIngresses struct{ routing.Reader }

func (r withoutIngresses) List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error) {
	if kind.Kind == "Ingress" {
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: "ingresses"}, "", errors.New("no right"))
	}
	return r.Reader.List(ctx, kind, namespace)
}

func TestRoutesThatMayNotBeReadAreAnError(t *testing.T) {
	_, err := inbound.To(t.Context(), withoutIngresses{fixture.Store(t, objects...)}, fixture.Namespace, pod)
	if !apierrors.IsForbidden(err) {
		t.Errorf("got %v, want the refusal", err)
	}
}
