// Package query writes Datadog's metric queries, and reads the selectors that users write.
package query

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// longestTag is the number of characters to which Datadog cuts a key with its value.
const longestTag = 200

// Filter keeps the series whose tag has one of the values, or with Not those whose tag has none.
// A value is as Datadog stores it, but for * as a wildcard.
type Filter struct {
	Tag    string
	Values []string
	Not    bool
}

// Is returns the filter for any of some values. They may be any text, and none becomes a wildcard.
func Is(tag string, values ...string) Filter {
	f := Filter{Tag: Normalize(tag)}
	for _, value := range values {
		if value = Value(tag, value); !slices.Contains(f.Values, value) {
			f.Values = append(f.Values, value)
		}
	}
	return f
}

func (f Filter) String() string {
	switch alternatives := f.Tag + ":" + strings.Join(f.Values, " OR "+f.Tag+":"); {
	case f.Not && len(f.Values) > 1:
		return f.Tag + " NOT IN (" + strings.Join(f.Values, ",") + ")"
	case f.Not:
		return "NOT " + alternatives
	case len(f.Values) > 1:
		return "(" + alternatives + ")"
	default:
		return alternatives
	}
}

// Normalize returns text as Datadog stores it in a tag. The result has no character of the query language.
func Normalize(text string) string {
	var kept []rune
	for _, r := range text {
		if r = unicode.ToLower(r); !inTag(r) {
			r = '_'
		}
		if r != '_' || len(kept) == 0 || kept[len(kept)-1] != '_' {
			kept = append(kept, r)
		}
	}
	return strings.TrimSuffix(string(kept[:min(len(kept), longestTag)]), "_")
}

// Value returns a tag's value as Datadog stores it.
func Value(tag, value string) string {
	return strings.TrimPrefix(Normalize(tag+":"+value), Normalize(tag+":"))
}

func inTag(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-:./", r)
}

// Term is one query of a call.
type Term struct {
	// Aggregator is sum, count, avg, min, max, or what AtMost returns.
	Aggregator, Metric string
	Filters            []Filter
	By                 []string
	// Gauge says that the points are levels, which do not add up over time.
	Gauge bool
	// Distribution says that the metric is one. Its aggregator then serves for time too.
	Distribution bool
}

// AtMost is the aggregator that counts a distribution's values up to a threshold.
func AtMost(threshold float64) string {
	return "count(v: v<=" + strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.9f", threshold), "0"), ".") + ")"
}

// Where returns the term with more filters.
func (t Term) Where(filters ...Filter) Term {
	t.Filters = slices.Concat(t.Filters, filters)
	return t
}

// GroupedBy returns the term with a series for each value of more tags. It leaves out empty names.
func (t Term) GroupedBy(tags ...string) Term {
	t.By = slices.Clip(t.By)
	for _, tag := range tags {
		if tag = Normalize(tag); tag != "" && !slices.Contains(t.By, tag) {
			t.By = append(t.By, tag)
		}
	}
	return t
}

// Whole returns the term with all its groups in one series.
func (t Term) Whole() Term {
	t.By = nil
	return t
}

// String gives the query without its rollup.
func (t Term) String() string {
	filters := make([]string, len(t.Filters))
	for i, f := range t.Filters {
		filters[i] = f.String()
	}
	if len(filters) == 0 {
		filters = []string{"*"}
	}
	text := t.Aggregator + ":" + t.Metric + "{" + strings.Join(filters, " AND ") + "}"
	if len(t.By) > 0 {
		text += " by {" + strings.Join(t.By, ",") + "}"
	}
	// Either turns interpolation off, which would invent points.
	if t.Gauge {
		return text + ".fill(null)"
	}
	return text + ".as_count()"
}

// Every gives the query for a point every so many seconds.
func (t Term) Every(seconds int64) string {
	switch {
	case t.Distribution:
		return fmt.Sprintf("%s.rollup(%d)", t, seconds)
	case t.Gauge:
		return fmt.Sprintf("%s.rollup(avg,%d)", t, seconds)
	}
	return fmt.Sprintf("%s.rollup(sum,%d)", t, seconds)
}
