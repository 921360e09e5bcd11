package query_test

import (
	"regexp"
	"testing"

	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
)

// FuzzParse holds that no selector and no value gives more than one metric with filters that must all hold.
func FuzzParse(f *testing.F) {
	for _, seed := range [][2]string{
		{"sum:a.b{v:{{ .Version }},!c:d_*}", "V1+x"}, {"a{v:{{.Version}}}", "x},sum:b{*"}, {"a{v:{{ .Version }}}", "* OR b:c"},
		{"a", ""}, {"a{b:c} by {d}", ""}, {"a{b:*_}", ""},
	} {
		f.Add(seed[0], seed[1])
	}
	const filter = `(NOT )?[\pL\pN_./-]+:[\pL\pN_:./*-]+`
	plain := regexp.MustCompile(`^\w*:[\w.]+\{(\*|` + filter + `( AND ` + filter + `)*)\}\.as_count\(\)$`)
	wildcard := regexp.MustCompile(`\*`)
	f.Fuzz(func(t *testing.T, text, value string) {
		term, versioned, err := query.Parse(text, func(string) (string, bool, error) { return value, true, nil })
		if err != nil {
			return
		}
		if got := term.String(); !plain.MatchString(got) || versioned && wildcard.MatchString(got) && !wildcard.MatchString(text) {
			t.Errorf("%q with %q gives %s", text, value, got)
		}
	})
}
