package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

// team is a namespace of a real API server in which the test writes the statuses, as no controller runs.
type team struct {
	*testing.T
	server    *kubetest.Server
	namespace string
	// controller, if set, runs beside a command.
	controller func(context.Context)
}

func (m team) gavel(args ...string) printed {
	m.Helper()
	ctx, cancel := context.WithCancel(m.Context())
	var beside sync.WaitGroup
	defer beside.Wait()
	defer cancel()
	if m.controller != nil {
		beside.Go(func() { m.controller(ctx) })
	}
	return ask(m.T, "", append(args, "--kubeconfig", m.server.Kubeconfig, "-n", m.namespace)...)
}

func (m team) apply(format string, args ...any) {
	m.Helper()
	m.server.Apply(m.T, m.namespace, fmt.Sprintf(format, args...))
}

// deploy gives a Deployment an image, and returns its template's version.
func (m team) deploy(name, labels, image string) string {
	m.Helper()
	m.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, labels: {app: web}}, spec: {
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {%s}},
    spec: {containers: [{name: web, image: %q}, {name: proxy, image: "proxy:v9"}]}}}}`, name, labels, image)
	d := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "Deployment"}}
	if err := m.server.Client.Get(m.Context(), client.ObjectKey{Namespace: m.namespace, Name: name}, d); err != nil {
		m.Fatal(err)
	}
	return workload.VersionOf(d)
}

func (m team) auto(spec, status string, args ...any) {
	m.Helper()
	m.apply(`{apiVersion: gavel.dev/v1alpha1, kind: AutoPromotion, metadata: {name: web}, spec: `+spec+`,
  status: {observedGeneration: 1, `+status+`}}`, args...)
}

func (m team) workload(status string, args ...any) {
	m.Helper()
	m.auto("{workload: {deployment: web}}", status, args...)
}

func (m team) experiment(name, canary, status string) {
	m.Helper()
	m.apply(`{apiVersion: gavel.dev/v1alpha1, kind: Experiment,
  metadata: {name: %s, labels: {gavel.dev/autopromotion: web}},
  spec: {service: web, routing: {istio: {virtualService: web}}, baseline: {version: old}, canary: {version: %q}},
  status: {observedGeneration: 1, %s}}`, name, canary, status)
}

// whenAnnotated gives an annotation's value to a function once it is there, as a controller would find it.
func (m team) whenAnnotated(object client.Object, name, key string, then func(value string)) team {
	m.controller = func(ctx context.Context) {
		if wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			err := m.server.Client.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: name}, object)
			return object.GetAnnotations()[key] != "", err
		}) == nil {
			then(object.GetAnnotations()[key])
		}
	}
	return m
}

func (m team) whenCommanded(
	object client.Object, name string, verb v1alpha1.Verb, then func(answer string, c v1alpha1.Command),
) team {
	return m.whenAnnotated(object, name, verb.Annotation(), func(value string) {
		var c v1alpha1.Command
		if err := json.Unmarshal([]byte(value), &c); err != nil {
			m.Error(err)
		}
		then(fmt.Sprintf("commands: [{verb: %s, id: %s, accepted: true, message: Taken.}]", verb, c.ID), c)
	})
}

// look returns a function that takes one look at a release, so that a test needs no real time.
func (m team) look(wanted string) func(after time.Duration, want steering.Outcome, message string) {
	c, err := client.NewWithWatch(m.server.Config, client.Options{Scheme: m.server.Client.Scheme()})
	if err != nil {
		m.Fatal(err)
	}
	auto, err := steering.Get[*v1alpha1.AutoPromotion](m.Context(), c,
		client.ObjectKey{Namespace: m.namespace, Name: "web"})
	if err != nil {
		m.Fatal(err)
	}
	release, now := steering.Release{Auto: &steering.AutoFollower{Client: c, Latest: auto}, Wanted: wanted}, time.Now()
	return func(after time.Duration, want steering.Outcome, message string) {
		m.Helper()
		now = now.Add(after)
		if got, err := release.Look(m.Context(), now); err != nil || got.Outcome != want ||
			!strings.Contains(got.Message, message) {
			m.Errorf("got %+v and %v, want %q with %q", got, err, want, message)
		}
	}
}

const isStalled = `conditions: [{type: Stalled, status: "True", reason: R, message: m,
  lastTransitionTime: "2026-01-01T00:00:00Z"}]`

func TestAutoPromotionsOnTheAPIServer(t *testing.T) {
	server := kubetest.StartFor(t, kubetest.Options{ModelServers: true})
	for name, test := range map[string]func(team){
		"wait takes no earlier outcome":   waitTakesNoEarlierOutcome,
		"wait for a named version":        waitForANamedVersion,
		"wait misses a controller":        waitMissesAController,
		"wait retells no promotion":       waitRetellsNoPromotion,
		"wait ends on a stall":            waitEndsOnAStall,
		"wait for candidates":             waitForCandidates,
		"wait for revisions":              waitForRevisions,
		"steering finds who can take it":  steeringFindsWhoCanTakeIt,
		"rollback follows the pods' way":  rollbackFollowsThePods,
		"a name of both kinds is unclear": aNameOfBothKinds,
	} {
		t.Run(name, func(t *testing.T) { test(team{T: t, server: server, namespace: server.Namespace(t)}) })
	}
}

func waitTakesNoEarlierOutcome(m team) {
	v1 := m.deploy("web", "app: web", "shop/web:v1")
	m.workload("workload: {version: %q, state: Serving}", v1)
	m.gavel("wait", "web").expectText(m.T, 0, v1+" serves, and was not judged.")

	v2 := m.deploy("web", "app: web", "shop/web:v2")
	m.gavel("wait", "web", "--timeout", "300ms").expectText(m.T, 3, "no outcome after 300ms")
	look := m.look("")
	look(0, "", "")
	look(time.Minute, "", "No controller has taken up "+v2)
	m.experiment("web-1", v2, "phase: RolledBack, message: Too many errors.")
	m.workload("reason: Rejected, message: It is held., workload: {version: %q, state: Rejected, experiment: web-1}, "+isStalled, v2)
	look(0, steering.Rejected, "It is held.")
	rejected := m.gavel("wait", "autopromotion/web")
	rejected.expectText(m.T, 1, v2+" is Rejected: It is held.")
	rejected.expectText(m.T, 1, "Too many errors.")

	v3 := m.deploy("web", "app: web", "shop/web:v3")
	look = m.look("")
	look(0, "", "")
	look(time.Hour, "", "") // the stall is that of the earlier template
	m.workload("reason: Forbidden, message: No rights., workload: {version: %q, state: Rejected}, "+isStalled, v2)
	look(time.Hour, "", "")
	look(2*time.Hour, steering.Stalled, "No rights.")
	m.workload("workload: {version: %q, state: Serving, judged: true}", v3)
	var got autoStatus
	if out := m.gavel("wait", "web", "-o", "json"); json.Unmarshal([]byte(out.stdout), &got) != nil ||
		out.status != 0 ||
		*got.Release != (steering.Standing{Version: v3, Outcome: steering.Serving, Judged: true}) {
		m.Errorf("got %+v", out)
	}
	m.deploy("web", "app: web", "shop/web:v4")
	look(0, steering.Superseded, "(shop/web:v4, proxy:v9)")
}

func waitForANamedVersion(m team) {
	v1 := m.deploy("web", "app: web", "registry.example:5000/shop/web:v1")
	m.workload("workload: {version: %q, state: Serving}", v1)
	for _, word := range []string{v1, "v1", "web:v1", "registry.example:5000/shop/web:v1", "proxy:v9"} {
		m.look(word)(0, steering.Serving, "")
	}
	for _, word := range []string{"v9", "web", "1", "eb:v1", "5000"} {
		m.look(word)(0, "", "Waiting for "+word+"; the Deployment has "+v1)
	}
	look := m.look("v2")
	look(0, "", "Waiting for v2")
	v2 := m.deploy("web", "app: web", "shop/web:v2")
	look(0, "", "")
	m.workload("workload: {version: %q, state: Failed}", v2)
	look(0, steering.Failed, "")
	m.gavel("wait", "web", "--version", "").expectText(m.T, 2, "--version is empty")
}

func waitMissesAController(m team) {
	v1 := m.deploy("web", "app: web", "shop/web:v1")
	m.workload("workload: {version: %q, state: Judging, experiment: web-1}", v1)
	m.experiment("web-1", v1, `phase: Progressing, heartbeat: {time: "2026-01-01T00:00:00Z", nextBy: "2026-01-01T00:02:00Z"}`)
	for _, name := range []string{"web", "web-1"} {
		if out := m.gavel("wait", name, "--timeout", "2s"); strings.Count(out.stderr, "no controller is judging") != 1 {
			m.Errorf("%s: got %+v", name, out)
		}
	}
}

func waitRetellsNoPromotion(m team) {
	v1 := m.deploy("web", "app: web", "shop/web:v1")
	m.workload("workload: {version: %q, state: Serving, judged: true, experiment: web-1}", v1)
	m.experiment("web-1", v1, "phase: Promoted, message: Promoted long ago., "+strings.Replace(isStalled, "Stalled", "Ready", 1))
	out := m.gavel("wait", "web")
	if out.expectText(m.T, 0, "was promoted, and serves."); strings.Contains(out.stdout, "long ago") {
		m.Errorf("got %+v", out)
	}
}

func waitEndsOnAStall(m team) {
	m.workload("reason: Waiting")
	m.gavel("wait", "web").expectText(m.T, 2, `"web" not found`)
	v1 := m.deploy("web", "app: web", "shop/web:v1")
	m.workload("message: No room., workload: {version: %q, state: Rolling}, "+isStalled, v1)
	look := m.look("")
	look(0, "", "")
	look(29*time.Second, "", "")
	look(time.Second, steering.Stalled, "No room.")
	m.workload("reason: InvalidSpec, message: A typo., " + isStalled)
	m.gavel("wait", "web").expectText(m.T, 2, "is stalled: A typo.")
}

func waitForCandidates(m team) {
	const spec = `{candidates: {deployments: {matchLabels: {app: web}}},
  template: {spec: {service: web, routing: {istio: {virtualService: web}}}}}`
	m.deploy("web-v1", "app: web, version: v1", "web:1")
	m.auto(spec, "serving: v1")
	m.gavel("wait", "web").expectText(m.T, 0, "v1 serves, and was not judged.")
	m.deploy("web-v2", "app: web, version: v2", "web:2") // it is not ready, so the controller says nothing of it
	look := m.look("")
	look(0, "", "")
	m.auto(spec, "serving: v1, active: {experiment: web-1, baseline: v1, canary: v2}")
	m.deploy("web-v3", "app: web, version: v3", "web:3")
	look(0, "", "")
	m.auto(spec, "serving: v2, tried: [{version: v1, outcome: Superseded}, {version: v2, outcome: Promoted}]")
	look(0, steering.Serving, "")
	m.gavel("wait", "web", "--version", "v1").expectText(m.T, 3, "v2 serves in place of v1.")
	m.auto(spec, "serving: v2, tried: [{version: v3, outcome: RolledBack}]")
	m.gavel("wait", "web").expectText(m.T, 1, "v3 is Rejected")
}

func waitForRevisions(m team) {
	service := func(image string, observed int, created, ready string) {
		m.apply(`{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: web},
  spec: {template: {spec: {containers: [{image: %q}]}}, traffic: [{revisionName: web-00001, percent: 100}]},
  status: {observedGeneration: %d, latestCreatedRevisionName: %s, latestReadyRevisionName: web-00001,
    conditions: [{type: ConfigurationsReady, status: %q}]}}`, image, observed, created, ready)
	}
	service("web:1", 1, "web-00001", "True")
	m.auto("{template: {spec: {service: web, routing: {knative: {}}}}}", "serving: web-00001")
	m.look("")(0, steering.Serving, "")
	service("web:2", 1, "web-00001", "True")
	look := m.look("")
	look(0, "", "Knative has yet to see")
	service("web:2", 2, "web-00002", "Unknown")
	look(0, "", "")
	service("web:2", 2, "web-00002", "False")
	look(0, steering.Failed, "revision web-00002 of Knative")
}

func steeringFindsWhoCanTakeIt(m team) {
	m.workload("message: All is well., serving: a, workload: {version: a, state: Serving}")
	for _, verb := range []string{"pause", "resume", "approve", "abort"} {
		m.gavel(verb, "web").expectText(m.T, 2, "it has no Experiment running. All is well.")
	}
	m.gavel("retry", "web").expectText(m.T, 2, "no version that was rolled back")

	const judging = "active: {experiment: web-1, baseline: a, canary: b}, " +
		"workload: {version: b, state: Judging, images: ['web:2']}"
	m.workload(judging)
	m.experiment("web-1", "b", "phase: Pending")
	m.gavel("promote", "web", "--canary", "3").expectText(m.T, 2, `its version is "b", not "3"`)
	m.whenCommanded(&v1alpha1.AutoPromotion{}, "web", v1alpha1.Promote, func(answer string, c v1alpha1.Command) {
		m.workload("%s, workload: {version: %q, state: Rolling}", answer, c.Version)
	}).gavel("promote", "web", "--canary", "2", "-o", "json").expectText(m.T, 0,
		`"version": "b",`+"\n"+`  "state": "Rolling"`)

	m.workload(judging)
	m.experiment("web-1", "b", "phase: Progressing, step: 1")
	m.whenCommanded(&v1alpha1.Experiment{}, "web-1", v1alpha1.Promote, func(answer string, _ v1alpha1.Command) {
		m.experiment("web-1", "b", answer+", phase: Promoted, "+strings.Replace(isStalled, "Stalled", "Ready", 1))
	}).gavel("promote", "web", "-o", "json").expectText(m.T, 0, `"name": "web-1"`)

	m.workload("workload: {version: b, state: Rejected}")
	m.gavel("retry", "web", "--timeout", "100ms").expectText(m.T, 2, "The command was withdrawn")
	auto := &v1alpha1.AutoPromotion{}
	m.whenAnnotated(auto, "web", v1alpha1.RetryVersionAnnotation, func(version string) {
		before := auto.DeepCopy()
		delete(auto.Annotations, v1alpha1.RetryVersionAnnotation)
		if err := m.server.Client.Patch(m.Context(), auto, client.MergeFrom(before)); err != nil || version != "b" {
			m.Errorf("the retry is of %s: %v", version, err)
		}
	}).gavel("retry", "web").expectText(m.T, 0, "b may be tried again.")
}

func rollbackFollowsThePods(m team) {
	m.workload("serving: b, workload: {version: b, state: Serving, previous: a}")
	m.whenCommanded(&v1alpha1.AutoPromotion{}, "web", v1alpha1.Rollback, func(answer string, c v1alpha1.Command) {
		m.workload("%s, serving: b, workload: {version: %q, state: Reverting}", answer, c.Version)
		time.Sleep(200 * time.Millisecond)
		m.workload("%s, serving: a, message: a serves again., workload: {version: b, state: Rejected}", answer)
	}).gavel("rollback", "web").expectText(m.T, 0, "a serves again.")
}

func aNameOfBothKinds(m team) {
	m.workload("reason: Judging, workload: {version: b, state: Judging, images: ['web:2'], checkpoint: secret}")
	m.experiment("web", "v7", "phase: Progressing, pods: {wanted: 3, ready: 2, baseline: 9}")
	m.gavel("status", "web").expectText(m.T, 0, "canary 2 ready, 3 wanted; baseline 9 ready")
	m.gavel("status", "gauto/web").expectText(m.T, 0, "template  b  Judging\nimages    web:2\n")
	m.gavel("status").expectText(m.T, 0, "AUTOPROMOTION")
	if out := m.gavel("status", "-o", "json"); !strings.Contains(out.stdout, `"autoPromotions"`) ||
		strings.Contains(out.stdout, "secret") {
		m.Errorf("got %+v", out)
	}
	m.experiment("web", "v7", "phase: Promoted")
	m.gavel("wait", "web").expectText(m.T, 2, "say autopromotion/web or experiment/web")
	m.gavel("status", "experiment.gavel.dev/web").expectText(m.T, 0, "Promoted")
	m.Chdir(m.TempDir())
	if err := os.Mkdir("web", 0o700); err != nil {
		m.Fatal(err)
	}
	m.gavel("check", "web").expectText(m.T, 2, "say autopromotion/web or experiment/web")
	m.gavel("status", "wbe").expectText(m.T, 2, `there is no Experiment or AutoPromotion "wbe"`)
}
