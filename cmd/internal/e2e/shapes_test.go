package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/testserver/clustertest"
)

// hostRoute takes its name, which is also its host. It has no canary yet.
const hostRoute = `
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: %[1]s}
spec:
  parentRefs: [{name: edge}]
  hostnames: [%[1]s]
  rules: [{backendRefs: [{name: model-v1, port: 80}]}]
`

// nginxIngress takes the namespace, since a class belongs to the cluster.
const nginxIngress = `---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx-%[1]s}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec:
  ingressClassName: nginx-%[1]s
  rules:
    - host: reviews
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: reviews, port: {name: http}}}}]}
`

// TestShapesOnTraefik has one Traefik follow two HTTPRoutes, and then the annotations of ingress-nginx.
func TestShapesOnTraefik(t *testing.T) {
	const pods = 2
	tm := newTeam(t)
	tm.runPods(clustertest.Network{NoSidecar: true})
	tm.backends(mesh.Behavior{}, mesh.Behavior{})
	tm.apply(fmt.Sprintf(hostRoute, "shop") + "---" + fmt.Sprintf(hostRoute, "partners"))
	tm.apply(fmt.Sprintf(plainDeployment, "", "", pods) + fmt.Sprintf(nginxIngress, tm.namespace))
	entry := tm.startTraefik(reviews,
		"--providers.kubernetesingressnginx=true", "--providers.kubernetesingressnginx.watchnamespace="+tm.namespace)

	// A rollout starts only when the baseline has series.
	trickle := tm.loadOn(entry, "shop", 10)
	c := caller{tm.world, entry}
	c.seesAMatch()
	c.seesOneInAThousand()
	c.staysWithItsVersion()
	trickle.Stop()

	tm.setsImages(pods, tm.loadOn(entry, reviews, tm.rate), false)
	if run := tm.experiment(2).Spec; run.Routing.IngressNginx == nil || run.Telemetry.Preset != "ingress-nginx" {
		t.Errorf("the release had the routing %+v and the preset %s", run.Routing, run.Telemetry.Preset)
	}
}

// caller sends requests of its own through Traefik.
type caller struct {
	*world
	entry string
}

var bothHosts = []string{"shop", "partners"}

// during checks a rollout of both routes while it stands at a step. It then deletes it, which rolls back.
func (c caller) during(name string, step v1alpha1.Step, check func()) {
	e := gatewayExperiment()
	e.Name, e.Spec.Metrics = name, []v1alpha1.Metric{errorRate}
	e.Spec.Routing.GatewayAPI = &v1alpha1.GatewayAPIRouting{HTTPRoutes: []v1alpha1.Name{"shop", "partners"}}
	step.MinDuration = "10m"
	e.Spec.Steps = []v1alpha1.Step{step, {Weight: 90}, {Weight: 100}}
	c.start(e).await("the first step", func(s v1alpha1.ExperimentStatus) bool { return s.Step == 1 })
	check()
	noError(c.t, c.client.Delete(c.t.Context(), e))
}

// send returns the version that answers a request such as "GET shop/beta", and the cookie that it sets.
func (c caller) send(request, cookie string) (version, set string) {
	method, rest, _ := strings.Cut(request, " ")
	host, path, _ := strings.Cut(rest, "/")
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.entry+"/"+path, nil)
	noError(c.t, err)
	r.Host = host
	r.Header.Set("Cookie", cookie)
	response, err := http.DefaultClient.Do(r)
	noError(c.t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
	set, _, _ = strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return response.Header.Get(mesh.VersionHeader), set
}

// expect waits until a run of requests has just these answers. Traefik takes its backends in turn, not by chance.
func (c caller) expect(request, cookie string, v1, v2 int) {
	c.t.Helper()
	eventually(c.t, func() error {
		got := map[string]int{"v1": 0, "v2": 0}
		for range v1 + v2 {
			version, _ := c.send(request, cookie)
			got[version]++
		}
		if !maps.Equal(got, map[string]int{"v1": v1, "v2": v2}) {
			return fmt.Errorf("%s with the cookie %q is answered by %v, want %d and %d", request, cookie, got, v1, v2)
		}
		return nil
	})
}

func (c caller) seesAMatch() {
	match := []v1alpha1.Match{{PathPrefix: "/beta"}, {Method: "POST", Query: map[string]string{"try": "1"}}}
	c.during("match", v1alpha1.Step{Match: match}, func() {
		for _, host := range bothHosts {
			c.expect("GET "+host+"/beta/cart", "", 0, 5)
			c.expect("POST "+host+"/cart?try=1", "", 0, 5)
			c.expect("GET "+host+"/betamax", "", 5, 0)
			c.expect("GET "+host+"/cart?try=1", "", 5, 0)
		}
	})
	for _, host := range bothHosts {
		c.expect("GET "+host+"/beta/cart", "", 5, 0)
	}
}

func (c caller) seesOneInAThousand() {
	c.during("fraction", v1alpha1.Step{Weight: 0.1}, func() { c.expect("GET partners/", "", 999, 1) })
}

func (c caller) staysWithItsVersion() {
	cookies := map[string]string{}
	c.during("affinity", v1alpha1.Step{Weight: 50, Affinity: v1alpha1.Affinity{Cookie: "side"}}, func() {
		c.expect("GET partners/", "", 5, 5)
		eventually(c.t, func() error {
			if version, cookie := c.send("GET partners/", ""); cookie != "" {
				cookies[version] = cookie
			}
			if len(cookies) < 2 {
				return fmt.Errorf("the cookies are %v", cookies)
			}
			return nil
		})
		for _, host := range bothHosts {
			c.expect("GET "+host+"/", cookies["v1"], 10, 0)
			c.expect("GET "+host+"/", cookies["v2"], 0, 10)
		}
	})
	for _, host := range bothHosts {
		c.expect("GET "+host+"/", cookies["v2"], 10, 0)
	}
}
