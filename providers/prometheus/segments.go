package prometheus

import (
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// splitBy returns the tally with a row for each value of more labels.
func splitBy(t counts.Tally, labels []string) counts.Tally {
	t.Split = slices.Clip(t.Split)
	for _, label := range labels {
		if !slices.Contains(t.By, label) && !slices.Contains(t.Split, label) {
			t.Split = append(t.Split, label)
		}
	}
	return t
}

func segmentOf(labels store.Labels, by []string) string {
	if by == nil {
		return ""
	}
	values := make([]string, len(by))
	for i, name := range by {
		values[i] = labels.Get(name)
	}
	return judge.SegmentName(values...)
}

// outcomeLabels hold a version or an outcome in the presets' series.
var outcomeLabels = []string{
	"destination_version", revisionLabel, workloadLabel, knativeRevisionLabel, "revision_name", "predictor_name",
	clusterLabel, "service_version", codeLabel, grpcLabel, flagsLabel, "code", "response_code_class",
	"envoy_response_code", "http_response_status_code", "rpc_response_status_code", "rpc_grpc_status_code", "error_type",
}

// proxyLabels do so only in one preset's series. Elsewhere they may well describe the request.
var proxyLabels = map[string][]string{
	presetNginx:   {"status", "canary", "service", "exported_service"},
	presetTraefik: {"service", "exported_service"},
}

// checkSegments refuses labels within whose values the versions cannot be compared. Its errors begin with a field.
func checkSegments(q providers.Query, m providers.Metric, refused []string) error {
	refused = slices.Concat(refused, instanceLabels(q.Telemetry), usualInstanceLabels,
		[]string{"le", "__name__", q.Telemetry.VersionLabel})
	for _, label := range segments.Labels(m) {
		if slices.Contains(refused, label) || slices.Contains(refused, spelling{}.of(label)) {
			return fmt.Errorf("segments: %s tells the version, the pod or the outcome of %s, so the versions cannot be "+
				"compared within its values; name a label that describes the request", label, m.Name)
		}
	}
	return nil
}

// outcomeLabels returns those that a metric's selectors do not all match alike.
func (m *ownMetric) outcomeLabels() (labels []string) {
	members := slices.Concat(m.tallies[baseline].Members, m.tallies[canary].Members)
	for _, member := range members {
		for _, matcher := range member.Selector.Matchers {
			lacks := func(other counts.Member) bool { return !slices.Contains(other.Selector.Matchers, matcher) }
			if slices.ContainsFunc(members, lacks) && !isOwnerLabel(matcher.Label) {
				labels = append(labels, matcher.Label)
			}
		}
	}
	return labels
}

func hasSegments(m providers.Metric) bool { return m.Segments != nil }
