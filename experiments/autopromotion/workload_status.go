package autopromotion

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/experiments/workload/adopt"
	"github.com/gavel-judge/gavel/internal/finding"
)

const (
	// maxFindings bounds the status. A Deployment with more has one cause many times over.
	maxFindings = 16
	// failureGrace keeps a write that is soon tried again from failing a pipeline that waits for the release.
	failureGrace = 30 * time.Second
)

// showTurn projects a turn into the status.
func (p *pass) showTurn(turn *workload.Turn, invalid error) {
	s, w := turn.Status, p.status.Workload
	w.Version, w.State, w.Judged, w.Experiment = s.Version, v1alpha1.TemplateState(s.Template), s.Judged, s.Experiment
	w.Previous, w.Images, p.status.Serving = turn.State.Previous, nil, s.Serving
	if turn.Deployment != nil {
		w.Images = workload.ImagesOf(turn.Deployment)
	}
	if w.Changes = nil; s.Serving != s.Version {
		w.Changes = turn.Changes(s.Serving)
	}
	shown := state{reason: s.Reason, message: s.Message, stalled: s.Stalled, reconciling: s.Template != release.TemplateServing}
	// The Experiment has told of its outcome, and the core of a roll that has stalled.
	shown.told = s.Template == release.TemplateRejected || s.Template == release.TemplateFailed || turn.State.Roll.Stalled
	last := p.memory.get(p.auto.UID)
	if last.failure != nil && len(turn.Actions) > 0 && p.now.Sub(last.failingSince) > failureGrace {
		shown = stalled("WriteFailed", fmt.Errorf("%w. %s", last.failure, s.Message))
	} else if invalid != nil && !shown.stalled {
		shown = stalled(v1alpha1.ReasonInvalidSpec, invalid)
	} else if f, refused := p.refusal(); refused && !shown.reconciling {
		// Better now than when the next release is due.
		shown = stalled(f.Code, fmt.Errorf("%s The next release would be refused: %s", s.Message, f.Message))
	}
	p.show(shown)
}

func (p *pass) refusal() (v1alpha1.Finding, bool) {
	for _, f := range p.status.Workload.Findings {
		if f.Severity == string(finding.Error) {
			return f, true
		}
	}
	return v1alpha1.Finding{}, false
}

// showFindings keeps those of the last checks, and looks afresh for configuration that the serving pods have lost.
func (p *pass) showFindings(ctx context.Context, turn *workload.Turn) {
	w := p.status.Workload
	missing, err := turn.MissingConfig(ctx)
	known := w.Findings
	w.Findings = slices.DeleteFunc(slices.Clone(known), func(f v1alpha1.Finding) bool {
		if f.Code == adopt.ConfigMissing {
			return err == nil
		}
		return turn.Setup != nil
	})
	found := missing
	if setup := turn.Setup; setup != nil {
		w.Service, w.Routing, w.Preset = setup.Spec.Service, setup.Spec.Routing, setup.Spec.Telemetry.Preset
		found = slices.Concat(setup.Findings, missing)
	}
	for _, f := range found[:min(len(found), maxFindings)] {
		shown := v1alpha1.Finding{Code: f.Code, Severity: string(f.Severity), Message: clip(f.Message)}
		if w.Findings = append(w.Findings, shown); f.Code == adopt.ConfigMissing && !slices.Contains(known, shown) {
			p.warn(f.Code, "%s", f.Message)
			p.alert(f.Code, shown.Message, "Until it is back, or the new template rolls, the Deployment can start no pod.")
		}
	}
}
