package adopt_test

import (
	"fmt"
	"strings"
	"testing"
)

// nginxIngress leads to reviews and to another Service.
func nginxIngress(name, class, annotations string) string {
	return object("networking.k8s.io/v1", "Ingress",
		name+", annotations: {"+strings.ReplaceAll(annotations, "@", "nginx.ingress.kubernetes.io/")+"}", fmt.Sprintf(
			"spec: {ingressClassName: %s, tls: [{secretName: keys}], rules: [{host: %s.test, http: {paths: [%s, %s]}}]}",
			class, strings.TrimSuffix(name, "-canary"), ingressPath("/reviews", "reviews"), ingressPath("/", "cart")))
}

func ingressPath(path, service string) string {
	return fmt.Sprintf("{path: %s, pathType: Prefix, backend: {service: {name: %s, port: {name: http}}}}", path, service)
}

func TestACopyHasACanaryIngressForEachClass(t *testing.T) {
	setup, _ := find(t, "", plain, reviews,
		nginxIngress("shop", "nginx", "@load-balance: ewma, @rewrite-target: /, cert-manager.io/issuer: x"),
		nginxIngress("www", "nginx", ""), nginxIngress("staff", "nginx-internal", ""), nginxIngress("cloud", "alb", ""))
	expectFindings(t, setup.Findings, "Warning RouteNotShifted: Ingress cloud")
	if s := setup.Spec; s.Routing.IngressNginx == nil || s.Telemetry.Preset != "ingress-nginx" {
		t.Errorf("found %+v", s)
	}
	objects := setup.Copy(version)
	if len(objects) != 4 {
		t.Fatalf("the copy has %d objects", len(objects))
	}
	rule := func(host string) string {
		return fmt.Sprintf("{host: %s.test, http: {paths: [%s]}}", host, ingressPath("/reviews", copyName))
	}
	expectAt(t, objects[2], "spec", "{ingressClassName: nginx, rules: ["+rule("shop")+", "+rule("www")+"]}")
	expectAt(t, objects[2], "metadata.annotations", strings.ReplaceAll(
		"{@canary: 'true', @canary-weight: '0', @load-balance: ewma}", "@", "nginx.ingress.kubernetes.io/"))
	expectAt(t, objects[3], "spec", "{ingressClassName: nginx-internal, rules: ["+rule("staff")+"]}")
}

func TestIngressesAtAdoption(t *testing.T) {
	main, public := nginxIngress("shop", "nginx", ""), nginxIngress("shop", "public", "")
	flaggers := strings.Replace(nginxIngress("shop-canary", "nginx", "@canary: 'true'"), "name: reviews", "name: old", 1)
	for _, c := range []struct {
		template      string
		routes, finds []string
	}{
		{"", []string{nginxIngress("shop", "nginx", "@affinity: cookie")}, []string{"Error SplitIgnored: affinity"}},
		{"", []string{main, flaggers}, []string{"Error RouteShadowed: Ingress shop-canary"}},
		{"", []string{public}, []string{"Error RouteUnsupported: Ingress shop"}},
		{"routing: {ingressNginx: {}}", []string{public}, []string{"Error SplitIgnored: classes"}},
		{"routing: {ingressNginx: {classes: [public]}}", []string{public}, nil},
		{"", []string{main, mapping("web", "prefix: /, service: reviews")}, []string{"Warning RouteNotShifted: Ingress shop"}},
	} {
		setup, _ := find(t, c.template, append([]string{plain, reviews}, c.routes...)...)
		expectFindings(t, setup.Findings, c.finds...)
	}
}

func TestARouteOfConnectionsIsAdopted(t *testing.T) {
	route := strings.Replace(httpRoute("db", "reviews", "istio.io/gateway-controller"), "HTTPRoute", "TCPRoute", 1)
	setup, _ := find(t, "", plain, reviews, route)
	expectFindings(t, setup.Findings)
	if s := setup.Spec; s.Routing.GatewayAPI.TCPRoute != "db" || s.Telemetry.Preset != "istio-tcp" {
		t.Errorf("found %+v", s)
	}
}
