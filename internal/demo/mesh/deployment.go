package mesh

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Workload describes the pods of one version. They have the labels app and version.
type Workload struct {
	App, Version string
	// Labels are further ones.
	Labels map[string]string
	// Services are those that select the pods. The default is App, and App-Version.
	Services []string
	Pods     int
	// NoSidecar leaves out the destination's proxy, and so its reports.
	NoSidecar bool
	Behavior  Behavior
	// Served, if set, is told of each answer to a request for a prediction, for a model server's own request metrics.
	Served func(pod string, code int, took time.Duration)
	// Labelled, if set, is told of each label that a pod gets.
	Labelled func(pod string, label Label)
}

// Deployment is a running workload.
type Deployment struct {
	Workload
	mesh     *Mesh
	identity identity
	// services are those that send the pods requests now.
	services atomic.Pointer[[]string]
	pods     []*Pod
	random   *rand.Rand
	behavior atomic.Pointer[Behavior]
	requests atomic.Int64
}

// Pod is one model server.
type Pod struct {
	Name       string
	deployment *Deployment
	address    string
	random     *rand.Rand
}

// Deploy starts a workload's servers.
func (m *Mesh) Deploy(w Workload) (*Deployment, error) {
	name := w.App + "-" + w.Version
	labels := map[string]string{"app": w.App, "version": w.Version}
	maps.Insert(labels, maps.All(w.Labels))
	if w.Services == nil {
		w.Services = []string{w.App, name}
	}
	pods := make([]string, w.Pods)
	for i := range pods {
		pods[i] = fmt.Sprintf("%s-%d", name, i)
	}
	return m.start(w, identity{name, labels}, pods...)
}

// Join starts a server for one pod of a cluster, which has these labels alone and belongs to the named Deployment.
// It takes from the workload what does not name or count pods.
func (m *Mesh) Join(w Workload, deployment, pod string, labels map[string]string) (*Deployment, error) {
	return m.start(w, identity{deployment, labels}, pod)
}

func (m *Mesh) start(w Workload, id identity, pods ...string) (*Deployment, error) {
	d := &Deployment{Workload: w, mesh: m, identity: id, random: m.NewRandom()}
	d.SetServices(w.Services)
	d.Set(w.Behavior)
	for _, name := range pods {
		pod := &Pod{Name: name, deployment: d, random: m.NewRandom()}
		var err error
		if pod.address, err = m.Serve(http.HandlerFunc(pod.serve)); err != nil {
			return nil, err
		}
		d.pods = append(d.pods, pod)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deployments = append(m.deployments, d)
	return d, nil
}

// Name is the workload's name, as Istio reports it.
func (d *Deployment) Name() string { return d.identity.workload }

// SetServices changes which Services send the pods requests.
func (d *Deployment) SetServices(names []string) { d.services.Store(&names) }

// Set changes how the pods answer from now on.
func (d *Deployment) Set(b Behavior) { d.behavior.Store(&b) }

// Requests is the number that have reached the pods, mirrored ones included.
func (d *Deployment) Requests() int64 { return d.requests.Load() }

// Endpoints returns the pods.
func (d *Deployment) Endpoints() []*Pod { return d.pods }

// Any returns one of the pods.
func (d *Deployment) Any() *Pod { return d.pods[d.random.IntN(len(d.pods))] }

// Address is the host and port at which callers try to reach the pod.
func (p *Pod) Address() string {
	if p.deployment.behavior.Load().Refusing {
		return p.deployment.mesh.refusing
	}
	return p.address
}

// endpoints returns the pods behind a Service that the selector matches.
func (m *Mesh) endpoints(service string, selector labels.ValidatedSetSelector) []*Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pods []*Pod
	for _, d := range m.deployments {
		if slices.Contains(*d.services.Load(), service) && selector.Matches(labels.Set(d.identity.labels)) {
			pods = append(pods, d.pods...)
		}
	}
	return pods
}

// serve is the pod's sidecar, in front of its model.
func (p *Pod) serve(w http.ResponseWriter, r *http.Request) {
	start, d := time.Now(), p.deployment
	d.requests.Add(1)
	code := p.predict(w, r)
	if d.Served != nil && r.URL.Path != feedbackPath {
		d.Served(p.Name, code, time.Since(start))
	}
	if d.NoSidecar {
		return
	}
	// A sidecar names the Service that the request's Host addresses, or else one that selects its pod.
	service, _, _ := strings.Cut(r.Host, ".")
	if services := *d.services.Load(); len(services) > 0 && !slices.Contains(services, service) {
		service = services[0]
	}
	d.mesh.istio.record(report{
		reporter: "destination", pod: p.Name, caller: r.Header.Get(callerHeader), service: service,
		chosen: d, answered: true, code: strconv.Itoa(code), flags: flagsFor(code), took: time.Since(start),
	})
}
