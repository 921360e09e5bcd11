package judge

import (
	"math"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
)

// sentence words a metric's evidence, such as
// "p99 latency is 412 ms against 305 ms, +35% (+27% to +44%), beyond the 25% tolerance; 5,410 canary requests".
func (m *metric) sentence(s standing, e *Evidence, f *figures, measured, recent bool) string {
	if !measured {
		if s == overLimit {
			return m.Name + " is beyond the limit of " + m.amount(*m.Limit)
		}
		return m.Name + " has no interval yet with samples of both versions"
	}
	var b strings.Builder
	b.Grow(192)
	write := func(parts ...string) {
		for _, part := range parts {
			b.WriteString(part)
		}
	}
	switch effect := e.Effect; {
	case effect == nil:
		write(f.subject, " is ", m.amount(e.Canary))
	case m.Kind == Drift:
		write(f.subject, " differs from the baseline in ", amount.Percent(effect.Estimate),
			" of the answers (", amount.Percent(effect.Low), " to ", amount.Percent(effect.High), ")")
	default:
		write(f.subject, " is ", m.amount(e.Canary), " against ", m.amount(e.Baseline))
		if s == suspect || s == unsettled || s == steady {
			write(" on the baseline earlier")
		}
		write(", ", m.effect(effect))
	}
	write(m.conclusion(s, e.Effect), "; ", amount.Count(float64(e.CanarySamples)))
	if recent {
		write(" recent")
	}
	write(" canary ", m.noun(e.CanarySamples))
	if s == open && e.Effect != nil && sequential.SafetySpreads*f.spread > 1.0/3 {
		taken := math.Round(20*min(1, sequential.SafetySpreads*f.spread)) / 20
		write("; differences between instances take up ", amount.Percent(taken), " of the tolerance")
	}
	if f.note != "" {
		write("; ", f.note)
	}
	return b.String()
}

func (m *metric) conclusion(s standing, e *Effect) string {
	switch s {
	case overLimit:
		return ", beyond the limit of " + m.amount(*m.Limit)
	case nearLimit:
		return ", and may be beyond the limit of " + m.amount(*m.Limit)
	case withinLimit:
		return ", within the limit of " + m.amount(*m.Limit)
	case suspect:
		return ", which only a control can pin on the canary"
	case unsettled:
		return ", which may be the start of trouble"
	case steady:
		if e == nil {
			return ", with no baseline to compare with"
		}
		return ", with no sign of trouble"
	}
	if e == nil {
		return ""
	}
	tolerance := strings.TrimPrefix(m.change(e, e.Tolerance), "+")
	if m.Kind == Drift {
		tolerance += "%"
	} else if m.effectUnit(e) != "" {
		tolerance += "-point"
	}
	switch {
	case s == harmful && m.urgency(e, Fail) >= 1:
		return ", beyond the " + tolerance + " tolerance"
	case s == harmful:
		return ", and more often worse than the " + tolerance + " tolerance allows"
	case s == safe:
		return ", within the " + tolerance + " tolerance"
	case s == safeForNext:
		return ", safe for the next weight under the " + tolerance + " tolerance"
	case m.urgency(e, Pass) <= 1:
		return ", within the " + tolerance + " tolerance so far but not yet confirmed at this weight"
	default:
		return ", not yet shown to be within the " + tolerance + " tolerance"
	}
}

// IsShare reports whether a kind's values are shares, from 0 to 1.
func (k Kind) IsShare() bool { return k == ErrorRate || k == Ratio || k == Drift }

func (m *metric) noun(n int64) string {
	noun := "sample"
	if m.Kind == ErrorRate || m.Kind == Latency {
		noun = "request"
	}
	if n != 1 {
		noun += "s"
	}
	return noun
}

// amount writes a value in the metric's own unit.
func (m *metric) amount(x float64) string {
	switch {
	case m.Kind.IsShare():
		return amount.Percent(x)
	case m.Kind == Latency:
		return amount.Latency(x)
	}
	return amount.Number(x, 4)
}

func (m *metric) effectUnit(e *Effect) string {
	if m.Kind.IsShare() && !e.Relative {
		return " points"
	}
	return ""
}

// change writes a number on the effect's scale, with its sign.
func (m *metric) change(e *Effect, x float64) string {
	switch {
	case e.Relative:
		return amount.Signed(math.Round(1e4*x)/100, 2) + "%"
	case m.Kind.IsShare():
		return amount.Signed(100*x, 2)
	}
	return amount.Signed(x, 3)
}

// estimate writes an effect without its interval.
func (m *metric) estimate(e *Effect) string {
	text, _, _ := strings.Cut(m.effect(e), " (")
	return text
}

func (m *metric) effect(e *Effect) string {
	return amount.Effect(*e).Text(func(x float64) string { return m.change(e, x) }, m.effectUnit(e))
}

// Bound words the most that the canary may be worse by, such as "errors is at most 0.9 points worse".
// It needs an Effect.
func (e *Evidence) Bound() string {
	m, most := metric{Metric: Metric{Kind: e.Kind}}, e.Effect.High
	if e.Better == Higher {
		most = -e.Effect.Low
	}
	if e.Effect.Relative && most > amount.HugeChange {
		return e.Name + " has no bound"
	}
	return e.Name + " is at most " + strings.TrimPrefix(m.change(e.Effect, max(0, most)), "+") + m.effectUnit(e.Effect) + " worse"
}
