package promql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// selectorParser takes names with dots as they are, since Selector writes them in quotes.
var selectorParser = parser.NewParser(parser.Options{EnableUnquotedUTF8Names: true})

// ParseSelector reads a selector such as requests_total{code=~"5.."}. It must name one metric.
func ParseSelector(text string) (Selector, error) {
	const plain = `give a plain series selector such as requests_total{code="500"}, ` +
		"without functions, ranges or arithmetic"
	matchers, err := parseMatchers(text)
	if err != nil {
		return Selector{}, fmt.Errorf("%w; %s", err, plain)
	}
	selector := selectorOf(matchers)
	if selector.Name == "" || slices.ContainsFunc(selector.Matchers, Matcher.onName) {
		return Selector{}, errors.New("a selector must name exactly one metric")
	}
	return selector, nil
}

// ParseMatchers reads one or more matchers such as cluster="eu", with or without braces around them.
func ParseMatchers(text string) ([]Matcher, error) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") {
		text = "{" + text + "\n}" // the text may end in a comment
	}
	matchers, err := parseMatchers(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf(`%w; expected a matcher such as cluster="eu"`, err)
	case len(matchers) == 0:
		return nil, errors.New(`expected a matcher such as cluster="eu"`)
	case slices.ContainsFunc(matchers, Matcher.onName):
		return nil, errors.New(`expected a matcher on a label, such as cluster="eu"; the metric's name cannot be changed`)
	}
	return matchers, nil
}

func parseMatchers(text string) ([]Matcher, error) {
	parsed, err := selectorParser.ParseMetricSelector(text)
	if err != nil {
		return nil, withoutPosition(err)
	}
	matchers := matchersOf(parsed)
	// PromQL's escapes can spell text that no store accepts.
	if slices.ContainsFunc(matchers, func(m Matcher) bool { return !isText(m.Label) || !isText(m.Value) }) {
		return nil, errors.New("the text is not valid UTF-8")
	}
	if slices.ContainsFunc(matchers, func(m Matcher) bool { return m.Label == "" }) {
		return nil, errors.New("a label's name is empty")
	}
	return matchers, nil
}

func isText(s string) bool { return !strings.ContainsRune(s, utf8.RuneError) }

// withoutPosition drops the line and column, which count in the filled template and not in what the user wrote.
func withoutPosition(err error) error {
	if all, ok := errors.AsType[parser.ParseErrors](err); ok && len(all) > 0 {
		return all[0].Err
	}
	return err
}

func matchersOf(parsed []*labels.Matcher) []Matcher {
	matchers := make([]Matcher, len(parsed))
	for i, m := range parsed {
		matchers[i] = Matcher{m.Name, m.Type, m.Value}
	}
	return matchers
}

// selectorOf takes the name from the first matcher that gives one.
func selectorOf(matchers []Matcher) Selector {
	i := slices.IndexFunc(matchers, func(m Matcher) bool { return m.onName() && m.Operator == Equal && m.Value != "" })
	if i < 0 {
		return Selector{Matchers: matchers}
	}
	return Selector{matchers[i].Value, slices.Concat(matchers[:i], matchers[i+1:])}
}

func (m Matcher) onName() bool { return m.Label == nameLabel }

// Values lists all that a matcher accepts. It is empty unless they are few and spelled out.
func (m Matcher) Values() []string {
	if m.Operator == Equal {
		return []string{m.Value}
	}
	if m.Operator != Match {
		return nil
	}
	return m.compile().SetMatches()
}

// Literals is a quick Values, for a matcher that needs no compiling: one value, or several with no special character.
func (m Matcher) Literals() (values []string, spelled bool) {
	switch {
	case m.Operator == Equal:
		return []string{m.Value}, true
	case m.Operator == Match && !strings.ContainsAny(m.Value, `\.+*?()[]{}^$`):
		return strings.Split(m.Value, "|"), true
	}
	return nil, false
}

// Accepts reports whether a label with this value meets the matcher.
func (m Matcher) Accepts(value string) bool { return m.compile().Matches(value) }

// compile cannot fail: the parser has compiled a user's patterns, and in Gavel's own all users' text is quoted.
func (m Matcher) compile() *labels.Matcher {
	return labels.MustNewMatcher(m.Operator, m.Label, m.Value)
}

// Filter applies matchers to the series of a reply, as the store would.
type Filter []condition

// condition has values if the matcher spells them out, since compiling a pattern costs more than a whole reply's rows.
type condition struct {
	label   string
	values  []string
	pattern *labels.Matcher
}

// NewFilter compiles the matchers.
func NewFilter(matchers ...Matcher) Filter {
	filter := make(Filter, len(matchers))
	for i, m := range matchers {
		values, spelled := m.Literals()
		if filter[i] = (condition{label: m.Label, values: values}); !spelled {
			filter[i].pattern = m.compile()
		}
	}
	return filter
}

// Accepts reports whether a series meets all the matchers, given a way to get its labels' values.
func (f Filter) Accepts(label func(name string) string) bool {
	return !slices.ContainsFunc(f, func(c condition) bool {
		if c.pattern != nil {
			return !c.pattern.Matches(label(c.label))
		}
		return !slices.Contains(c.values, label(c.label))
	})
}
