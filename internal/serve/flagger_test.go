package serve_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/internal/serve/advice"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/providers"
)

const (
	increase  = "confirm-traffic-increase"
	promotion = "confirm-promotion"
	rollback  = "rollback"
)

type canaryResource struct {
	Metadata struct{ Name string }
	Spec     struct {
		Analysis struct {
			StepWeights []float64
			Webhooks    []struct {
				Type, URL string
				Metadata  map[string]string
			}
		}
	}
}

// flagger stands in for Flagger, and calls the example's hooks in the order of its scheduler.
type flagger struct {
	*world
	canary canaryResource
	// unscraped leaves Flagger's own metrics out of Prometheus.
	unscraped bool
	// loadTest is the rate at which a rollout hook calls the canary, once that has a weight.
	loadTest float64
}

func newFlagger(t *testing.T, unscraped bool, edits ...func(*flagger)) *flagger {
	f := &flagger{world: newWorld(t), canary: example[canaryResource](t, "flagger/canary.yaml"), unscraped: unscraped}
	for _, edit := range edits {
		edit(f)
	}
	shared := prometheustest.Labels{"destination_version": "v1", "destination_canonical_revision": "v1"}
	f.Baseline.Labels, f.Canary.Labels = shared.With("destination_workload", "reviews-primary"), shared.With("destination_workload", "reviews")
	f.deploy("5d9c7b6f4", f.Baseline.ErrorRate)
	f.shift(0, 2*time.Minute)
	return f
}

func (f *flagger) deploy(hash string, errorRate float64) {
	f.Canary.Pods, f.Canary.ErrorRate = []string{"reviews-" + hash + "-x2x4z", "reviews-" + hash + "-q7w9k"}, errorRate
}

func (f *flagger) shift(weight float64, duration time.Duration) {
	if !f.unscraped {
		f.export(weight, duration)
	}
	f.run(weight, duration)
}

// export stores Flagger's gauge for the coming time.
func (f *flagger) export(weight float64, duration time.Duration) {
	f.count("flagger_canary_weight", f.gaugeLabels(), duration, func(int) float64 { return weight })
}

func (f *flagger) gaugeLabels() prometheustest.Labels {
	return prometheustest.Labels{"workload": "reviews", "namespace": "flagger-system", "exported_namespace": f.Namespace}
}

// call reports whether Flagger takes a hook's answer for a yes.
func (f *flagger) call(hookType string) (bool, advice.Answer) {
	f.Helper()
	for _, hook := range f.canary.Spec.Analysis.Webhooks {
		if hook.Type == hookType {
			body, _ := json.Marshal(map[string]any{
				"name": f.canary.Metadata.Name, "namespace": f.Namespace, "phase": "Progressing", "checksum": "85d557f47b", "metadata": hook.Metadata,
			})
			status, text := f.post(strings.Replace(hook.URL, "TOKEN", token, 1), nil, body)
			return status <= 202, f.answerIn(text)
		}
	}
	f.Fatalf("the example has no hook of type %s", hookType)
	return false, advice.Answer{}
}

// rollOut returns how the rollout stands after some time, at which weight, and the last answer.
func (f *flagger) rollOut(longest time.Duration) (phase string, weight float64, answer advice.Answer) {
	f.Helper()
	weights := f.canary.Spec.Analysis.StepWeights
	for end := f.Now.Add(longest); f.Now.Before(end); f.shift(weight, time.Minute) {
		var yes bool
		if yes, answer = f.call(rollback); yes {
			return "Failed", weight, answer
		}
		if yes, answer = f.call(increase); yes && len(weights) > 0 {
			weight, weights, f.Direct = weights[0], weights[1:], f.loadTest
		} else if yes {
			if yes, answer = f.call(promotion); yes {
				return "Succeeded", weight, answer
			}
		}
	}
	return "Progressing", weight, answer
}

func (f *flagger) expect(hookType string, want bool, wantText string) {
	f.Helper()
	if yes, answer := f.call(hookType); yes != want || !strings.Contains(answer.Message, wantText) {
		f.Errorf("%s: got %v, %q; want %v, %q", hookType, yes, answer.Message, want, wantText)
	}
}

func TestFlaggerRollsBackABadRevisionAndPromotesItsFix(t *testing.T) {
	f := newFlagger(t, false)
	f.deploy("5d9c7b6f4", 0.05)
	if phase, weight, answer := f.rollOut(10 * time.Minute); phase != "Failed" || weight != 10 {
		t.Fatalf("the bad revision is %s at %g%%: %s", phase, weight, answer.Message)
	}
	f.expect(increase, false, "Fail: ")
	f.shift(0, 30*time.Second)
	f.deploy("7f8b9d6c5", f.Baseline.ErrorRate)
	begun := f.Now
	phase, weight, answer := f.rollOut(20 * time.Minute)
	if phase != "Succeeded" || weight != 70 || !answer.Since.Equal(begun) || f.Now.Sub(begun) < 6*time.Minute {
		t.Errorf("the fix is %s at %g%% after %s: %+v", phase, weight, f.Now.Sub(begun), answer)
	}
}

func TestFlaggerGivesANewRevisionNoEarlierEvidence(t *testing.T) {
	f := newFlagger(t, false)
	f.shift(10, 3*time.Minute)
	f.expect(increase, true, "at 10%")
	f.expect(promotion, false, "go higher before a promotion")
	f.deploy("7f8b9d6c5", f.Baseline.ErrorRate)
	f.shift(10, time.Minute)
	f.expect(increase, false, "Undecided")
}

func TestFlaggerHoldsACanaryWhoseDataIsMissing(t *testing.T) {
	f := newFlagger(t, false)
	f.Canary.Pods = nil
	if phase, weight, answer := f.rollOut(4 * time.Minute); phase != "Progressing" || weight != 10 || !strings.Contains(answer.Message, "no requests") {
		t.Errorf("got %s at %g%%: %s", phase, weight, answer.Message)
	}
	f.shift(20, time.Minute)
	f.expect(increase, false, "not among the hook's steps")
}

func TestFlaggerWithoutItsOwnMetrics(t *testing.T) {
	f := newFlagger(t, true)
	f.expect(increase, false, "scrape Flagger's metrics")
	f.shift(10, 3*time.Minute)
	f.shift(70, 4*time.Minute)
	f.expect(promotion, false, "scrape Flagger's metrics")
	f.expect(rollback, false, "Undecided")
	f.Canary.ErrorRate = 0.2
	f.shift(70, 90*time.Second)
	f.expect(rollback, true, "errors")
}

func TestFlaggerDoesNotPromoteWhatNeverHadAControl(t *testing.T) {
	f := newFlagger(t, false)
	f.shift(100, 4*time.Minute)
	f.expect(promotion, false, "without having passed at 70%")
}

func TestFlaggerNeedsAStoreThatHasItsWeight(t *testing.T) {
	w := newWorld(t)
	w.server.Adviser.Provider = struct{ providers.Provider }{w.server.Adviser.Provider}
	status, text := w.post("http://"+exampleHost+"/flagger/"+increase, http.Header{"Authorization": {"Bearer " + token}},
		[]byte(`{"name": "reviews", "namespace": "shop", "metadata": {"steps": "10"}}`))
	if status != http.StatusBadRequest || !strings.Contains(string(text), "cannot be asked for Flagger's weight") {
		t.Errorf("got %d: %s", status, text)
	}
}
