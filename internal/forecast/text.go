package forecast

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge"
)

// String writes a duration as an Experiment does: 2m30s, or 1h.
func (d Duration) String() string { return amount.Duration(time.Duration(d)) }

// Text gives the forecast for people.
func (f *Forecast) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n", f.headline())
	table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "STEP\tTYPICAL\t9 IN 10 WITHIN\tOUT OF TIME\tWAITS FOR")
	for _, s := range f.Steps {
		if s.Reached == 0 {
			fmt.Fprintf(table, "%s\tnot reached\t-\t-\t-\n", s.Traffic)
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d of %d\t%s\n",
			s.Traffic, s.show(s.Typical), s.show(s.Slow), s.TimedOut, s.Reached, cmp.Or(s.Slowest, "-"))
	}
	fmt.Fprintf(table, "\nMETRIC\tSAMPLES/S\tTOLERANCE\tTIGHTEST FOR %s\n", f.Within)
	for _, m := range f.Metrics {
		fit := "none fits"
		if m.Fit != nil {
			fit = m.Fit.Text(m.Kind)
		} else if m.Rate == 0 {
			fit = "no history"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", m.Name, digits(m.Rate), m.Tolerance.Text(m.Kind), fit)
	}
	table.Flush()
	fmt.Fprintf(&b, "\n%s\n", f.AA.text(f.Instances))
	fmt.Fprintf(&b, "\nThe times are from %d simulated rollouts on %s of history, without approvals, gates and windows.\n",
		f.Rollouts, f.History)
	for _, note := range f.Notes {
		fmt.Fprintln(&b, note)
	}
	return b.String()
}

func (f *Forecast) headline() string {
	slowest := ""
	if f.Slowest != "" {
		slowest = fmt.Sprintf(" The slowest metric is %s.", f.Slowest)
	}
	if f.TooLittleTraffic {
		slowest += " It would pause with TooLittleTraffic, unless analysis.budget is set."
	}
	for _, s := range f.Steps {
		if s.runsOut() && 2*s.Stopped > s.TimedOut {
			return fmt.Sprintf("An identical canary would stop at %s. In one simulated rollout: %s", s.Traffic, s.Example)
		} else if s.runsOut() {
			return fmt.Sprintf("An identical canary would run out of time at %s: the step may take %s, and typically needs %s.%s",
				s.Traffic, s.Longest, s.show(s.Typical), slowest)
		}
	}
	for _, m := range f.Metrics {
		if m.Rate == 0 {
			return fmt.Sprintf("An identical canary would wait for %s, which has no history.", m.Name)
		}
	}
	if f.Total.Typical == Never {
		return "An identical canary would be promoted in fewer than half of the rollouts." + slowest
	}
	return fmt.Sprintf("An identical canary would be promoted in about %s.%s", f.Total.Typical, slowest)
}

func (s Step) show(d Duration) string {
	if d == Never {
		return "over " + s.Horizon.String()
	}
	return d.String()
}

// Fields writes a tolerance's two parts as an Experiment takes them. One that it lacks is empty.
func (t Tolerance) Fields(kind judge.Kind) (relative, absolute string) {
	if t.Relative > 0 {
		relative = digits(100*t.Relative) + "%"
	}
	switch {
	case t.Absolute == 0:
	case kind.IsShare():
		absolute = digits(100*t.Absolute) + "%"
	case kind == judge.Latency:
		absolute = digits(1000*t.Absolute) + "ms"
	default:
		absolute = digits(t.Absolute)
	}
	return relative, absolute
}

// Text writes them on one line.
func (t Tolerance) Text(kind judge.Kind) string {
	switch relative, absolute := t.Fields(kind); {
	case absolute == "":
		return "relative: " + relative
	case relative == "":
		return "absolute: " + absolute
	default:
		return "relative: " + relative + ", absolute: " + absolute
	}
}

func (r *Replays) text(instances int) string {
	if r == nil {
		return "A/A: not measured, since the history shows fewer than two instances of the baseline.\n" +
			"With one instance a side, a slow pod and a slow version cannot be told apart."
	}
	text := fmt.Sprintf("A/A: with some of the baseline's %d instances as the canary, "+
		"%d of %d replays were rolled back, %d promoted and %d undecided.",
		instances, r.RolledBack, r.Total, r.Promoted, r.Undecided)
	if r.Example != "" {
		text += "\nOne of them: " + r.Example
	}
	return text
}

// digits can be pasted into an Experiment.
func digits(x float64) string { return amount.Plain(x, 3) }
