package datadog

import (
	"time"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/api"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
)

// Datadog does not say how far it has got, and a point that is yet to come looks like no traffic.
// So a span is read only when it is old enough, and later points show that its own have arrived.

const (
	// lookback is how recent, in seconds, a sender's last point must be for more to be expected: two runs of a check.
	lookback = 30
	// longestHush is how many seconds a span waits when the baseline falls silent and nothing goes on. Traces take
	// another way in than heartbeats, and can stall alone. It is under the default of analysis.maxBlindDuration.
	longestHush = 600
	// oldestAccepted is the age in seconds beyond which Datadog takes no point.
	oldestAccepted = 3600
)

// heartbeat is sent by every Agent at each flush. It spans namespaces, and only the times of its points are used.
var heartbeat = query.Term{Aggregator: "max", Metric: "datadog.agent.running", Gauge: true}

// arrived is the time up to which points are usually there.
func (p *Provider) arrived(now time.Time) int64 {
	return floor(now.Add(-p.config.Delay).Unix(), resolution)
}

func behind(newest int64) error { return providers.BehindSince(1000 * newest) }

func (r *reader) checkArrival(w *window, s span) error {
	age := w.asked.Unix() - s.to
	if arrived := r.arrived(w.asked); s.to > arrived {
		return behind(arrived)
	} else if age >= oldestAccepted {
		return nil
	}
	var newest int64
	for _, all := range w.series {
		for _, series := range all {
			newest = max(newest, lastOf(series))
		}
	}
	if newest < s.to {
		return behind(min(newest, s.from))
	}
	silent, goesOn := r.silence(w, s)
	switch {
	case age < longestHush && silent[baseline] && !goesOn[baseline] && !goesOn[canary]:
		return behind(s.from)
	case age < seconds(r.config.MaxDelay) && (silent[baseline] || silent[canary]):
		// A canary that has fallen silent altogether is out of sight.
		return &providers.BehindError{Newest: time.Unix(s.from, 0), Stragglers: goesOn[canary] || goesOn[baseline] && !silent[canary]}
	}
	return nil
}

// sender is a pod, or an Agent where the series name no pod. Either can be late alone.
type sender struct {
	side           side
	instance, host string
}

// silence reports for each version whether a sender that had points in or just before the span has none after it,
// and whether any sender has some.
func (r *reader) silence(w *window, s span) (silent, goesOn [len(bothSides)]bool) {
	for _, m := range r.metrics {
		for _, in := range m.inputs {
			if !in.awaited {
				continue
			}
			last := map[sender]int64{}
			for _, series := range w.series[in.String()] {
				if side := in.side(series.Tags); side < unattributed {
					from := sender{side, series.Tags[in.instanceTag], series.Tags[hostTag]}
					last[from] = max(last[from], lastOf(series))
				}
			}
			for from, at := range last {
				silent[from.side] = silent[from.side] || s.from-lookback < at+w.Step && at < s.to
				goesOn[from.side] = goesOn[from.side] || at >= s.to
			}
		}
	}
	return silent, goesOn
}

func lastOf(series api.Series) (at int64) {
	for _, p := range series.Points {
		at = max(at, p.Time)
	}
	return at
}
