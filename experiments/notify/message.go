package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/judge"
)

// maxChatMetrics is how many metrics a chat message shows.
const maxChatMetrics = 6

// message is an event with what a reader needs to place it. It is the data of a CloudEvent.
type message struct {
	v1alpha1.Event
	Namespace  string `json:"namespace"`
	Experiment string `json:"experiment,omitempty"`
	// AutoPromotion is set in place of Experiment for an event of its own.
	AutoPromotion string        `json:"autoPromotion,omitempty"`
	Service       v1alpha1.Name `json:"service"`
	Baseline      string        `json:"baseline,omitempty"`
	Canary        string        `json:"canary,omitempty"`
	// Verdict and Metrics are left out of an event that later ones have overtaken, since the status holds only the latest.
	Verdict string                  `json:"verdict,omitempty"`
	Metrics []v1alpha1.MetricStatus `json:"metrics,omitempty"`
	URL     string                  `json:"url,omitempty"`

	id     string
	queued time.Time
}

func newMessage(exp *v1alpha1.Experiment, event v1alpha1.Event, link string) message {
	baseline, canary := exp.Versions()
	m := message{
		Event: event, Namespace: exp.Namespace, Experiment: exp.Name, Service: exp.Spec.Service,
		Baseline: printable.Line(baseline), Canary: printable.Line(canary),
		id: fmt.Sprintf("%s-%d", exp.UID, event.Sequence), queued: time.Now(),
	}
	if timeline := exp.Status.Timeline; event.Time.Equal(&timeline[len(timeline)-1].Time) && event.Phase == exp.Status.Phase {
		m.Verdict = exp.Status.Verdict
		for _, metric := range exp.Status.Metrics {
			m.Metrics = append(m.Metrics, *metric.DeepCopy())
		}
	}
	if exp.Kind == autoPromotionKind {
		m.Experiment, m.AutoPromotion = "", exp.Name
		return m
	}
	m.URL = strings.NewReplacer("{namespace}", exp.Namespace, "{name}", exp.Name).Replace(link)
	return m
}

// title is such as "Rolled back: shop/reviews, v2 against v1".
func (m message) title() string {
	var title strings.Builder
	for i, c := range m.Name {
		if i > 0 && unicode.IsUpper(c) {
			title.WriteByte(' ')
			c = unicode.ToLower(c)
		}
		title.WriteRune(c)
	}
	fmt.Fprintf(&title, ": %s/%s", m.Namespace, cmp.Or(m.Experiment, m.AutoPromotion))
	if m.Canary != "" {
		fmt.Fprintf(&title, ", %s against %s", m.Canary, m.Baseline)
	}
	return title.String()
}

// footer is such as "Progressing · canary at 30% · verdict Pass".
func (m message) footer() string {
	if m.AutoPromotion != "" {
		return autoPromotionKind
	}
	footer := fmt.Sprintf("%s · canary at %g%%", m.Phase, m.Weight)
	if m.Verdict != "" {
		footer += " · verdict " + m.Verdict
	}
	return footer
}

// fact is one labelled line of a chat message.
type fact struct{ label, text string }

// facts gives the metrics, worst first, and then what happens next.
func (m message) facts() []fact {
	concern := func(metric v1alpha1.MetricStatus) int {
		return slices.Index([]judge.Outcome{judge.Pass, judge.Undecided, judge.Suspect, judge.Fail}, judge.Outcome(metric.Verdict))
	}
	metrics := slices.DeleteFunc(slices.Clone(m.Metrics), func(metric v1alpha1.MetricStatus) bool {
		return metric.Message == "" || metric.CanarySamples == 0 && m.Weight == 0 && !m.Phase.Ended()
	})
	slices.SortStableFunc(metrics, func(a, b v1alpha1.MetricStatus) int { return concern(b) - concern(a) })
	var facts []fact
	for _, metric := range metrics[:min(len(metrics), maxChatMetrics)] {
		label := metric.Name + ": " + metric.Verdict
		if metric.Advisory {
			label += " (advisory)"
		}
		facts = append(facts, fact{label, metric.Message})
	}
	if more := len(metrics) - maxChatMetrics; more > 0 {
		facts = append(facts, fact{"Other metrics", fmt.Sprintf("%d more, none with a worse verdict", more)})
	}
	if m.Next != "" {
		facts = append(facts, fact{"Next", m.Next})
	}
	return facts
}

// tone is how a chat service should colour a message.
type tone int

const (
	neutral tone = iota
	good
	warning
	bad
)

func (m message) tone() tone {
	switch {
	case m.Severity == v1alpha1.SeverityError:
		return bad
	case m.Severity == v1alpha1.SeverityWarning:
		return warning
	case m.Phase == v1alpha1.Promoted:
		return good
	}
	return neutral
}

// fit escapes text and cuts it to a number of bytes, never within a character or an escape.
// No service counts a text as longer than its bytes.
func fit(text string, limit int, escape *strings.Replacer) string {
	const ellipsis = "…"
	var fitted []byte
	cut := 0
	for _, c := range printable.Line(text) {
		if fitted = append(fitted, escape.Replace(string(c))...); len(fitted) > limit {
			return string(fitted[:cut]) + ellipsis
		}
		if len(fitted) <= limit-len(ellipsis) {
			cut = len(fitted)
		}
	}
	return string(fitted)
}

var verbatim = strings.NewReplacer()
