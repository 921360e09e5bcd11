package promql

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
)

// MaxLength is the most bytes that a template may have.
const MaxLength = 16 << 10

const quotes = "\"'`"

// Values fill a template's placeholders. Pods is a regular expression, and the others are text.
type Values struct{ Version, Service, Namespace, Deployment, Pods string }

// Used says which placeholders stand in a template, outside its comments.
type Used struct{ Version, Service, Deployment, Pods bool }

// NamesVersion reports whether the template reads other series for each version.
func (u Used) NamesVersion() bool { return u.Version || u.Deployment || u.Pods }

const podsPlaceholder = ".Pods"

// Render fills placeholders such as {{ .Version }} in any PromQL.
// A value stays text: it is escaped for the string or regular expression that it lands in.
func Render(template string, values Values) (string, Used, error) {
	if len(template) > MaxLength {
		return "", Used{}, fmt.Errorf("%d bytes is more than the limit of %d", len(template), MaxLength)
	}
	var out strings.Builder
	var at position
	seen := map[string]bool{}
	for rest := template; rest != ""; {
		if !strings.HasPrefix(rest, "{{") {
			n := at.advance(rest)
			out.WriteString(rest[:n])
			rest = rest[n:]
			continue
		}
		name, tail, closed := strings.Cut(rest[2:], "}}")
		if !closed {
			return "", Used{}, errors.New("{{ has no closing }}")
		}
		name = strings.Trim(name, " \t\r\n-")
		value, err := values.lookUp(name)
		if err == nil {
			value, err = at.escape(value, name == podsPlaceholder)
		}
		if err != nil {
			return "", Used{}, err
		}
		seen[name] = seen[name] || !at.comment
		out.WriteString(value)
		rest = tail
	}
	return out.String(), Used{seen[".Version"], seen[".Service"], seen[".Deployment"], seen[podsPlaceholder]}, nil
}

func (v Values) lookUp(name string) (string, error) {
	byName := map[string]string{
		".Version": v.Version, ".Service": v.Service, ".Namespace": v.Namespace, ".Deployment": v.Deployment,
		podsPlaceholder: v.Pods,
	}
	if value, known := byName[name]; known {
		return value, nil
	}
	return "", fmt.Errorf("unknown placeholder %.40q; use {{ .Version }}, {{ .Pods }}, {{ .Deployment }}, "+
		"{{ .Service }} or {{ .Namespace }}", name)
}

// position is what surrounds a place in a query. Prometheus's lexer cannot tell: a template is not yet PromQL,
// and may be in another store's dialect.
type position struct {
	quote   byte // the open quote, or zero
	comment bool
	pattern bool // after =~ or !~
	escaped bool // after a backslash in a string
}

// advance moves past the start of rest and returns how many bytes that was.
func (p *position) advance(rest string) int {
	switch c := rest[0]; {
	case p.comment:
		p.comment = c != '\n'
	case p.escaped:
		p.escaped = false
	case p.quote != 0 && c == p.quote:
		p.quote, p.pattern = 0, false
	case p.quote != 0:
		p.escaped = c == '\\' && p.quote != '`'
	case c == '#':
		p.comment = true
	case strings.IndexByte(quotes, c) >= 0:
		p.quote = c
	case strings.HasPrefix(rest, Match.String()), strings.HasPrefix(rest, NotMatch.String()):
		p.pattern = true
		return 2
	}
	return 1
}

func (p *position) escape(value string, isPattern bool) (string, error) {
	switch {
	case p.comment:
		return "", nil
	case p.escaped:
		return "", errors.New("a placeholder cannot follow a backslash")
	case isPattern && (p.quote == 0 || !p.pattern):
		return "", errors.New(`{{ .Pods }} is a regular expression; match it with =~, as in pod=~"{{ .Pods }}"`)
	case p.quote == 0 && !model.LegacyValidation.IsValidLabelName("_"+value):
		return "", fmt.Errorf("%q cannot be part of a name; put the placeholder in a quoted label value", value)
	case p.quote == 0:
		return value, nil
	case p.pattern && !isPattern:
		value = regexp.QuoteMeta(value)
	}
	if p.quote == '`' {
		if strings.Contains(value, "`") {
			return "", fmt.Errorf("%q cannot stand between backticks; use double quotes", value)
		}
		return value, nil
	}
	quoted := strconv.Quote(value)
	return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), nil
}
