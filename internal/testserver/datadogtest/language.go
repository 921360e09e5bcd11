package datadogtest

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	tagText   = `[\pL\pN_./-]+`
	valueText = `[\pL\pN_:./*-]+`
)

var (
	foreign = regexp.MustCompile(`[^\pL\pN:./-]+`)
	// Without as_count or fill(null) Datadog would interpolate, which the stand-in cannot.
	queryForm = regexp.MustCompile(`^(sum|avg|min|max|count)(?:\(v: v<=([0-9.]+)\))?:([\w.]+)\{([^{}]+)\}` +
		`(?: by \{([^{}]+)\})?\.(?:as_count\(\)|fill\(null\))\.rollup\((?:(sum|avg),)?(\d+)\)(?:,|$)`)
	isForm    = regexp.MustCompile(`^(` + tagText + `):(` + valueText + `)$`)
	notInForm = regexp.MustCompile(`^(` + tagText + `) NOT IN \(((?:` + valueText + `,?)+)\)$`)
)

// Stored returns a tag as Datadog keeps it.
func Stored(tag string) string {
	return strings.TrimSuffix(foreign.ReplaceAllString(strings.ToLower(tag), "_"), "_")
}

type condition func(tags map[string]string) bool

type query struct {
	text, space, metric, time string
	threshold                 float64
	conditions                []condition
	by                        []string
	rollup                    int64
}

func parse(text string) (queries []query, _ error) {
	for text != "" {
		m := queryForm.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("unable to parse %.200s", text)
		}
		q := query{text: strings.TrimSuffix(m[0], ","), space: m[1], threshold: math.Inf(1), metric: m[3], time: m[6]}
		if m[2] != "" {
			q.threshold, _ = strconv.ParseFloat(m[2], 64)
		}
		q.by = strings.FieldsFunc(m[5], func(r rune) bool { return r == ',' })
		q.rollup, _ = strconv.ParseInt(m[7], 10, 64)
		for part := range strings.SplitSeq(m[4], " AND ") {
			c := parseCondition(part)
			if c == nil {
				return nil, fmt.Errorf("unable to parse the filter %.200s", part)
			}
			q.conditions = append(q.conditions, c)
		}
		queries, text = append(queries, q), text[len(m[0]):]
	}
	return queries, nil
}

// parseCondition returns nil for what it does not know.
func parseCondition(text string) condition {
	if m := isForm.FindStringSubmatch(text); m != nil {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(m[2]), `\*`, ".*") + "$")
		return func(tags map[string]string) bool { return tags[m[1]] != "" && pattern.MatchString(tags[m[1]]) }
	}
	if m := notInForm.FindStringSubmatch(text); m != nil {
		return func(tags map[string]string) bool { return !slices.Contains(strings.Split(m[2], ","), tags[m[1]]) }
	}
	if rest, not := strings.CutPrefix(text, "NOT "); not && isForm.MatchString(rest) {
		is := parseCondition(rest)
		return func(tags map[string]string) bool { return !is(tags) }
	}
	if text == "*" {
		return func(map[string]string) bool { return true }
	}
	if !strings.HasPrefix(text, "(") || !strings.HasSuffix(text, ")") {
		return nil
	}
	var choices []condition
	for part := range strings.SplitSeq(text[1:len(text)-1], " OR ") {
		if choices = append(choices, parseCondition(part)); choices[len(choices)-1] == nil {
			return nil
		}
	}
	return func(tags map[string]string) bool {
		return slices.ContainsFunc(choices, func(c condition) bool { return c(tags) })
	}
}
