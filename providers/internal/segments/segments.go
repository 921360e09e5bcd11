// Package segments finds what would keep a metric's segments from being judged.
package segments

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// Recent is the span of the samples that Findings is given.
const Recent = 5 * time.Minute

// mostSegments is where a label is taken to hold identifiers, whose series would soon outgrow any reply.
const mostSegments = 10 * judge.MaxSegments

// Labels returns those by which a metric is split.
func Labels(m providers.Metric) []string {
	if m.Segments == nil {
		return nil
	}
	return m.Segments.By
}

// PresetLabels returns those of all the preset's metrics of a kind, which one query serves.
func PresetLabels(q providers.Query, kind judge.Kind) (labels []string) {
	for _, m := range q.Metrics {
		if m.Kind == kind && m.UsesPreset() {
			labels = append(labels, Labels(m)...)
		}
	}
	return labels
}

// TooWide is the finding for metrics whose segments make an answer too large.
func TooWide(severity finding.Severity, cause string) providers.Finding {
	return providers.Finding{Code: "TooManySegments", Severity: severity,
		Message: cause + ". Segment by a label with fewer values, such as a route's pattern in place of its path."}
}

// Findings looks at the baseline's segments. Metrics with the same fault share a finding.
func Findings(metrics []providers.Metric, samples map[string]judge.Samples) (findings []providers.Finding) {
	present := map[string]bool{}
	for _, m := range metrics {
		for _, label := range Labels(m) {
			present[label] = present[label] || !lacksLabel(m, samples[m.Name], label)
		}
	}
	var names [][]string
	for _, m := range metrics {
		for _, f := range segmentFaults(m, samples[m.Name], present) {
			if m.Advisory {
				f.Severity = finding.Warning
			}
			i := slices.Index(findings, f)
			if i < 0 {
				i, findings, names = len(findings), append(findings, f), append(names, nil)
			}
			names[i] = append(names[i], m.Name)
		}
	}
	for i := range findings {
		findings[i].Message = "For " + strings.Join(names[i], ", ") + ", " + findings[i].Message
	}
	return findings
}

// segmentFaults takes the labels that some metric has, or may have. Its messages follow the metric's name.
func segmentFaults(m providers.Metric, samples judge.Samples, present map[string]bool) (faults []providers.Finding) {
	if m.Segments == nil || len(samples.Baseline) == 0 {
		return nil
	}
	for _, label := range m.Segments.By {
		if lacksLabel(m, samples, label) {
			// The spec's segments reach every metric, and not all need have the label.
			severity := finding.Error
			if present[label] && len(m.Segments.Required) == 0 {
				severity = finding.Warning
			}
			faults = append(faults, providers.Finding{Code: "SegmentLabelMissing", Severity: severity,
				Message: fmt.Sprintf("the baseline's series have no label %s, "+
					"so harm in one of its values would go unseen. "+
					"Add the label to the series, or correct segments.by.", label)})
		}
	}
	seen := map[string]bool{}
	for _, s := range samples.Baseline {
		seen[s.Segment] = true
	}
	delete(seen, "")
	switch count := fmt.Sprintf("the baseline has %d segments", len(seen)); {
	case faults != nil:
		return faults
	case len(seen) > mostSegments:
		faults = append(faults, TooWide(finding.Error, fmt.Sprintf("%s, and the limit is %d", count, mostSegments)))
	case len(seen) > judge.MaxSegments:
		faults = append(faults, TooWide(finding.Warning,
			fmt.Sprintf("%s; the busiest %d are judged one by one, and the rest together", count, judge.MaxSegments)))
	}
	for _, name := range m.Segments.Required {
		if !seen[name] {
			faults = append(faults, providers.Finding{Code: "SegmentIdle", Severity: finding.Warning,
				Message: fmt.Sprintf("the required segment %q has had no traffic in the last %.0f minutes, "+
					"and no step passes without it. "+
					"Correct segments.required, or send it requests.", name, Recent.Minutes())})
		}
	}
	return faults
}

// lacksLabel reports whether the baseline has data, and none of it has a value for one of the segments' labels.
// Where events and their total are two counters, each needs the label.
func lacksLabel(m providers.Metric, samples judge.Samples, label string) bool {
	at := slices.Index(m.Segments.By, label)
	var all, labelled judge.Sample
	for _, s := range samples.Baseline {
		size, values := m.Kind.Size(s), strings.Split(s.Segment, ",")
		all.Events, all.Total = all.Events+s.Events, all.Total+size
		if s.Segment != "" && (len(values) != len(m.Segments.By) || values[at] != "") {
			labelled.Events, labelled.Total = labelled.Events+s.Events, labelled.Total+size
		}
	}
	return all.Total > 0 && labelled.Total == 0 || m.Events != "" && all.Events > 0 && labelled.Events == 0
}
