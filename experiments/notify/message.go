package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/utils/ptr"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/judge"
)

const (
	// maxChatMetrics is how many metrics a chat message shows.
	maxChatMetrics = 6
	// maxLink is the longest address that fits into every chat service's fields.
	maxLink = 1000
)

// message is an event with what a reader needs to place it. It is the data of a CloudEvent.
type message struct {
	v1alpha1.Event
	v1alpha1.About
	Cluster    string `json:"cluster,omitempty"`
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
	// Command is the one to run next, and Help the entry in Gavel's runbook.
	Command string `json:"command"`
	Help    string `json:"help,omitempty"`

	id     string
	queued time.Time
	// after is the sequence of the stored event before it, and overtook how many messages were left out for it.
	after    int64
	overtook int
	// These are for a page. An inherited one may have been raised by an earlier controller.
	resolved, inherited bool
}

func (d *Dispatcher) newMessage(exp *v1alpha1.Experiment, event v1alpha1.Event) message {
	baseline, canary := exp.Versions()
	m := message{
		Event: event, About: ptr.Deref(exp.Status.About, v1alpha1.About{}), Cluster: d.options.Cluster,
		Namespace: exp.Namespace, Experiment: exp.Name, Service: exp.Spec.Service,
		Baseline: printable.Line(baseline), Canary: printable.Line(canary),
		id: fmt.Sprintf("%s-%d", exp.UID, event.Sequence), after: event.Sequence - 1,
	}
	m.Message, m.Next, m.Command = targetOf(exp).Complete(event.Message), targetOf(exp).Complete(event.Next), commandFor(event, exp)
	if entry := entryFor(event); entry != "" {
		m.Help = d.options.Runbook + "#" + strings.ToLower(entry)
	}
	timeline := exp.Status.Timeline
	if event.Sequence > 0 && event.Time.Equal(&timeline[len(timeline)-1].Time) && event.Phase == exp.Status.Phase {
		m.Verdict = exp.Status.Verdict
		for _, metric := range exp.Status.Metrics {
			m.Metrics = append(m.Metrics, *metric.DeepCopy())
		}
	}
	link := d.options.Link
	if exp.Kind == autoPromotionKind {
		m.Experiment, m.AutoPromotion, link = "", exp.Name, d.options.AutoLink
	}
	m.URL = strings.NewReplacer("{namespace}", exp.Namespace, "{name}", exp.Name).Replace(link)
	return m
}

// urgencyOf is an event's rank, except that whoever hears of a canary that is out of sight hears of its return.
func urgencyOf(event v1alpha1.Event) int32 {
	if event.Name == string(rollout.EventRecovered) {
		return rank[v1alpha1.SeverityError]
	}
	return rank[event.Severity]
}

func (m message) urgency() int32 {
	if m.resolved {
		return 0
	}
	return urgencyOf(m.Event)
}

func (m message) path() string { return m.Namespace + "/" + cmp.Or(m.Experiment, m.AutoPromotion) }

// place is such as "shop/reviews in prod-eu".
func (m message) place() string {
	if m.Cluster == "" {
		return m.path()
	}
	return m.path() + " in " + m.Cluster
}

// summary is the one line of a page.
func (m message) summary() string { return m.place() + ": " + m.Message }

// pageSeverity is a word that both pagers know.
func (m message) pageSeverity() string {
	if m.Severity == v1alpha1.SeverityError {
		return "critical"
	}
	return "warning"
}

// title is such as "Rolled back: shop/reviews in prod-eu, v2 against v1".
func (m message) title() string {
	var title strings.Builder
	for i, c := range m.Name {
		if i > 0 && unicode.IsUpper(c) {
			title.WriteByte(' ')
			c = unicode.ToLower(c)
		}
		title.WriteRune(c)
	}
	title.WriteString(": " + m.place())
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
	if m.overtook > 0 {
		footer += fmt.Sprintf(" · earlier messages left out: %d", m.overtook)
	}
	return footer
}

// fact is one labelled line of a chat message.
type fact struct{ label, text string }

// facts gives the metrics, and then what a reader needs to act.
func (m message) facts() []fact { return append(m.evidence(), m.guidance()...) }

// evidence gives the metrics, worst first.
func (m message) evidence() []fact {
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
	return facts
}

func (m message) guidance() []fact {
	labelled := func(facts ...fact) string {
		var parts []string
		for _, f := range facts {
			if f.text != "" {
				parts = append(parts, strings.TrimSpace(f.label+" "+f.text))
			}
		}
		return strings.Join(parts, " · ")
	}
	return slices.DeleteFunc([]fact{
		{"Next", m.Next},
		{"Command", m.Command},
		{"Service", labelled(fact{"", string(m.Service)}, fact{"owner", m.Owner}, fact{"chat", m.Chat})},
		{"Release", labelled(fact{"version", m.AppVersion}, fact{"commit", m.Commit}, fact{"image", strings.Join(m.Images, ", ")})},
	}, func(f fact) bool { return f.text == "" })
}

// link has the form in which PagerDuty takes it.
type link struct {
	Text string `json:"text"`
	URL  string `json:"href"`
}

func (m message) links() []link {
	return slices.DeleteFunc([]link{
		{"Open the dashboard", m.URL}, {"Runbook", m.Runbook}, {"What this means", m.Help}, {"Repository", m.Repository},
	}, func(l link) bool { return l.URL == "" })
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
	case m.Phase == v1alpha1.Promoted, m.Name == string(rollout.EventRecovered):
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
