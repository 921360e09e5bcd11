package advice

import (
	"cmp"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// unlimited keeps a step from timing out, which is the caller's business.
const unlimited = 1000 * time.Hour

// heldForCaller keeps a step that has passed until the data shows that the caller has taken the next.
var heldForCaller = []rollout.Intervention{
	{Kind: rollout.Held, Reason: "AwaitingCaller", Clause: "the caller moves the traffic"},
}

// LastPartial is the highest weight at which there is still a baseline to compare with.
func (q Question) LastPartial() float64 { return q.Weights[len(q.Weights)-2] }

// callersRules judge by the named rules at the caller's steps. Approvals, gates and windows are the caller's too.
func (q Question) callersRules() *rollout.Rules {
	named := q.Rules.Plan
	plan := steps.Plan{Warmup: named.Warmup, Settle: named.Settle, FixedTraffic: true}
	for _, weight := range q.Weights {
		// A step takes the minimum duration of the rules' step of that weight, or else of their first.
		own := slices.IndexFunc(named.Steps, func(s steps.Step) bool { return s.Weight == weight })
		plan.Steps = append(plan.Steps, steps.Step{
			Traffic: steps.Traffic{Weight: weight}, MinDuration: named.Steps[max(0, own)].MinDuration, MaxDuration: unlimited,
		})
	}
	return &rollout.Rules{Judge: q.Rules.Judge, Plan: plan}
}

// judge replays the caller's rollout through the core.
func (q Question) judge(reference, current []interval) Answer {
	replay := rollout.Replay{Experiment: rollout.Experiment{Rules: q.callersRules()}}
	var state steps.State
	var verdict judge.Verdict
	answer := Answer{Since: current[0].Start}
	// earned says that the last partial step has passed, without which a quiet time at 100% shows nothing.
	earned := false
	// With only a load test, no share shows the caller's steps. It takes the next one when it is told that it may.
	unrouted := q.WeightQuery == nil && len(reference) > 0 &&
		!slices.ContainsFunc(slices.Concat(latest(reference), current), func(o interval) bool { return o.baseline > 0 })
	for _, o := range slices.Concat(reference, current) {
		if unrouted && state.Seen > 0 {
			o.Weight, o.Shifted = q.following(answer.Weight, state.Cleared), time.Time{}
		}
		ready, err := replay.Next(rollout.Recorded{Observation: o.Observation, Interventions: heldForCaller})
		if err != nil {
			state.Cleared = false
			continue // as the controller leaves out numbers that make no sense
		}
		state, verdict = ready.State.Progress, ready.Look.Verdict
		answer.Until, answer.Weight, answer.Metrics = o.End, o.Weight, verdict.Metrics
		earned = earned || state.Cleared && state.Seen == len(q.Weights)-1
		if verdict.Outcome == judge.Fail {
			return answer.with(judge.Fail, "%s", verdict.Reason)
		}
	}
	answer.LacksData = verdict.Obstacle == judge.NoData
	return q.conclude(answer, state, verdict, earned)
}

// following is the weight after one that is cleared, up to the one that asks.
func (q Question) following(weight float64, cleared bool) float64 {
	if cleared && weight < cmp.Or(q.Weight, q.LastPartial()) {
		return q.Weights[slices.Index(q.Weights, weight)+1]
	}
	return weight
}

func (q Question) conclude(a Answer, state steps.State, v judge.Verdict, earned bool) Answer {
	lastPartial := q.LastPartial()
	switch {
	case q.Weight != 0 && a.Weight != q.Weight:
		return a.held("the weight is %g%%, but the requests so far fit the step at %g%%; "+
			"the shift may not have been scraped yet, or callers may bypass the route", q.Weight, a.Weight)
	case q.Weight == 0 && a.Weight < lastPartial:
		return a.held("the requests fit the step at %g%%, "+
			"and only the one at %g%% can clear the canary for all traffic; %s", a.Weight, lastPartial, v.Reason)
	case a.Weight == 100 && !earned:
		return a.held("the canary has all the traffic without having passed at %g%%, "+
			"so there is no baseline to compare with; %s", lastPartial, v.Reason)
	case a.Weight == 100 && state.Retreated && v.Outcome == judge.Pass:
		return a.held("there was trouble with all the traffic, " +
			"which only a lower weight can pin on the canary or rule out")
	case state.Cleared:
		return a.with(judge.Pass, "at %g%%, %s", a.Weight, v.Reason)
	case v.Outcome == judge.Pass:
		return a.held("the step at %g%% has not had its least duration; %s", a.Weight, v.Reason)
	}
	return a.held("at %g%%, %s", a.Weight, v.Reason)
}
