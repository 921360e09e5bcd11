package statusview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/experiments/spec"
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

// panel draws the present state. No row is wider than width. With no time, it takes a controller for granted.
func panel(exp *v1alpha1.Experiment, width int, now time.Time, flags ...string) []line {
	width = min(width, widest)
	status, state := exp.Status, StateOf(exp, now)
	rows := []line{title(exp, state)}
	baseline, canary := exp.Versions()
	if images := ImagesOf(nil, exp); len(images[canary]) > 0 {
		text := strings.TrimSuffix(images.Short(canary)+", in place of "+images.Short(baseline), ", in place of ")
		rows = append(rows, labelled("images", text))
	}
	rows = append(rows, stepRows(exp, width)...)
	rows = append(rows, trafficRow(TrafficOf(&status, state)))
	if pods := Pods(status); pods != "" {
		rows = append(rows, labelled("pods", pods))
	}
	for _, label := range Identity(status.About) {
		rows = append(rows, labelled(strings.ToLower(strings.TrimPrefix(label.Name, "App ")), label.Value))
	}
	if len(status.Metrics) > 0 {
		rows = append(rows, nil)
		rows = append(rows, metrics(status.Metrics, PassNote(exp, state), width)...)
	}
	rows = append(rows, sentences(commandline.TargetOf(exp, flags...).Complete(status.Message), status.Findings, width)...)
	rows = append(rows, paragraph(Unjudged(&status).Message, red, width)...)
	if at, present := SincePause(&status); present != "" {
		rows = append(rows, paragraph("That was at "+at.Format(time.TimeOnly)+". "+present, normal, width)...)
	}
	if d := DeadlineOf(exp, state); d != nil {
		rows = append(rows, paragraph("At "+d.Time.Format(time.TimeOnly)+": "+d.Message, faint, width)...)
	}
	for i := range rows {
		rows[i] = rows[i].clip(width)
	}
	return rows
}

func labelled(label, text string) line {
	return line{{fit(label, labelWidth), faint}, {printable.Line(text), normal}}
}

func paragraph(text string, s style, width int) (rows []line) {
	for _, row := range wrap(printable.Line(text), width) {
		rows = append(rows, line{{row, s}})
	}
	return rows
}

// advice is for a rollout that needs a person. A command is never wrapped, so that it can be copied.
func advice(state State, unattended time.Time, actions []Action, width int) (rows []line) {
	if !unattended.IsZero() {
		text := "No controller is judging: one was due to act by " + unattended.Format(time.DateTime+" MST") + "."
		rows = append(rows, paragraph(text, red, width)...)
	}
	if state.Group != Attention || len(actions) == 0 {
		return rows
	}
	rows = append(rows, nil)
	for _, a := range actions {
		rows = append(rows, line{{"# " + printable.Line(a.Purpose), faint}}, line{{printable.Line(a.Command), bold}})
	}
	return rows
}

// sentences follow an empty row, if there are any.
func sentences(message string, findings []v1alpha1.Finding, width int) (rows []line) {
	if message != "" || len(findings) > 0 {
		rows = append(rows, nil)
	}
	rows = append(rows, paragraph(message, normal, width)...)
	for _, f := range findings {
		rows = append(rows, paragraph(f.Severity+" "+f.Code+": "+f.Message, yellow, width)...)
	}
	return rows
}

var toneStyles = map[Tone]style{Good: green, Bad: red, Warn: yellow, Waiting: yellow}

// standingOf is a phase or a reason, and the state if that says more.
func standingOf(word string, state State) span {
	same := strings.EqualFold(word, strings.ReplaceAll(state.Name, " ", ""))
	if !same && state.Group != Running && state.Group != AtRest {
		word += " (" + strings.ToLower(state.Name) + ")"
	}
	return span{printable.Line(word), toneStyles[state.Tone]}
}

func title(exp *v1alpha1.Experiment, state State) line {
	phase := string(cmp.Or(exp.Status.Phase, v1alpha1.Pending))
	l := line{{printable.Line(exp.Name), bold}, {"  ", normal}, standingOf(phase, state)}
	if baseline, canary := exp.Versions(); canary != "" {
		l = append(l, span{printable.Line(fmt.Sprintf("  canary %s against baseline %s", canary, baseline)), faint})
	}
	return l
}

func stepRows(exp *v1alpha1.Experiment, width int) []line {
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

func trafficRow(t Traffic) line {
	filled := min(max(int(math.Ceil(t.Percent*barWidth/100)), 0), barWidth)
	return line{
		{fit("traffic", labelWidth), faint},
		{strings.Repeat("█", filled), normal},
		{strings.Repeat("░", barWidth-filled), faint},
		{"  " + t.String(), normal},
	}
}

// PassNote says what a Pass is good for. The less traffic the next step gives,
// the further an interval may reach beyond the tolerance and still pass.
func PassNote(exp *v1alpha1.Experiment, state State) string {
	if state.Outdated() {
		return "earlier"
	}
	plan, step := spec.Steps(exp.AsJudged().Spec.RolloutSpec), int(exp.Status.Step)
	if run := exp.Status.Run; run != nil && run.ReadUpTo != nil {
		// The evidence lags behind the traffic, so it may still be that of an earlier step.
		for _, shift := range run.Shifts {
			if shift.Time.Before(run.ReadUpTo) {
				step = int(shift.Step)
			}
		}
	}
	switch {
	case step < 1 || step >= len(plan):
		return ""
	case exp.Status.Phase.Ended(): // there is no next step any more
		return "at " + StepName(plan[step-1])
	case plan[step].Weight == 0:
		return ""
	}
	return "for " + StepName(plan[step])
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
			line{{named, normal}, {drawn, toneStyles[ToneOf(m.Verdict)]}},
			line{{fit("", names) + fit(detail, figures) + legend, faint}})
		if m.ByMean {
			rows = append(rows, line{{fit("", names) + "these figures are means", faint}})
		}
		for _, s := range m.Segments {
			rows = append(rows, line{{"  " + printable.Line(s.Message), cmp.Or(toneStyles[ToneOf(s.Verdict)], faint)}})
		}
	}
	if slices.ContainsFunc(all, ShowsQuantile) {
		rows = append(rows, paragraph(QuantileNote, faint, width)...)
	}
	return rows
}
