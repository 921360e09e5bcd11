package counts

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// target is what a scrape target's own series say of it.
type target struct {
	// up and proxy hold the times of the scrapes that succeeded, and of those that reached an Envoy.
	up, proxy []int64
	// proxyAge and processAge are keyed by the time of the scrape.
	proxyAge, processAge map[int64]time.Duration
}

// targets are keyed by job and instance.
type targets map[string]*target

func (ts targets) of(f *family) *target {
	if t := ts[keyOf(f.labels, jobLabel, instanceLabel)]; t != nil {
		return t
	}
	return &target{}
}

// age prefers the proxy's, since Istio serves its metrics together with those of the application.
func (t *target) age(at int64) (age time.Duration, known bool) {
	if age, known = t.proxyAge[at]; !known {
		age, known = t.processAge[at]
	}
	return age, known
}

// scrapesBefore counts the scrapes that succeeded earlier in the window.
func (t *target) scrapesBefore(at int64) int {
	_, up := between(t.up, Span{0, at})
	_, proxy := between(t.proxy, Span{0, at})
	return max(up, proxy)
}

// readTargets reads the targets of some families.
func (r Reader) readTargets(ctx context.Context, window Span, families []*family) (targets, error) {
	const up, uptime, started = "up", "envoy_server_uptime", "process_start_time_seconds"
	found := targets{}
	families = slices.DeleteFunc(slices.Clone(families), func(f *family) bool {
		return f.labels.Get(instanceLabel) == ""
	})
	if len(families) == 0 {
		return found, nil
	}
	// Not every store takes a pattern for the name, so each metric has its own query.
	for _, name := range []string{up, uptime, started} {
		query := promql.Selector{Name: name}.With(addressesOf(families)).Over(window.Length())
		err := r.Client.Query(ctx, query, time.UnixMilli(window.End), func(s store.Series) {
			key := keyOf(s.Labels, jobLabel, instanceLabel)
			if found[key] == nil {
				found[key] = &target{proxyAge: map[int64]time.Duration{}, processAge: map[int64]time.Duration{}}
			}
			t := found[key]
			for _, p := range s.Points {
				switch {
				case math.IsNaN(p.Value):
				case name == uptime:
					t.proxy, t.proxyAge[p.Time] = append(t.proxy, p.Time), time.Duration(p.Value)*time.Second
				case name == started:
					t.processAge[p.Time] = time.UnixMilli(p.Time).Sub(time.Unix(int64(p.Value), 0))
				case p.Value == 1:
					t.up = append(t.up, p.Time)
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// between returns the earliest of the times that lie strictly inside the span, and how many do.
func between(times []int64, span Span) (earliest int64, n int) {
	for _, t := range times {
		if span.Start < t && t < span.End {
			if n++; n == 1 || t < earliest {
				earliest = t
			}
		}
	}
	return earliest, n
}
