package prometheus

import (
	"context"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/counts"
)

var _ providers.Glancer = (*source)(nil)

// Glance reads no histogram, and does not ask how far the series have arrived. That is most of what a Read costs.
func (s *source) Glance(ctx context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	unwanted := func(m providers.Metric) bool { return m.Kind != judge.ErrorRate || m.Advisory }
	rates := *s
	rates.standard = slices.DeleteFunc(slices.Clone(s.standard), unwanted)
	rates.own = slices.DeleteFunc(slices.Clone(s.own), func(m ownMetric) bool { return unwanted(m.Metric) })
	// The watch awaits nothing of a span that it takes for so old.
	return rates.read(ctx, &watch{span: counts.Between(start, end), now: end.Add(longestLag)})
}
