package driver_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/policy"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

// govern gives the cluster one policy, in the controller's namespace.
func (w *world) govern(text string) {
	p := v1alpha1.RolloutPolicy{}
	p.Namespace, p.Name = "gavel", "all"
	if err := yaml.UnmarshalStrict([]byte(text), &p.Spec); err != nil {
		w.t.Fatal(err)
	}
	set := policy.NewSet([]v1alpha1.RolloutPolicy{p}, "gavel")
	w.driver.Policies = func() policy.Set { return set }
}

const (
	firstPlan = "defaults: {steps: [{weight: 20}, {weight: 60}, {weight: 100}]}"
	otherPlan = "defaults: {steps: [{weight: 5}, {weight: 100}]}"
)

func TestARolloutKeepsThePolicyThatItStartedWith(t *testing.T) {
	w := newWorld(t)
	w.govern(firstPlan)
	w.untilWeight(20)
	w.govern(otherPlan)
	w.afterTick = w.restart
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{20, 60, 100}, "Started Advanced Advanced Promoted", "")
	if steps := w.stored.AsJudged().Spec.Steps; len(steps) != 3 {
		t.Errorf("the status shows the steps %v", steps)
	}
}

func TestAPolicyThatComesLaterOnlyFreezes(t *testing.T) {
	w := newWorld(t)
	w.untilWeight(10)
	w.govern(otherPlan + "\nfrozen: {reason: incident}")
	w.run(10 * time.Minute)
	w.expect(v1alpha1.Progressing, []int{10}, "Started Waiting", "gavel/all is frozen (incident)")
	w.govern(otherPlan)
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{10, 30, 70, 100}, "Started Waiting Advanced Advanced Advanced Promoted", "")
	plan := w.stored.Status.Checkpoint.Plan
	if w.stored.Status.Policy != nil || strings.Contains(plan, `"terms"`) || strings.Contains(plan, `"policies"`) {
		t.Errorf("a rollout with no policy has stored one: %s", plan)
	}
}

func TestNewLabelsLeaveNoFreeze(t *testing.T) {
	const selects = firstPlan + "\nselector: {matchLabels: {tier: one}}"
	w := newWorld(t)
	w.stored.Labels = map[string]string{"tier": "one"}
	w.govern(selects)
	w.untilWeight(20)
	w.stored.Labels = nil
	w.govern(selects + "\nfrozen: {reason: incident}")
	w.run(10 * time.Minute)
	w.expect(v1alpha1.Progressing, []int{20}, "Started Waiting", "is frozen")
}

func TestOnlyARetryTakesARejectedCanaryToANewPolicy(t *testing.T) {
	w := newWorld(t)
	w.govern(firstPlan)
	w.untilWeight(20)
	w.command(v1alpha1.Abort)
	w.untilReleased()
	w.govern(otherPlan)
	w.restart()
	w.mustTick()
	w.expect(v1alpha1.RolledBack, []int{20, 0}, "Started RolledBack", "")

	// A backup has no status, and so no word of the earlier policy.
	status := w.stored.Status
	w.stored.Status, w.stored.UID = v1alpha1.ExperimentStatus{}, "2"
	if w.untilReleased(); w.stored.Status.Phase != status.Phase {
		t.Fatalf("restored, it is %s: %s", w.stored.Status.Phase, w.timeline())
	}
	w.govern("defaults: {steps: [{weight: 7}, {weight: 100}]}")
	if reply := w.command(v1alpha1.Retry); !reply.Accepted {
		t.Fatal(reply.Message)
	}
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{20, 0, 7, 100}, "Restored Retried Started Advanced Promoted", "")
}

func TestAnInvalidPolicyHoldsTheStartUntilItIsMended(t *testing.T) {
	w := newWorld(t)
	w.govern("defaults: {steps: [{weight: 50}, {weight: 20}]}")
	w.run(time.Minute)
	w.expect(v1alpha1.Pending, []int{}, "Stalled", "RolloutPolicy gavel/all is invalid")
	w.govern(otherPlan)
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{5, 100}, "Stalled Restarted Started Advanced Promoted", "")
}

// gateLog passes every gate, and keeps the last that it was asked about.
type gateLog struct{ last v1alpha1.Gate }

func (g *gateLog) Check(_ context.Context, _ *v1alpha1.Experiment, _ string, list v1alpha1.Gates) rollout.Gates {
	g.last = list[0]
	return rollout.Gates{Outcome: rollout.GatesPassed}
}

func TestAPolicysAddressesStayOutOfTheStatus(t *testing.T) {
	w, asked := newWorld(t), &gateLog{}
	w.driver.Gates = asked
	w.govern(firstPlan + `
required:
  promotionGates: [{name: audit, url: "https://a.example/hidden", metadata: {key: hidden}}]
  notifications: [{webhook: {url: "https://b.example/hidden"}}]`)
	w.afterTick = func() {
		if stored, _ := yaml.Marshal(w.stored); strings.Contains(string(stored), "hidden") {
			t.Fatalf("the team can read:\n%s", stored)
		}
		w.restart()
	}
	w.untilReleased()
	w.expect(v1alpha1.Promoted, []int{20, 60, 100}, "Started Advanced Advanced Promoted", "")
	if asked.last.URL != "https://a.example/hidden" || asked.last.Metadata["key"] != "hidden" {
		t.Errorf("after restarts, the gate is %+v", asked.last)
	}
}
