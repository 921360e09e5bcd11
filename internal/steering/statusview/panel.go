package statusview

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/judge"
)

const (
	widest       = 110 // beyond this, sentences are hard to read
	labelWidth   = 10
	longestLabel = 24
	figuresWidth = 26
	verdictWidth = 11
	barWidth     = 20
)

// panel draws the present state. No row is wider than width.
func panel(exp *v1alpha1.Experiment, width int) []line {
	width = min(width, widest)
	status := exp.Status
	rows := []line{title(exp)}
	rows = append(rows, steps(exp, width)...)
	rows = append(rows, traffic(status))
	if pods := Pods(status); pods != "" {
		rows = append(rows, line{{fit("pods", labelWidth), faint}, {pods, normal}})
	}
	if len(status.Metrics) > 0 {
		rows = append(rows, nil)
		rows = append(rows, metrics(status.Metrics, PassNote(exp), width)...)
	}
	rows = append(rows, sentences(status.Message, status.Findings, width)...)
	for i := range rows {
		rows[i] = rows[i].clip(width)
	}
	return rows
}

// sentences follow an empty row, if there are any.
func sentences(message string, findings []v1alpha1.Finding, width int) (rows []line) {
	if message != "" || len(findings) > 0 {
		rows = append(rows, nil)
	}
	for _, text := range wrap(printable.Line(message), width) {
		rows = append(rows, line{{text, normal}})
	}
	for _, f := range findings {
		for _, text := range wrap(printable.Line(f.Severity+" "+f.Code+": "+f.Message), width) {
			rows = append(rows, line{{text, yellow}})
		}
	}
	return rows
}

func title(exp *v1alpha1.Experiment) line {
	phase := string(cmp.Or(exp.Status.Phase, v1alpha1.Pending))
	l := line{{printable.Line(exp.Name), bold}, {"  ", normal}, {printable.Line(phase), styleOf(phase)}}
	if baseline, canary := exp.Versions(); canary != "" {
		l = append(l, span{printable.Line(fmt.Sprintf("  canary %s against baseline %s", canary, baseline)), faint})
	}
	return l
}

func styleOf(word string) style {
	switch word {
	case string(v1alpha1.Promoted), string(judge.Pass), string(v1alpha1.TemplateServing):
		return green
	case string(v1alpha1.RolledBack), string(v1alpha1.Failed), string(judge.Fail), string(v1alpha1.TemplateRejected):
		return red
	case string(v1alpha1.Paused), string(judge.Suspect):
		return yellow
	}
	return normal
}

func steps(exp *v1alpha1.Experiment, width int) []line {
	rows := []line{{{fit("steps", labelWidth), faint}}}
	for i, step := range spec.Steps(exp.AsJudged().Spec.RolloutSpec) {
		s := stepMark(int32(i+1), exp.Status)
		s.text += " " + StepName(step)
		if i > 0 && rows[len(rows)-1].columns()+columns(s.text) > width {
			rows = append(rows, line{{fit("", labelWidth), normal}})
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], s, span{"   ", normal})
	}
	return rows
}

func stepMark(step int32, status v1alpha1.ExperimentStatus) span {
	switch {
	case step > status.Step:
		return span{"·", faint}
	case step < status.Step, status.Phase == v1alpha1.Promoted:
		return span{"✓", green}
	case status.Phase.Ended():
		return span{"✗", red}
	}
	return span{"▸", bold}
}

// StepName says in a word or two what traffic a step gives.
func StepName(step v1alpha1.Step) string {
	switch {
	case step.Mirror > 0:
		return fmt.Sprintf("mirror %d%%", step.Mirror)
	case len(step.Match) > 0:
		return "match"
	}
	return fmt.Sprintf("%g%%", step.Weight)
}

func traffic(status v1alpha1.ExperimentStatus) line {
	filled := min(max(int(math.Ceil(status.Weight*barWidth/100)), 0), barWidth)
	l := line{
		{fit("traffic", labelWidth), faint},
		{strings.Repeat("█", filled), normal},
		{strings.Repeat("░", barWidth-filled), faint},
		{fmt.Sprintf("  %g%% to the canary", status.Weight), normal},
	}
	if status.ObservedWeight != nil && !status.Phase.Ended() {
		l = append(l, span{", " + amount.Observed(*status.ObservedWeight, status.Weight) + " last seen", faint})
	}
	return l
}

// PassNote says what a Pass is good for. The less traffic the next step gives,
// the further an interval may reach beyond the tolerance and still pass.
func PassNote(exp *v1alpha1.Experiment) string {
	plan, step := spec.Steps(exp.AsJudged().Spec.RolloutSpec), int(exp.Status.Step)
	if run := exp.Status.Run; run != nil && run.ReadUpTo != nil {
		// The evidence lags behind the traffic, so it may still be that of an earlier step.
		for _, shift := range run.Shifts {
			if shift.Time.Before(run.ReadUpTo) {
				step = int(shift.Step)
			}
		}
	}
	if step < 1 || step >= len(plan) || plan[step].Weight == 0 {
		return ""
	}
	return "for " + StepName(plan[step])
}

// segments gives a row to each that the status lists.
func segments(m v1alpha1.MetricStatus, width int) (rows []line) {
	for _, s := range m.Segments {
		style := faint
		if s.Verdict != string(judge.Undecided) {
			style = styleOf(s.Verdict)
		}
		rows = append(rows, line{{"  " + printable.Line(s.Message), style}}.clip(width))
	}
	return rows
}

// metrics gives each metric two rows: its values and the drawn interval, and then the same in figures.
func metrics(all []v1alpha1.MetricStatus, passNote string, width int) []line {
	names, figures := labelWidth, figuresWidth
	for _, m := range all {
		names = min(max(names, columns(printable.Line(m.Name))+2), longestLabel)
		if m.Effect != nil {
			figures = max(figures, columns(Change(m))+1)
		}
	}
	a := newAxis(width - names - figures - verdictWidth)
	rows := []line{{{fit("metric", names) + fit("baseline → canary", figures) + fit(a.heading(), a.width) + "  verdict", faint}}}
	for _, m := range all {
		values, detail := "no comparison yet", fmt.Sprintf("%d and %d samples", m.BaselineSamples, m.CanarySamples)
		if m.Effect != nil {
			values, detail = Value(m, m.Baseline)+" → "+Value(m, m.Canary), Change(m)
		}
		legend := a.legend(m)
		if m.Advisory {
			legend = fit(legend, a.width) + "  advisory"
		} else if m.Verdict == string(judge.Pass) {
			legend = fit(legend, a.width) + "  " + passNote
		}
		named := fit(printable.Line(m.Name), names-1) + " " + fit(values, figures)
		drawn := a.interval(m) + "  " + printable.Line(m.Verdict)
		rows = append(rows,
			line{{named, normal}, {drawn, styleOf(m.Verdict)}},
			line{{fit("", names) + fit(detail, figures) + legend, faint}})
		rows = append(rows, segments(m, width)...)
	}
	return rows
}
