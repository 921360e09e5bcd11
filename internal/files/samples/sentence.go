package samples

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/judge"
)

// say sets the outcome, and a sentence such as "Fail: the median of latency is 131 for canary against
// 100 for baseline, a shift of +30 (+27 to +34), beyond the tolerance of 10; 500 against 500 samples."
func (r *Result) say(outcome judge.Outcome, conclusion string) {
	subject, change := r.Statistic, r.change(r.Effect)+r.changeUnit()
	if r.Statistic == shift {
		subject, change = "median", "a shift of "+change
	}
	if what := cmp.Or(r.Metric, r.Column); what != "" {
		subject += " of " + printable.Line(what)
	}
	if r.Interval != nil {
		change += fmt.Sprintf(" (%s to %s)", r.change(r.Interval.Low), r.change(r.Interval.High))
	}
	size := fmt.Sprintf("%d against %d samples", r.Canary.Samples, r.Baseline.Samples)
	if p := r.Pairs; p != nil {
		size = fmt.Sprintf("%d paired items, %d better and %d worse", p.Items, p.Better, p.Worse)
	}
	r.Outcome = outcome
	r.Message = fmt.Sprintf("%s: the %s is %s for %s against %s for %s, %s, %s; %s.",
		outcome, subject, r.value(r.Canary.Value), printable.Line(r.Canary.Name), r.value(r.Baseline.Value),
		printable.Line(r.Baseline.Name), change, conclusion, size)
}

func (r *Result) value(x float64) string {
	if r.Statistic == rate {
		return amount.Plain(100*x, 4) + "%"
	}
	return amount.Plain(x, 4) + r.changeUnit()
}

func (r *Result) change(x float64) string {
	if r.Statistic == rate {
		x *= 100
	}
	return amount.Sign(x) + amount.Plain(math.Abs(x), 3)
}

func (r *Result) changeUnit() string {
	if r.Statistic == rate {
		return " points"
	}
	return strings.TrimRight(" "+r.Unit, " ")
}
