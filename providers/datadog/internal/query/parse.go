package query

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Values fill the placeholders of a selector, by names such as "Version".
type Values func(name string) (value string, namesVersion bool, err error)

var (
	placeholder  = regexp.MustCompile(`\{\{-?\s*\.?([^{}]*?)\s*-?\}\}`)
	selectorForm = regexp.MustCompile(`(?s)^(?:(sum|count|avg|min|max):)?([^\s{}]+)\s*(?:\{(.*)\})?$`)
	metricName   = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_.]{0,199}$`)
	tagName      = regexp.MustCompile(`^\pL[\pL\pN_./-]*$`)
)

const example = "such as shop.orders{version:{{ .Version }},!result:ok}"

// IsMetric reports whether a metric can have this name.
func IsMetric(name string) bool { return metricName.MatchString(name) }

// Parse reads a metric's name with filters that must all hold, and perhaps an aggregator in front.
// It also reports whether a filter keeps the series to one version.
func Parse(text string, values Values) (t Term, namesVersion bool, err error) {
	parts := selectorForm.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || !IsMetric(parts[2]) || strings.ContainsAny(placeholder.ReplaceAllString(parts[3], ""), "{}") {
		return t, false, fmt.Errorf("%.100q is not one Datadog metric with its tags, %s; "+
			"Gavel adds the grouping and the functions", text, example)
	}
	t.Aggregator, t.Metric = parts[1], parts[2]
	if scope := strings.TrimSpace(parts[3]); scope != "" && scope != "*" {
		t.Filters, namesVersion, err = ParseFilters(scope, values)
	}
	return t, namesVersion, err
}

// ParseFilters reads a list such as "env:prod,!route:/internal*".
func ParseFilters(text string, values Values) (filters []Filter, namesVersion bool, _ error) {
	for item := range strings.SplitSeq(text, ",") {
		rest, not := strings.CutPrefix(strings.TrimSpace(item), "!")
		tag, template, _ := strings.Cut(rest, ":")
		foreign := func(r rune) bool { return !inTag(r) && r != '*' }
		if !tagName.MatchString(tag) || template == "" || strings.ContainsFunc(placeholder.ReplaceAllString(template, ""), foreign) {
			return nil, false, fmt.Errorf("%.100q is not a Datadog filter such as env:prod, !env:prod or env:prod*; "+
				"join filters with commas, and write a value as Datadog shows it", strings.TrimSpace(item))
		}
		value, versioned, err := fill(tag, template, values)
		if err != nil {
			return nil, false, err
		}
		filters = append(filters, Filter{Tag: Normalize(tag), Values: []string{value}, Not: not})
		namesVersion = namesVersion || versioned && !not
	}
	return filters, namesVersion, nil
}

// fill keeps a template's wildcards, and lets no placeholder's value add one.
func fill(tag, template string, values Values) (value string, versioned bool, err error) {
	pieces := strings.Split(template, "*")
	for i := range pieces {
		pieces[i] = placeholder.ReplaceAllStringFunc(pieces[i], func(match string) string {
			text, namesVersion, fault := values(placeholder.FindStringSubmatch(match)[1])
			if versioned = versioned || namesVersion; err == nil {
				err = fault
			}
			return text
		})
		// An underscore at the end of a tag is dropped, and one before a wildcard is not.
		if i < len(pieces)-1 {
			pieces[i] = strings.TrimSuffix(Value(tag, pieces[i]+"."), ".")
		} else {
			pieces[i] = Value(tag, pieces[i])
		}
	}
	switch value = strings.Join(pieces, "*"); {
	case err != nil:
	case value == "":
		err = fmt.Errorf("the value of the tag %.100s is empty", tag)
	case versioned && len(pieces) > 1:
		err = errors.New("a wildcard beside the version's name could match both versions; remove it")
	}
	return value, versioned, err
}
