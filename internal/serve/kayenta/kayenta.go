// Package kayenta gives the labels and scores of Kayenta's NetflixACAJudge, for teams whose
// pipelines and thresholds depend on them. It shares only the rank test with Gavel's own judge.
package kayenta

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gavel-judge/gavel/internal/formats/suggest"
)

// judgeName is the judge whose rules these are.
const judgeName = "NetflixACAJudge-v1.0"

// Label is what a metric or a run is classified as.
type Label string

// The labels of a run. A metric may have Pass too.
const (
	Pass     Label = "Pass"
	Marginal Label = "Marginal"
	Fail     Label = "Fail"
)

const (
	high         Label = "High"
	low          Label = "Low"
	noData       Label = "Nodata"
	noDataFails  Label = "NodataFailMetric"
	unclassified Label = "Error"
)

// Result is Kayenta's judge result.
type Result struct {
	JudgeName   string         `json:"judgeName"`
	Results     []metricResult `json:"results"`
	GroupScores []groupScore   `json:"groupScores"`
	Score       Score          `json:"score"`
}

// Score is a run's or a group's, from 0 to 100.
type Score struct {
	Value  number `json:"score"`
	Label  Label  `json:"classification"`
	Reason string `json:"classificationReason"`
}

type groupScore struct {
	Name string `json:"name"`
	Score
}

type metricResult struct {
	Name       string            `json:"name"`
	ID         string            `json:"id"`
	Tags       map[string]string `json:"tags"`
	Groups     []string          `json:"groups"`
	Label      Label             `json:"classification"`
	Reason     string            `json:"classificationReason,omitempty"`
	Control    sideMetadata      `json:"controlMetadata"`
	Experiment sideMetadata      `json:"experimentMetadata"`
	Metadata   *resultMetadata   `json:"resultMetadata,omitempty"`
	Critical   bool              `json:"critical"`
	Muted      bool              `json:"muted"`
}

type sideMetadata struct {
	Stats summary `json:"stats"`
}

type resultMetadata struct {
	Ratio number `json:"ratio"`
}

// Judge classifies each pair and scores the run. It stops between pairs when the context ends.
func (r *Request) Judge(ctx context.Context) (*Result, error) {
	metrics := map[string]*metric{}
	for i, m := range slices.Backward(r.Config.Metrics) {
		metrics[m.Name] = &r.Config.Metrics[i] // the first of a name counts
	}
	result := &Result{JudgeName: judgeName, Results: []metricResult{}}
	size := 0
	for i, p := range r.Pairs {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		m := metrics[p.Name]
		if m == nil {
			return nil, fmt.Errorf("metricSetPairList[%d].name: canaryConfig has no metric %.100q%s",
				i, p.Name, hint(p.Name, metrics))
		}
		if size += resultSize(m, p); size > maxResultMiB<<20 {
			return nil, fmt.Errorf("metricSetPairList[%d]: the results, with their tags and groups, pass the limit of %d MiB",
				i, maxResultMiB)
		}
		if o := m.Analysis.Canary.Outliers; o.Strategy == "remove" && o.Factor != nil && *o.Factor <= 0 {
			return nil, fmt.Errorf("metric %.100q: outliers.outlierFactor: must be above 0", m.Name)
		}
		result.Results = append(result.Results, classify(m, p))
	}
	result.GroupScores, result.Score = score(result.Results, r.Config.Classifier.GroupWeights, r.Thresholds)
	return result, nil
}

func hint(name string, metrics map[string]*metric) string {
	size := 0
	for known := range metrics {
		size += len(known)
	}
	if size > maxHintBytes {
		return ""
	}
	return "; " + suggest.Hint(name, slices.Collect(maps.Keys(metrics)))
}

// Warnings name the first options that have an unknown value, which Kayenta silently takes for the default.
func (r *Request) Warnings() (warnings []string) {
	for _, m := range r.Config.Metrics {
		check := func(option, value string, choices ...string) {
			if len(warnings) < maxWarnings && value != "" && !slices.Contains(choices, value) {
				warnings = append(warnings, fmt.Sprintf("metric %.100q: %s: %.100q counts as %q, as in Kayenta; %s",
					m.Name, option, value, choices[0], suggest.Hint(value, choices)))
			}
		}
		o := m.Analysis.Canary
		check("direction", o.Direction, "either", "increase", "decrease")
		check("nanStrategy", o.NaNStrategy, "remove", "replace")
		check("outliers.strategy", o.Outliers.Strategy, "keep", "remove")
		check("effectSize.measure", o.EffectSize.Measure, "meanRatio", "cles")
	}
	return warnings
}
