package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

// Traefik is the real data plane here: it reads the HTTPRoute, writes its status, and emits the metrics.
func TestTraefik(t *testing.T) {
	t.Parallel()
	flawless := mesh.Behavior{Latency: healthy.Latency}
	t.Run("good", func(t *testing.T) {
		w := shared.newWorld(t)
		load := w.traefikService(flawless, flawless)
		e := w.start(gatewayExperiment()).endsAs(v1alpha1.Promoted)
		w.awaitOnly(load, "v2")
		load.Stop()
		for answer, n := range load.Answers() {
			if answer.Code != http.StatusOK {
				t.Errorf("%d requests got %+v", n, answer)
			}
		}
		if got := weights(e); !slices.Equal(got, []float64{10, 30, 70, 100}) {
			t.Errorf("the weights were %v", got)
		}
	})
	t.Run("bad", func(t *testing.T) {
		w := shared.newWorld(t)
		load := w.traefikService(flawless, failing)
		r := w.start(gatewayExperiment())
		if got := failedMetrics(r.endsAs(v1alpha1.RolledBack)); !slices.Equal(got, []string{"errors"}) {
			t.Errorf("the metrics %v failed", got)
		}
		w.awaitOnly(load, "v1")
		r.checkReplay()
	})
}

func gatewayExperiment() *v1alpha1.Experiment {
	e := experiment(errorRate, median)
	e.Spec.Routing.Istio, e.Spec.Routing.GatewayAPI = nil, &v1alpha1.GatewayAPIRouting{HTTPRoute: app}
	e.Spec.Telemetry.Preset = "traefik"
	return e
}

// gatewayObjects takes the namespace, which also names the class, and the listener's port.
const gatewayObjects = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: %[1]s, labels: {test: %[1]s}}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: %[1]s
  listeners: [{name: web, protocol: HTTP, port: %[2]d}]
`

const splitRoute = `
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: model}
spec:
  parentRefs: [{name: edge}]
  rules:
    - backendRefs: [{name: model-v1, port: 80, weight: 100}, {name: model-v2, port: 80, weight: 0}]
`

const backendService = `
apiVersion: v1
kind: Service
metadata: {name: %s}
spec:
  clusterIP: None
  ports: [{name: http, port: 80}]
`

// backendPod takes the Service, the pod and its port. The API server refuses a loopback address of the type IPv4.
const backendPod = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[2]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: FQDN
endpoints: [{addresses: [127.0.0.1], conditions: {ready: true}}]
ports: [{name: http, port: %[3]s}]
`

// backends deploys two versions, each behind a Service of its own.
func (w *world) backends(baseline, canary mesh.Behavior) {
	w.t.Helper()
	for version, behavior := range map[string]mesh.Behavior{"v1": baseline, "v2": canary} {
		d := w.deploy(mesh.Workload{App: app, Version: version, Behavior: behavior, NoSidecar: true})
		w.apply(fmt.Sprintf(backendService, d.Name()))
		for _, pod := range d.Endpoints() {
			_, port, _ := strings.Cut(pod.Address(), ":")
			w.apply(fmt.Sprintf(backendPod, d.Name(), pod.Name, port))
		}
	}
}

// traefikService puts two versions behind Traefik, and returns the load on it.
func (w *world) traefikService(baseline, canary mesh.Behavior) *mesh.Generator {
	w.t.Helper()
	w.backends(baseline, canary)
	w.apply(splitRoute)
	return w.traefik("")
}

// traefik starts one that sees only this world, as its Gateway edge, and returns a load on it for a host.
func (w *world) traefik(host string) *mesh.Generator {
	w.t.Helper()
	return w.loadOn(w.startTraefik(host), host, w.rate)
}

// startTraefik returns its URL, once it serves a host.
func (w *world) startTraefik(host string, flags ...string) string {
	w.t.Helper()
	path, err := kubetest.Program("traefik")
	noError(w.t, err)
	web, metrics := freeAddress(w.t), freeAddress(w.t)
	w.apply(fmt.Sprintf(gatewayObjects, w.namespace, web.Port))
	traefik := startProcess(w.t, w.command(path, append(flags,
		"--global.checknewversion=false", "--global.sendanonymoususage=false",
		"--entrypoints.web.address="+web.String(), "--entrypoints.metrics.address="+metrics.String(),
		"--metrics.prometheus=true", "--metrics.prometheus.entrypoint=metrics",
		"--metrics.prometheus.buckets=0.005,0.01,0.025,0.05,0.1,0.25,0.5,1,2.5",
		"--providers.kubernetesgateway=true", "--providers.providersthrottleduration=10ms",
		"--providers.kubernetesgateway.namespaces="+w.namespace, "--providers.kubernetesgateway.labelselector=test="+w.namespace)...))

	entry := "http://" + web.String()
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, entry, nil)
	noError(w.t, err)
	request.Host = host
	probe := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	eventually(w.t, func() error {
		if traefik.exited() {
			w.t.Fatal("Traefik has ended")
		}
		response, err := probe.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the gateway answers %s", response.Status)
		}
		return nil
	})
	scrapes := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: metrics.String()})
	scrapes.ErrorLog = log.New(io.Discard, "", 0) // A scrape that times out is no fault of the product's.
	w.expose(scrapes)
	w.t.Cleanup(func() { w.expose(w.mesh.Metrics()) })
	return entry
}

// loadOn starts a load on one of Traefik's hosts, and waits until Prometheus has some of Traefik's series.
func (w *world) loadOn(entry, host string, rate float64) *mesh.Generator {
	w.t.Helper()
	load := w.load(mesh.Load{URL: entry, Rate: rate, Header: http.Header{"Host": {host}}})
	w.t.Cleanup(load.Stop) // Before Traefik gives up its port.
	w.awaitSeries(`count_over_time(traefik_service_requests_total{service=~"(httproute-)?%s-.*"}[1m]) >= 3`)
	return load
}
