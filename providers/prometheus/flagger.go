package prometheus

import (
	"fmt"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers"
)

var _ providers.FlaggerReader = (*Provider)(nil)

// FlaggerWeight allows for a scrape that sets its own namespace label, and so renames Flagger's.
func (*Provider) FlaggerWeight(since time.Time) string {
	terms := []string{
		`flagger_canary_weight{workload="{{ .Version }}",namespace="{{ .Namespace }}",exported_namespace=""}`,
		`flagger_canary_weight{workload="{{ .Version }}",exported_namespace="{{ .Namespace }}"}`,
	}
	for i, series := range terms {
		if !since.IsZero() {
			terms[i] = fmt.Sprintf("(%s and timestamp(%[1]s) >= %.3f)", series, float64(since.UnixMilli())/1000)
		}
	}
	return "max(" + strings.Join(terms, " or ") + ")"
}
