package promql

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"
)

const quotes = "\"'`"

// ParseSelector reads a selector such as requests_total{code=~"5.."}. It must name one metric.
func ParseSelector(text string) (Selector, error) {
	p := parser{rest: text}
	selector := Selector{Name: p.identifier(true)}
	if p.take("{") {
		matchers, err := p.matchers("}")
		if err != nil {
			return Selector{}, err
		}
		for _, m := range matchers {
			switch {
			case m.Label != nameLabel:
				selector.Matchers = append(selector.Matchers, m)
			case m.Operator != Equal || selector.Name != "":
				return Selector{}, errors.New("a selector must name exactly one metric")
			default:
				selector.Name = m.Value
			}
		}
	}
	if !p.ended() {
		return Selector{}, fmt.Errorf(`unexpected %s: give a plain series selector such as requests_total{code="500"}, `+
			"without functions, ranges or arithmetic", p.next())
	}
	if selector.Name == "" {
		return Selector{}, errors.New("a selector must name a metric")
	}
	return selector, nil
}

// ParseMatchers reads one or more matchers such as cluster="eu", with or without braces around them.
func ParseMatchers(text string) ([]Matcher, error) {
	p := parser{rest: text}
	closing := ""
	if p.take("{") {
		closing = "}"
	}
	matchers, err := p.matchers(closing)
	switch {
	case err != nil:
		return nil, err
	case !p.ended():
		return nil, fmt.Errorf("unexpected %s after the matchers", p.next())
	case len(matchers) == 0:
		return nil, errors.New(`expected a matcher such as cluster="eu"`)
	}
	for _, m := range matchers {
		if m.Label == nameLabel {
			return nil, errors.New(`expected a matcher on a label, such as cluster="eu"; the metric's name cannot be changed`)
		}
	}
	return matchers, nil
}

type parser struct{ rest string }

// matchers reads up to the closing token, or to the end of the text if that is empty.
func (p *parser) matchers(closing string) ([]Matcher, error) {
	closed := func() bool {
		if closing == "" {
			return p.ended()
		}
		return p.take(closing)
	}
	var matchers []Matcher
	for !closed() {
		m, err := p.matcher()
		if err != nil {
			return nil, err
		}
		matchers = append(matchers, m)
		if closed() {
			break
		}
		if !p.take(",") {
			return nil, fmt.Errorf("expected a comma or a closing brace after %s, found %s", m, p.next())
		}
	}
	return matchers, nil
}

func (p *parser) matcher() (Matcher, error) {
	label := p.identifier(false)
	quoted := label == "" && p.atQuote()
	if quoted {
		var err error
		if label, err = p.text(); err != nil {
			return Matcher{}, err
		}
	}
	if label == "" {
		return Matcher{}, fmt.Errorf("expected a label's name, found %s", p.next())
	}
	for _, operator := range []Operator{Match, NotMatch, NotEqual, Equal} {
		if p.take(string(operator)) {
			return p.value(label, operator)
		}
	}
	if quoted {
		return Is(nameLabel, label), nil
	}
	return Matcher{}, fmt.Errorf("expected =, !=, =~ or !~ after %s, found %s", label, p.next())
}

func (p *parser) value(label string, operator Operator) (Matcher, error) {
	if !p.atQuote() {
		return Matcher{}, fmt.Errorf("the value of %s must be in quotes, found %s", label, p.next())
	}
	value, err := p.text()
	if err != nil {
		return Matcher{}, fmt.Errorf("the value of %s: %w", label, err)
	}
	if operator == Match || operator == NotMatch {
		if _, err := syntax.Parse(value, syntax.Perl); err != nil {
			return Matcher{}, fmt.Errorf("the value of %s: %w", label, err)
		}
	}
	return Matcher{label, operator, value}, nil
}

// text reads a string in any of PromQL's three kinds of quotes.
func (p *parser) text() (string, error) {
	quote := p.rest[0]
	var value []byte
	for rest := p.rest[1:]; rest != ""; {
		switch {
		case rest[0] == quote:
			p.rest = rest[1:]
			if !utf8.Valid(value) || strings.ContainsRune(string(value), utf8.RuneError) {
				return "", errors.New("the text is not valid UTF-8")
			}
			return string(value), nil
		case rest[0] != '\\' || quote == '`':
			value, rest = append(value, rest[0]), rest[1:]
		default:
			r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
			if err != nil {
				return "", fmt.Errorf(`unknown escape at %.6q; write a backslash as \\`, rest)
			}
			if rest = tail; multibyte {
				value = utf8.AppendRune(value, r)
			} else {
				value = append(value, byte(r))
			}
		}
	}
	return "", fmt.Errorf("the closing %c is missing", quote)
}

func (p *parser) identifier(colons bool) string {
	p.skipSpace()
	n := identifierLength(p.rest, colons)
	name := p.rest[:n]
	p.rest = p.rest[n:]
	return name
}

func (p *parser) take(token string) bool {
	p.skipSpace()
	var found bool
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) atQuote() bool {
	return !p.ended() && strings.IndexByte(quotes, p.rest[0]) >= 0
}

func (p *parser) ended() bool {
	p.skipSpace()
	return p.rest == ""
}

func (p *parser) skipSpace() {
	for {
		if p.rest = strings.TrimLeft(p.rest, " \t\r\n"); !strings.HasPrefix(p.rest, "#") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) next() string {
	if p.ended() {
		return "the end"
	}
	return fmt.Sprintf("%.20q", p.rest)
}
