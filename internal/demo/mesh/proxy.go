package mesh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	istio "istio.io/api/networking/v1alpha3"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/gavel-judge/gavel/routing"
)

const (
	meshGateway = "mesh"
	// refresh is how long a change to a route may take to reach a proxy.
	refresh = 200 * time.Millisecond
	maxBody = 1 << 20
)

// Caller describes a proxy through which requests enter.
type Caller struct {
	// Service is the one that the requests address.
	Service string
	// Gateway makes the proxy an ingress gateway of this name. The default is a caller's sidecar.
	Gateway string
	// LocalGateway names a Service that hands each request on to the Service in its Host, as Knative's does.
	LocalGateway string
	// Objects holds the VirtualService and the DestinationRules.
	Objects routing.Reader
}

type proxy struct {
	Caller
	mesh     *Mesh
	workload string
	random   *rand.Rand
	table    atomic.Pointer[table]
}

// StartProxy starts a proxy that follows the routing objects until the context ends, and returns its URL.
func (m *Mesh) StartProxy(ctx context.Context, c Caller) (string, error) {
	p := &proxy{Caller: c, mesh: m, workload: "caller", random: m.NewRandom()}
	if c.Gateway != "" {
		p.workload = "istio-ingressgateway"
	}
	if err := p.update(ctx); err != nil {
		return "", err
	}
	address, err := m.Serve(p)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	m.onClose(cancel)
	go wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		_ = p.update(ctx) // Envoy too keeps its last routes while it can get no new ones.
	}, refresh)
	return "http://" + address, nil
}

func (p *proxy) update(ctx context.Context) error {
	t, err := readTable(ctx, p.Objects, p.mesh.namespace, p.Service, cmp.Or(p.Gateway, meshGateway))
	if err == nil {
		p.table.Store(t)
	}
	return err
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Header.Set(callerHeader, p.workload)
	r.Host = p.Service
	seen := report{reporter: "source", pod: p.workload + "-0", caller: p.workload, service: p.Service}
	code := p.dispatch(w, r, body, &seen)
	if code != 0 && seen.flags != flagNone {
		http.Error(w, http.StatusText(code), code)
	}
	seen.code, seen.took = strconv.Itoa(code), time.Since(start)
	p.mesh.istio.record(seen)
}

// dispatch routes a request, notes what became of it, and returns its status.
func (p *proxy) dispatch(w http.ResponseWriter, r *http.Request, body []byte, seen *report) int {
	t := p.table.Load()
	route := t.route(r)
	picked := -1
	if route != nil {
		picked = Pick(p.random, weights(route))
	}
	if picked < 0 {
		seen.flags = flagNoRoute
		return http.StatusNotFound
	}
	rewrite(route, r)
	p.mirror(t, route, r, body)

	target := route.Route[picked]
	setHeaders(r, route.Headers)
	setHeaders(r, target.Headers)
	for name, value := range target.GetHeaders().GetResponse().GetAdd() {
		w.Header().Add(name, value)
	}
	seen.service = serviceOf(target.Destination.GetHost())
	destination := target.Destination
	if seen.service == p.LocalGateway {
		destination = &istio.Destination{Host: r.Host}
	}
	var pod *Pod
	if pod, seen.flags = p.choose(t, destination); pod == nil {
		return http.StatusServiceUnavailable
	}
	seen.chosen = pod.deployment
	r.Body = io.NopCloser(bytes.NewReader(body))
	code, err := pod.Forward(w, r)
	var failure *net.OpError
	switch {
	case err == nil:
		seen.answered = true
		return code
	case r.Context().Err() != nil:
		seen.flags = flagCallerLeft
		return 0
	case errors.As(err, &failure) && failure.Op == "dial":
		seen.flags = flagConnectFailure
	default:
		seen.flags = flagUpstreamClosed
	}
	return http.StatusServiceUnavailable
}

// choose returns one of a destination's pods, or the flag that says why there is none.
func (p *proxy) choose(t *table, d *istio.Destination) (*Pod, string) {
	labels, defined := t.labels(d)
	if !defined {
		return nil, flagNoCluster
	}
	pods := p.mesh.endpoints(serviceOf(d.GetHost()), labels)
	if len(pods) == 0 {
		return nil, flagNoHealthyHost
	}
	return pods[p.random.IntN(len(pods))], flagNone
}

// mirror sends copies and drops their answers. Only the destination reports them.
func (p *proxy) mirror(t *table, route *istio.HTTPRoute, r *http.Request, body []byte) {
	for _, m := range mirrors(route) {
		if m.Percentage != nil && 100*p.random.Float64() >= m.Percentage.Value {
			continue
		}
		if pod, _ := p.choose(t, m.Destination); pod != nil {
			copied := r.Clone(context.WithoutCancel(r.Context()))
			copied.Body = io.NopCloser(bytes.NewReader(body))
			go func() { _, _ = pod.Forward(dropped{}, copied) }()
		}
	}
}

func setHeaders(r *http.Request, headers *istio.Headers) {
	for name, value := range headers.GetRequest().GetSet() {
		if strings.EqualFold(name, "host") {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
}

// Forward sends a request to the pod, copies the answer to w and returns its status.
// After an error, nothing has been written.
func (p *Pod) Forward(w http.ResponseWriter, r *http.Request) (int, error) {
	out, target := r.WithContext(r.Context()), *r.URL
	target.Scheme, target.Host = "http", p.Address()
	out.URL, out.RequestURI = &target, ""
	if out.ContentLength == 0 {
		out.Body = nil
	}
	response, err := p.deployment.mesh.upstream.RoundTrip(out)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	for name, values := range response.Header {
		w.Header()[name] = append(values, w.Header()[name]...)
	}
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(answer) // A caller that has left needs no answer.
	return response.StatusCode, nil
}

// dropped takes the answer to a mirrored request.
type dropped struct{}

func (dropped) Header() http.Header         { return http.Header{} }
func (dropped) Write(p []byte) (int, error) { return len(p), nil }
func (dropped) WriteHeader(int)             {}
