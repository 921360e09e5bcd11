package prospect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/internal/forecast"
	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/providers"
)

// maxIntervals is a day at the usual interval. The whole history is held in memory.
const maxIntervals = 5760

// Past is a baseline's history, ready for a forecast.
type Past struct {
	forecast.Input
	// Notes are what the store has to say of the series.
	Notes []string
}

// ReadPast reads the baseline's last stretch of this length, and tells progress of each interval.
func (p Prospect) ReadPast(
	ctx context.Context, provider providers.Provider, now time.Time, length time.Duration,
	progress func(done, total int),
) (past Past, err error) {
	run, err := p.run(ctx, now)
	if err != nil {
		return past, fmt.Errorf("finding the baseline in the route: %w", err)
	}
	source, err := provider.Open(p.Rules.Query(p.Experiment.Namespace, run))
	if err != nil {
		return past, fmt.Errorf("spec.%w", err)
	}
	survey, err := source.Survey(ctx, now)
	if err != nil {
		return past, err
	}
	for _, f := range survey.Findings {
		past.Notes = append(past.Notes, f.Message)
	}
	past.Judge, past.Plan = p.Rules.Judge, p.Rules.Plan
	past.Interval, past.Delay = p.Rules.Timing(survey)
	end := now.Add(-past.Delay).Truncate(past.Interval)
	span := history.Span{From: end.Add(-length.Truncate(past.Interval)), To: end, Interval: past.Interval}
	if span.Len() > maxIntervals {
		return past, fmt.Errorf("--history: %s is more than the limit of %d intervals of %s",
			forecast.Duration(length), maxIntervals, past.Interval)
	}
	if span, err = history.Arrived(ctx, source, span); err != nil {
		return past, fmt.Errorf("reading the history: %w", err)
	}
	for o, err := range history.Read(ctx, source, span) {
		// A store may still await a pod that fell silent shortly before the end.
		if _, behind := errors.AsType[*providers.BehindError](err); behind && len(past.History) > 0 {
			break
		} else if err != nil {
			return past, err
		}
		past.History = append(past.History, o)
		progress(len(past.History), span.Len())
	}
	return past, nil
}
