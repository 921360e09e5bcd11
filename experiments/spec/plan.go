package spec

import (
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

// DefaultSettle is longer than a mesh's control plane usually takes to reach its proxies.
const DefaultSettle = 5 * time.Second

// Steps returns a spec's steps, or the default plan.
func Steps(s v1alpha1.RolloutSpec) []v1alpha1.Step {
	if len(s.Steps) > 0 {
		return s.Steps
	}
	return []v1alpha1.Step{{Weight: 10}, {Weight: 30}, {Weight: 70}, {Weight: 100}}
}

func (c *compiler) plan(s v1alpha1.RolloutSpec, rules *Rules) {
	a := s.Analysis
	rules.interval = c.duration("analysis.interval", a.Interval, 0)
	rules.delay = c.duration("analysis.delay", a.Delay, 0)
	rules.RollbackStep = c.duration("analysis.rollbackStepDuration", a.RollbackStepDuration, 0)
	rules.Plan = steps.Plan{
		Settle:         c.duration("routing.settle", s.Routing.Settle, DefaultSettle),
		MaxBlind:       c.duration("analysis.maxBlindDuration", a.MaxBlindDuration, 15*time.Minute),
		Bake:           c.duration("promotion.bake", s.Promotion.Bake, 0),
		Budget:         c.duration("analysis.budget", a.Budget, 0),
		OnInconclusive: steps.Policy(a.OnInconclusive),
		PauseOnFailure: a.OnFailure == "Pause",
	}
	shortest, longest := c.span("analysis.minStepDuration", a.MinStepDuration, "analysis.maxStepDuration", a.MaxStepDuration, 2*time.Minute, 30*time.Minute)
	for i, step := range Steps(s) {
		path := fmt.Sprintf("steps[%d]", i)
		planned := steps.Step{Traffic: steps.Traffic{Weight: step.Weight, Mirror: int(step.Mirror), Matched: len(step.Match) > 0}}
		planned.Sticky = step.Affinity.Cookie != ""
		planned.MinDuration, planned.MaxDuration = c.span(path+".minDuration", step.MinDuration, path+".maxDuration", step.MaxDuration, shortest, longest)
		c.refuseIf(step.Mirror > 0 && s.Telemetry.Reporter == "source", path+".mirror", "mirrored requests show only at the destination, but telemetry.reporter is source")
		rules.Plan.Steps = append(rules.Plan.Steps, planned)
		rules.Entries = append(rules.Entries, c.entry(path, step))
		rules.Steps = append(rules.Steps, Step{Pick: c.pick(path, step), Gates: c.gates(path+".gates", step.Gates)})
	}
	if err := rules.Plan.Validate(); err != nil && c.err == nil {
		c.err = fmt.Errorf("spec.%w", err)
	}
	first, last := &rules.Steps[0], &rules.Steps[len(rules.Steps)-1]
	first.Gates = slices.Concat(c.gates("gates", s.Gates), first.Gates)
	last.Gates = slices.Concat(last.Gates, c.gates("promotion.gates", s.Promotion.Gates))
	c.limitMetadata(rules.Steps)
	for i, step := range rules.Steps {
		rules.Entries[i].HasGates = len(step.Gates) > 0
	}

	var least time.Duration
	for _, step := range rules.Plan.Steps {
		least += step.MinDuration
	}
	c.refuseIf(a.Budget != "" && rules.Plan.Budget < least, "analysis.budget",
		fmt.Sprintf("%s is shorter than the steps' least durations together, %s", a.Budget, amount.Duration(least)))

	opening := rules.Plan.Steps[0]
	rules.Plan.Warmup = c.duration("analysis.warmup", a.Warmup, min(time.Minute, opening.MinDuration/2))
	c.refuseIf(a.Warmup != "" && rules.Plan.Warmup >= opening.MaxDuration, "analysis.warmup", "must be shorter than the first step's longest duration, or latency is never judged")
}

// span reads a minimum and a maximum duration. A default gives way to the other value, if that is set.
func (c *compiler) span(
	minPath string, minText v1alpha1.Duration, maxPath string, maxText v1alpha1.Duration, shortest, longest time.Duration,
) (time.Duration, time.Duration) {
	shortest = c.duration(minPath, minText, min(shortest, c.duration(maxPath, maxText, shortest)))
	if shortest > longest {
		longest = 2 * shortest
	}
	longest = c.duration(maxPath, maxText, longest)
	c.refuseIf(longest < shortest, maxPath, fmt.Sprintf("%s is shorter than the least duration, %s", maxText, minText))
	return shortest, longest
}

func (c *compiler) entry(path string, step v1alpha1.Step) rollout.Entry {
	entry := rollout.Entry{
		NeedsApproval:   step.Approval == "Required",
		ApprovalTimeout: c.duration(path+".approvalTimeout", step.ApprovalTimeout, 0),
	}
	c.refuseIf(entry.ApprovalTimeout > 0 && !entry.NeedsApproval, path+".approvalTimeout", "needs approval: Required")
	return entry
}

func (c *compiler) pick(path string, step v1alpha1.Step) routing.Pick {
	pick := routing.Pick{Affinity: routing.Affinity(step.Affinity)}
	c.refuseIf(step.Affinity.Cookie != "" && (step.Weight == 0 || step.Weight == 100), path+".affinity",
		"needs a weight below 100, as only that could send one user to both versions")
	for i, match := range step.Match {
		c.refuseIf(match.Path != "" && match.PathPrefix != "", fmt.Sprintf("%s.match[%d]", path, i), "set either path or pathPrefix")
		pick.Match = append(pick.Match, routing.Match(match))
	}
	return pick
}
