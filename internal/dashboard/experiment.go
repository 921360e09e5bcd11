package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// experimentView is all that a page or a report shows of an Experiment. The templates
// never see the Experiment itself, whose spec holds the addresses of webhooks.
type experimentView struct {
	headline
	Facts    []fact
	Changes  []v1alpha1.TemplateChange
	Missing  string
	Steps    []stepView
	Chart    *chart
	Metrics  []metricView
	Timeline []v1alpha1.Event
}

type stepView struct {
	badge
	State string
	// Holds names what a step that is to come needs besides evidence.
	Holds string
}

func viewOf(e *v1alpha1.Experiment, h evidence.History, from viewpoint) *experimentView {
	v := &experimentView{headline: headlineOf(e, from), Timeline: timelineOf(e.Status.Timeline, commandline.TargetOf(e, from.flags...))}
	v.Changes = cmp.Or(e.Spec.Release, &v1alpha1.Release{}).Changes
	e = e.AsJudged()
	s := &e.Status
	v.Steps, v.Facts = stepsOf(e, v.State), factsOf(e, v.State, from)
	p, started := periodOf(s.Run)
	if started {
		v.Chart, v.Missing = trafficChart(p, s.Run.Shifts, h.Points), h.Missing
	}
	// What failed comes first, and the rest keep the spec's order.
	var rest []metricView
	for _, m := range s.Metrics {
		if view := metricOf(m, e, v.State, p, h); view.Verdict.Tone == statusview.Bad {
			v.Metrics = append(v.Metrics, view)
		} else {
			rest = append(rest, view)
		}
	}
	v.Metrics = append(v.Metrics, rest...)
	return v
}

func headlineOf(e *v1alpha1.Experiment, from viewpoint) headline {
	state, target := statusview.StateOf(e, from.now), commandline.TargetOf(e, from.flags...)
	h := headline{
		Kind: steering.Experiment, Namespace: e.Namespace, Name: e.Name, State: state,
		Unattended: statusview.UnattendedSince(e, from.now), Deadline: statusview.DeadlineOf(e, state),
		Sentence: sentenceOf(e, from), Next: target.Complete(statusview.Next(e, state)),
	}
	if h.SaidAt, h.Present = statusview.SincePause(&e.Status); from.steers() {
		h.Actions = statusview.Actions(e, state, from.flags...)
	}
	h.note(steering.Caveats(e), e.Status.Findings)
	return h
}

// sentenceOf keeps an old sentence, such as "safe for the next weight", from standing for the present.
func sentenceOf(e *v1alpha1.Experiment, from viewpoint) string {
	sentence := cmp.Or(e.Status.Message, unseen)
	if alert := statusview.Unjudged(&e.Status); alert.Message != "" {
		sentence = alert.Message
	}
	if e.Status.Message != "" && !statusview.UnattendedSince(e, from.now).IsZero() {
		sentence = "Last said: " + sentence
	}
	return commandline.TargetOf(e, from.flags...).Complete(sentence)
}

func factsOf(e *v1alpha1.Experiment, state statusview.State, from viewpoint) []fact {
	const unknown = "not found yet"
	s := &e.Status
	baseline, canary := e.Versions()
	service := fact{Label: "Service", Value: cmp.Or(string(e.Spec.Service), "none")}
	if e.Namespace != "" {
		service.Note = "in " + e.Namespace
	}
	images := statusview.ImagesOf(nil, e)
	facts := append(liveFacts(s, state), service,
		fact{Label: "Baseline", Value: cmp.Or(baseline, unknown), Note: images.Short(baseline)},
		fact{Label: "Canary", Value: cmp.Or(canary, unknown), Note: strings.Join(images[canary], ", ")})
	if owner := e.Labels[v1alpha1.AutoPromotionLabel]; owner != "" {
		facts = append(facts, fact{Label: "Release of", Value: owner, Link: linkTo(steering.AutoPromotion, e.Namespace, owner)})
	}
	if _, started := periodOf(s.Run); started {
		facts = append(facts, fact{Label: "Judged up to", Time: s.Run.ReadUpTo.Time})
	}
	if s.Heartbeat != nil && s.Heartbeat.NextBy != nil && from.steers() {
		facts = append(facts, fact{Label: "Status written", Time: s.Heartbeat.Time.Time})
	}
	return append(facts, identityFacts(s.About)...)
}

func stepsOf(e *v1alpha1.Experiment, state statusview.State) []stepView {
	s, plan := e.Status, spec.Steps(e.Spec.RolloutSpec)
	var views []stepView
	for i, step := range plan {
		v := stepView{badge: badge{Text: statusview.StepName(step)}}
		number := int32(i + 1)
		taken := s.Run != nil && slices.ContainsFunc(s.Run.Shifts, func(at v1alpha1.Shift) bool { return at.Step == number })
		switch {
		case number > s.Step && s.Phase.Ended():
			v.Tone, v.State = statusview.Idle, "not reached"
		case number > s.Step:
			v.Tone, v.State = statusview.Idle, "to come"
		case s.Reason == rollout.ReasonPromotedByHand && !taken:
			v.Tone, v.State = statusview.Idle, "skipped"
		case number < s.Step || state.Group == statusview.AtRest:
			v.Tone, v.State = statusview.Good, "done"
		default:
			v.Tone, v.State = state.Tone, strings.ToLower(state.Name)
		}
		var holds []string
		last := i == len(plan)-1
		if step.Approval == "Required" {
			holds = append(holds, "approval")
		}
		if last && e.Spec.Promotion.Schedule != "" {
			holds = append(holds, "window")
		}
		if len(step.Gates) > 0 || i == 0 && len(e.Spec.Gates) > 0 || last && len(e.Spec.Promotion.Gates) > 0 {
			holds = append(holds, "gates")
		}
		if int32(i) >= s.Step && !s.Phase.Ended() {
			v.Holds = strings.Join(holds, ", ")
		}
		views = append(views, v)
	}
	return views
}
