// Package promql reads and writes the PromQL that users give to Gavel:
// series selectors, label matchers, whole queries, and the placeholders in them.
package promql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
)

// Operator is how a matcher compares a label.
type Operator = labels.MatchType

// The operators.
const (
	Equal    = labels.MatchEqual
	Match    = labels.MatchRegexp
	NotMatch = labels.MatchNotRegexp
)

// Matcher is one condition on a label.
type Matcher struct {
	Label    string
	Operator Operator
	Value    string
}

// Is matches one value.
func Is(label, value string) Matcher { return Matcher{label, Equal, value} }

// Like matches a regular expression.
func Like(label, pattern string) Matcher { return Matcher{label, Match, pattern} }

// Unlike matches what none of the regular expressions does.
func Unlike(label string, patterns ...string) Matcher {
	return Matcher{label, NotMatch, strings.Join(patterns, "|")}
}

// OneOf matches any of the values, each taken as text.
func OneOf(label string, values ...string) Matcher {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	if len(values) == 1 {
		return Is(label, values[0])
	}
	for i, value := range values {
		values[i] = regexp.QuoteMeta(value)
	}
	return Matcher{label, Match, strings.Join(values, "|")}
}

// Pattern returns a regular expression for the values that an Equal or Match matcher accepts.
func (m Matcher) Pattern() string {
	if m.Operator == Equal {
		return regexp.QuoteMeta(m.Value)
	}
	return m.Value
}

func (m Matcher) String() string { return string(m.appendTo(nil)) }

func (m Matcher) appendTo(text []byte) []byte {
	return strconv.AppendQuote(append(append(text, Label(m.Label)...), m.Operator.String()...), m.Value)
}

// Selector picks series of one metric.
type Selector struct {
	Name     string
	Matchers []Matcher
}

// With returns a copy with more matchers.
func (s Selector) With(matchers ...Matcher) Selector {
	return Selector{s.Name, slices.Concat(s.Matchers, matchers)}
}

// Suffixed returns a copy whose name has the suffix, such as "_bucket".
func (s Selector) Suffixed(suffix string) Selector { return Selector{s.Name + suffix, s.Matchers} }

func (s Selector) String() string {
	name, matchers := s.Name, s.Matchers
	// A name with no underscore or colon might be one of PromQL's keywords.
	keyword := !strings.ContainsAny(name, "_:") || strings.HasPrefix(strings.ToLower(name), "group_")
	if name != "" && (keyword || !model.LegacyValidation.IsValidMetricName(name)) {
		name, matchers = "", slices.Concat([]Matcher{Is(nameLabel, name)}, matchers)
	}
	if len(matchers) == 0 {
		return name
	}
	size := len(name) + len("{}")
	for _, m := range matchers {
		size += len(m.Label) + len(m.Value) + len(`=~"", `)
	}
	text := append(make([]byte, 0, size), name...)
	text = matchers[0].appendTo(append(text, '{'))
	for _, m := range matchers[1:] {
		text = m.appendTo(append(text, ", "...))
	}
	return string(append(text, '}'))
}

// HasDots reports whether the metric or a label has a name with dots.
func (s Selector) HasDots() bool {
	return strings.Contains(s.Name, ".") ||
		slices.ContainsFunc(s.Matchers, func(m Matcher) bool { return strings.Contains(m.Label, ".") })
}

// Over selects the samples within a window.
func (s Selector) Over(window time.Duration) string { return s.String() + "[" + Duration(window) + "]" }

// Label writes a label's name, in quotes if it needs them.
func Label(name string) string {
	if model.LegacyValidation.IsValidLabelName(name) {
		return name
	}
	return strconv.Quote(name)
}

// Labels writes a list for "by" or "without".
func Labels(names ...string) string {
	written := make([]string, len(names))
	for i, name := range names {
		written[i] = Label(name)
	}
	return "(" + strings.Join(written, ", ") + ")"
}

// Duration writes a duration to the millisecond, which is Prometheus's resolution.
func Duration(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) + "ms" }

const nameLabel = "__name__"
