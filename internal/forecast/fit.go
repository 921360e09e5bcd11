package forecast

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const (
	// usualWithin trades a quick rollout for tight tolerances. Chosen.
	usualWithin = 30 * time.Minute
	// Tolerances are searched from a sixteenth of the given one to 64 times it, in rungs of a quarter of a doubling.
	lowestRung, highestRung = -16, 24
	// searchRollouts try each rung of one metric. The answer is then tried on more, with all metrics.
	// Chosen: fewer are quicker, and leave more for that last try to mend.
	searchRollouts = 20
)

// target is the time to fit tolerances to.
func (s simulation) target(asked time.Duration) (time.Duration, error) {
	var shortest time.Duration
	for _, step := range s.plan.Steps {
		shortest += (step.MinDuration + s.delay + s.interval - 1).Truncate(s.interval)
	}
	if asked == 0 {
		return max(usualWithin, 2*shortest), nil
	}
	if asked < shortest {
		return 0, fmt.Errorf("no tolerance fits %s, because the steps' least durations and the reading delay take %s",
			Duration(asked), Duration(shortest))
	}
	return asked, nil
}

// fit finds each metric's tightest tolerance with which the whole rollout is done in time.
func (s simulation) fit(ctx context.Context, p *past, within time.Duration) (map[string]*Tolerance, error) {
	s.plan.Budget = 0 // with one, any tolerance would fit
	var fitting []judge.Metric
	var rungs []int
	for _, m := range p.metrics {
		low, high := lowestRung, highestRung+1
		for low < high {
			middle := low + (high-low)/2
			fits, err := s.with(scaled(m, middle)).fits(ctx, p, within, searchRollouts)
			if err != nil {
				return nil, err
			}
			if fits {
				high = middle
			} else {
				low = middle + 1
			}
		}
		if low <= highestRung {
			fitting, rungs = append(fitting, m), append(rungs, low)
		}
	}
	// Nobody should be told to loosen tolerances that fit as they are.
	ceiling := math.MaxInt
	if fits, err := s.fits(ctx, p, within, rollouts); err != nil {
		return nil, err
	} else if fits {
		ceiling = 0
	}
	// Metrics that each fit may not fit together, since a step waits for the last of them.
	for wider := 0; len(fitting) > 0 && wider <= highestRung; wider++ {
		metrics, tolerances := slices.Clone(fitting), map[string]*Tolerance{}
		for i, m := range fitting {
			metrics[i] = scaled(m, min(rungs[i]+wider, ceiling))
			tolerances[m.Name] = new(Tolerance(metrics[i].Tolerance))
		}
		if fits, err := s.with(metrics...).fits(ctx, p, within, rollouts); fits || err != nil {
			return tolerances, err
		}
	}
	return nil, nil
}

func (s simulation) with(metrics ...judge.Metric) simulation {
	s.config.Metrics = metrics
	return s
}

// fits reports whether nine rollouts in ten are promoted in time, with no step over its longest duration.
func (s simulation) fits(ctx context.Context, p *past, within time.Duration, count int) (bool, error) {
	outcomes, err := s.identical(ctx, p, count, int(within/s.interval))
	promoted := slices.DeleteFunc(outcomes, func(o outcome) bool { return o.state.Phase != steps.Promoted })
	return float64(len(promoted)) >= slowShare*float64(count), err
}

// scaled gives a metric the tolerance of a rung, in two digits.
func scaled(m judge.Metric, rung int) judge.Metric {
	if rung == 0 {
		return m
	}
	for _, amount := range []*float64{&m.Tolerance.Relative, &m.Tolerance.Absolute} {
		*amount, _ = strconv.ParseFloat(strconv.FormatFloat(*amount*math.Exp2(float64(rung)/4), 'g', 2, 64), 64)
	}
	if m.Kind.IsShare() {
		m.Tolerance.Absolute = min(m.Tolerance.Absolute, 0.5)
	}
	return m
}
