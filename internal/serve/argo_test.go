package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/internal/serve/advice"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
)

// The pod template hashes of the two ReplicaSets.
var hashes = map[string]string{"Stable": "5d9c7b6f4", "Latest": "7f8b9d6c5"}

type argument struct {
	Name, Value string
	ValueFrom   struct{ PodTemplateHashValue string }
}

type analysisTemplate struct {
	Spec struct {
		Args    []argument
		Metrics []struct {
			SuccessCondition, FailureCondition string
			Provider                           struct {
				Web struct {
					URL      string
					Headers  []struct{ Key, Value string }
					JSONBody json.RawMessage
				}
			}
		}
	}
}

type argoStep struct {
	SetWeight float64
	Analysis  struct{ Args []argument }
}

// argo stands in for Argo Rollouts, and follows the examples as its web provider does.
type argo struct {
	*world
	template analysisTemplate
	steps    []argoStep
}

func newArgo(t *testing.T, edits ...func(*argo)) *argo {
	type rollout struct {
		Spec struct {
			Strategy struct{ Canary struct{ Steps []argoStep } }
		}
	}
	a := &argo{newWorld(t), example[analysisTemplate](t, "argo-rollouts/analysis.yaml"), example[rollout](t, "argo-rollouts/rollout.yaml").Spec.Strategy.Canary.Steps}
	shared := prometheustest.Labels{"destination_version": "unknown", "destination_canonical_revision": "latest", "destination_workload": "reviews"}
	a.Baseline.Labels = shared.With("rollouts_pod_template_hash", hashes["Stable"])
	a.Canary.Labels = shared.With("rollouts_pod_template_hash", hashes["Latest"])
	for _, edit := range edits {
		edit(a)
	}
	a.run(0, 2*time.Minute)
	return a
}

// measure takes one measurement for the analysis after a step's weight, and gives its phase.
func (a *argo) measure(step int) (string, advice.Answer) {
	a.Helper()
	pairs := []string{"{{args.namespace}}", a.Namespace, "{{args.token}}", token}
	for _, arg := range append(a.steps[2*step+1].Analysis.Args, a.template.Spec.Args...) {
		pairs = append(pairs, "{{args."+arg.Name+"}}", arg.Value+hashes[arg.ValueFrom.PodTemplateHashValue])
	}
	resolve, metric := strings.NewReplacer(pairs...).Replace, a.template.Spec.Metrics[0]
	header := http.Header{}
	for _, h := range metric.Provider.Web.Headers {
		header.Set(h.Key, resolve(h.Value))
	}
	status, text := a.post(metric.Provider.Web.URL, header, []byte(resolve(string(metric.Provider.Web.JSONBody))))
	if status/100 != 2 {
		a.Fatalf("Argo takes status %d for an error: %s", status, text)
	}
	answer := a.answerIn(text)
	switch fmt.Sprintf("result.outcome == %q", answer.Outcome) {
	case metric.FailureCondition:
		return "Failed", answer
	case metric.SuccessCondition:
		return "Successful", answer
	}
	return "Inconclusive", answer
}

// analyse sets a step's weight, and measures until there is a verdict or the time is up.
func (a *argo) analyse(step int, longest time.Duration) (phase string, answer advice.Answer, took time.Duration) {
	a.Helper()
	for ; ; took += time.Minute {
		if phase, answer = a.measure(step); phase != "Inconclusive" || took >= longest {
			return phase, answer, took
		}
		a.run(a.steps[2*step].SetWeight, time.Minute)
	}
}

func (a *argo) expect(step int, wantPhase, wantText string) {
	a.Helper()
	if phase, answer := a.measure(step); phase != wantPhase || !strings.Contains(answer.Message, wantText) {
		a.Errorf("got %s, %q; want %s, %q", phase, answer.Message, wantPhase, wantText)
	}
}

func TestArgoPassesAGoodCanaryAtEachStep(t *testing.T) {
	a := newArgo(t)
	begun := a.Now
	for step := range len(a.steps) / 2 {
		phase, answer, took := a.analyse(step, 10*time.Minute)
		// No step may pass at once on the evidence of the one before.
		if phase != "Successful" || took < 2*time.Minute || answer.Weight != a.steps[2*step].SetWeight || !answer.Since.Equal(begun) {
			t.Fatalf("step %d: %s after %s, with %+v", step, phase, took, answer)
		}
	}
	_, first := a.measure(2)
	a.restart(store.URL)
	if _, second := a.measure(2); !cmp.Equal(first, second) {
		t.Errorf("another replica answers otherwise:\n%s", cmp.Diff(first, second))
	}
}

func TestArgoFailsACanaryThatSlowsUnderLoad(t *testing.T) {
	a := newArgo(t)
	a.run(10, 3*time.Minute)
	a.expect(0, "Successful", "at 10%")
	a.Canary.Median *= 2
	if phase, answer, _ := a.analyse(1, 5*time.Minute); phase != "Failed" || !strings.Contains(answer.Message, "latency") {
		t.Errorf("got %s, %q", phase, answer.Message)
	}
}

func TestArgoFailsACanaryThatNeverAnswers(t *testing.T) {
	a := newArgo(t)
	a.count("istio_requests_total", prometheustest.Labels{
		"reporter": "source", "destination_service_namespace": a.Namespace, "destination_service_name": "reviews", "response_code": "503",
		"response_flags": "UH", "destination_workload": "unknown", "destination_version": "unknown", "destination_canonical_revision": "latest",
	}, 2*time.Minute, func(scrape int) float64 { return 330 * float64(scrape+1) })
	a.run(0, 2*time.Minute)
	a.expect(0, "Failed", "without reaching either version")
}

func TestArgoWaitsWithoutEvidence(t *testing.T) {
	a := newArgo(t)
	a.expect(0, "Inconclusive", "has had no requests lately")
	a.Rate = 4
	a.run(10, 4*time.Minute)
	a.expect(0, "Inconclusive", "not yet shown")
	a.Rate = 200
	a.run(10, 3*time.Minute)
	a.expect(1, "Inconclusive", "the weight is 30%, but the requests so far fit the step at 10%")

	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	a.restart(down.URL)
	a.expect(0, "Inconclusive", "the metrics cannot be read")
}

func TestArgoRetryStartsAfresh(t *testing.T) {
	a := newArgo(t)
	a.Canary.ErrorRate = 0.2
	a.run(10, 2*time.Minute)
	a.expect(0, "Failed", "errors")
	a.run(0, time.Minute)
	a.Canary.ErrorRate, a.Canary.Pods = a.Baseline.ErrorRate, []string{"again-0", "again-1"}
	if phase, answer, _ := a.analyse(0, 10*time.Minute); phase != "Successful" {
		t.Errorf("got %s, %q", phase, answer.Message)
	}
}
