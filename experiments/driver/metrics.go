package driver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/steps"
)

// The answers that come from the metrics store.

const (
	// queryTimeout is two of the default intervals. A store that needs longer cannot keep up.
	queryTimeout = 30 * time.Second
	// explanationTimeout is short, because a verdict waits for it and stands without it.
	explanationTimeout = 5 * time.Second
)

var interrupted = rollout.Fault{Kind: rollout.Interrupted, Cause: steps.Cause{Clause: "the Experiment has changed"}}

func (t *tick) query() providers.Query { return t.inForce.Query(t.experiment.Namespace, t.target) }

func (t *tick) interval(waiting context.Context, need rollout.NeedInterval) rollout.Interval {
	if t.source == nil {
		source, err := t.Provider.Open(t.query())
		if err != nil {
			return intervalFault(err)
		}
		t.source = source
	}
	return read(waiting, t.source, need)
}

func read(waiting context.Context, source providers.Source, need rollout.NeedInterval) rollout.Interval {
	ctx, cancel := context.WithTimeout(waiting, queryTimeout)
	defer cancel()
	metrics, err := source.Read(ctx, need.Start, need.End)
	switch {
	case waiting.Err() != nil:
		return rollout.Interval{Fault: interrupted}
	case err != nil:
		return intervalFault(err)
	}
	_, glances := source.(providers.Glancer)
	return rollout.Interval{Metrics: metrics, Glances: glances}
}

func intervalFault(err error) rollout.Interval {
	interval := rollout.Interval{Fault: rollout.Fault{Kind: rollout.Unavailable, Cause: causeOf(preflight.MetricsFault(err))}}
	if behind, is := errors.AsType[*providers.BehindError](err); is {
		interval.Newest, interval.Stragglers, interval.GoesOn = behind.Newest, behind.Stragglers, behind.GoesOn
	}
	return interval
}

// requests counts by every metric that sees requests. It adds the preset's own count where the Experiment
// has none, because latency leaves out a canary that fails every request.
func (t *tick) requests(waiting context.Context, need rollout.NeedRequests) rollout.Requests {
	query := t.query()
	countsAll := func(m providers.Metric) bool { return m.Kind == judge.ErrorRate && m.Events == "" }
	if !slices.ContainsFunc(query.Metrics, countsAll) {
		all := providers.Metric{Metric: judge.Metric{Name: "all requests", Kind: judge.ErrorRate}}
		query.Metrics = append(slices.Clip(query.Metrics), all)
	}
	source, err := t.Provider.Open(query)
	if err != nil {
		return rollout.Requests{Fault: intervalFault(err).Fault}
	}
	interval := read(waiting, source, rollout.NeedInterval(need))
	requests := rollout.Requests{Fault: interval.Fault, Newest: interval.Newest}
	for _, m := range query.Metrics {
		requests.Include(m.Kind, interval.Metrics[m.Name])
	}
	return requests
}

// explanation follows an interval, so the source is open.
func (t *tick) explanation(waiting context.Context, need rollout.NeedExplanation) rollout.Explanation {
	ctx, cancel := context.WithTimeout(waiting, explanationTimeout)
	defer cancel()
	clause, _ := t.source.Explain(ctx, need.At)
	return rollout.Explanation(clause)
}
