package statusview

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

// PrintAuto writes where an AutoPromotion stands, and then its latest Experiment, which may be nil.
func PrintAuto(
	out io.Writer, auto *v1alpha1.AutoPromotion, latest *v1alpha1.Experiment, images Images, now time.Time, flags ...string,
) error {
	v, status, state := New(out, flags...), auto.Status, AutoStateOf(auto, latest, now)
	width, reason := min(v.width(), widest), cmp.Or(status.Reason, string(v1alpha1.Pending))
	rows := []line{{
		{printable.Line(auto.Name), bold}, {"  ", normal}, standingOf(reason, state), {"  AutoPromotion", faint},
	}}
	row := func(label, value string) {
		for _, text := range wrap(printable.Line(value), width-labelWidth) {
			rows, label = append(rows, labelled(label, text)), ""
		}
	}
	var findings []v1alpha1.Finding
	if w := status.Workload; w != nil && auto.Spec.Workload != nil {
		row("workload", "Deployment "+string(auto.Spec.Workload.Deployment))
		row("template", w.Version+"  "+TemplateState(w))
		row("images", strings.Join(w.Images, ", "))
		for i, c := range w.Changes {
			row([]string{"changes", ""}[min(i, 1)], c.Field+": "+ChangeOf(c))
		}
		row("previous", images.Explain(w.Previous))
		findings = w.Findings
	}
	row("serving", images.Explain(status.Serving))
	if next := status.NextScheduleTime; next != nil {
		row("next run", next.Format("2006-01-02 15:04 MST"))
	}
	var tried []string
	for _, t := range status.Tried[max(0, len(status.Tried)-shownTried):] {
		tried = append(tried, images.Explain(t.Version)+" "+t.Outcome)
	}
	row("tried", strings.Join(tried, ", "))
	var b strings.Builder
	message := commandline.Target{Namespace: auto.Namespace, Name: auto.Name, Flags: flags}.Complete(images.Explain(status.Message))
	v.writeLines(&b, append(rows, sentences(message, findings, width)...))
	if latest != nil {
		b.WriteString("\n")
		v.writeWhole(&b, latest, now)
	}
	unattended := AutoUnattendedSince(auto, latest, now)
	v.writeLines(&b, advice(state, unattended, AutoActions(auto, latest, state, flags...), width))
	_, err := io.WriteString(out, b.String())
	return err
}

// shownTried fits two rows.
const shownTried = 5

// TemplateState is a template's state, and says so if it serves without having been judged.
func TemplateState(w *v1alpha1.WorkloadStatus) string {
	if !w.Judged && (w.State == v1alpha1.TemplateServing || w.State == v1alpha1.TemplateRolling) {
		return string(w.State) + ", not judged"
	}
	return string(w.State)
}

// Pods says how many pods a running Experiment's versions have, or nothing if they are not counted.
func Pods(status v1alpha1.ExperimentStatus) string {
	p := status.Pods
	if p == nil || status.Phase.Ended() {
		return ""
	}
	return fmt.Sprintf("canary %d ready, %d wanted; baseline %d ready", p.Ready, p.Wanted, p.Baseline)
}

// ChangeOf words what became of a template's field.
func ChangeOf(c v1alpha1.TemplateChange) string {
	if c.From+c.To == "" {
		return strings.ToLower(c.Change)
	}
	return cmp.Or(c.From, "none") + " → " + cmp.Or(c.To, "none")
}
