package advice

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// A caller that exports its weight changes it only after a pass, so a sample taken while it waits is the true one.

const (
	gaugeMetric = "flagger_canary_weight"
	// noWeight stands for a gauge that has no sample.
	noWeight = -1.0
	// staleAfter is two of Prometheus's default scrape intervals. An older sample says nothing of the present.
	staleAfter = 2 * time.Minute
	// justNow is half of Flagger's least interval. A younger sample was taken after its previous round.
	justNow = 5 * time.Second
	// longestWait for a sample leaves room to answer within a minute's timeout, and pollEvery is how often it looks.
	longestWait, pollEvery = 40 * time.Second, time.Second
)

// gauge is the query for the weight. With a time, it leaves out older samples.
func (q Question) gauge(since time.Time) providers.Query {
	query := q.Query
	query.Metrics = []providers.Metric{{
		Metric: judge.Metric{Name: gaugeMetric, Kind: judge.Gauge}, Query: q.WeightQuery(since),
	}}
	return query
}

func weightIn(metrics map[string]judge.Samples) float64 {
	if samples := metrics[gaugeMetric].Canary; len(samples) > 0 && samples[0].Value >= 0 && samples[0].Value <= 100 {
		return math.Ceil(samples[0].Value)
	}
	return noWeight
}

// weightSince reads the newest weight, if it was sampled at the given time or later.
func (a *Adviser) weightSince(ctx context.Context, q Question, since time.Time) (float64, error) {
	source, err := a.Provider.Open(q.gauge(since))
	if err != nil {
		return noWeight, err
	}
	at := a.Clock.Now()
	metrics, err := source.Read(ctx, at.Add(-time.Second), at)
	// A store is always behind the very present.
	if behind, is := errors.AsType[*providers.BehindError](err); is && behind.Newest.Before(since) {
		return noWeight, nil
	} else if is {
		metrics, err = source.Read(ctx, behind.Newest.Add(-time.Second), behind.Newest)
	}
	return weightIn(metrics), err
}

// Confirm lets a pass stand only if the gauge shows its weight in a sample of the time since the caller asked.
// It waits for the next scrape if it must.
func (a *Adviser) Confirm(ctx context.Context, q Question, pass Answer, asked time.Time) Answer {
	weight, err := a.weightSince(ctx, q, asked.Add(-justNow))
	waited := false
	for ; weight == noWeight && err == nil && a.Clock.Since(asked) < longestWait; waited = true {
		if err = a.sleep(ctx, pollEvery); err == nil {
			weight, err = a.weightSince(ctx, q, asked)
		}
	}
	if waited && weight == pass.Weight && err == nil {
		// After a wait the caller's next round may follow at once, and must not take this sample for its own.
		err = a.sleep(ctx, justNow)
	}
	switch {
	case err != nil && ctx.Err() == nil:
		return pass.held("the weight cannot be read: %v", err)
	case err != nil || weight == noWeight:
		return pass.held("%s was not scraped in the %s since the question, so its %g%% may be stale; "+
			"scrape it more often, or lengthen the hook's timeout",
			gaugeMetric, a.Clock.Since(asked).Round(time.Second), pass.Weight)
	case weight != pass.Weight:
		return pass.held("the weight has gone from %g%% to %g%%, which has yet to be judged", pass.Weight, weight)
	}
	return pass
}

func (a *Adviser) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-a.Clock.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// weightsFrom reads the gauge at the end of each interval from a time on. A gap keeps the weight before it.
func (in *inquiry) weightsFrom(ctx context.Context, from time.Time) ([]float64, error) {
	source, err := in.open(in.gauge(time.Time{}))
	if err != nil {
		return nil, err
	}
	var weights []float64
	weight := noWeight
	for o, err := range history.Read(ctx, source, history.Span{From: from, To: in.end, Interval: in.interval}) {
		if err != nil {
			return nil, err
		}
		if read := weightIn(o.Metrics); read != noWeight {
			weight = read
		}
		weights = append(weights, weight)
	}
	return weights, nil
}

// answerByGauge takes the steps from the caller's gauge. Harm fails at any weight, known or not.
func (in *inquiry) answerByGauge(ctx context.Context, past, reference, rollout []interval) (Answer, error) {
	weight, err := in.weightSince(ctx, in.Question, in.now.Add(-staleAfter))
	if err != nil {
		return Answer{}, err
	}
	const unknown = "the canary's weight is unknown, because the metrics store has no recent %s of %s; scrape Flagger's metrics"
	switch {
	case weight == noWeight && len(rollout) == 0:
		return blind(unknown, gaugeMetric, in.Query.Canary.Name), nil
	case weight == noWeight:
		return in.judgeByShares(reference, rollout).held(unknown, gaugeMetric, in.Query.Canary.Name), nil
	case weight == 0:
		return in.atZero(ctx, reference, rollout)
	}
	var answer Answer
	if len(rollout) == 0 {
		answer, err = in.silentAt(ctx, past, weight)
	} else {
		answer, err = in.judgeAt(ctx, weight, reference, rollout)
	}
	if !slices.Contains(in.Weights, weight) {
		answer = answer.held("the weight is %g%%, which is not among the hook's steps, %v; list every weight of the Canary",
			weight, in.Weights)
	}
	return answer, err
}

func (in *inquiry) judgeAt(ctx context.Context, weight float64, reference, rollout []interval) (Answer, error) {
	weights, err := in.weightsFrom(ctx, rollout[0].Start)
	if err != nil {
		return Answer{}, err
	}
	if reference, rollout = labelFrom(weights, reference, rollout); len(rollout) == 0 {
		return Undecided("the weight is %g%%, and its requests have not been scraped yet", weight), nil
	}
	q := in.Question
	q.Weight = weight
	return q.judge(reference, rollout), nil
}

func unstarted() Answer {
	return Answer{}.with(judge.Pass, "the canary has no traffic yet, and its first step needs no evidence")
}

// silentAt fails a canary that the gauge shows to have had a weight, and no request, for as long as the rules allow.
func (in *inquiry) silentAt(ctx context.Context, past []interval, weight float64) (Answer, error) {
	answer, limit := in.silent(ctx, past, weight), in.Rules.Plan.MaxBlind
	if answer.Blindness == "" || limit > in.MaxSpan {
		return answer, nil
	}
	span := history.Span{From: in.end.Add(-limit).Truncate(in.interval), To: in.end, Interval: in.interval}
	weights, err := in.weightsFrom(ctx, span.From)
	if err != nil || len(weights) == 0 || slices.Min(weights) <= 0 {
		return answer, err
	}
	for o, err := range history.Read(ctx, in.source, span) {
		if err != nil || in.trafficOf(o).canary > 0 {
			return answer, err
		}
	}
	return answer.unseenFor(limit), nil
}

// atZero answers while the gauge says 0. Any requests of the canary are then a test's, or the last
// of a revision that has lost its weight, or else the gauge is wrong.
func (in *inquiry) atZero(ctx context.Context, reference, rollout []interval) (Answer, error) {
	if len(rollout) == 0 {
		return unstarted(), nil
	}
	weights, err := in.weightsFrom(ctx, rollout[0].Start)
	if err != nil {
		return Answer{}, err
	}
	from := len(weights)
	for from > 0 && weights[from-1] <= 0 {
		from--
	}
	withdrawn := from > 0
	if withdrawn {
		from++ // that interval holds the shift
	}
	if from >= len(rollout) {
		return unstarted(), nil
	}
	switch answer := in.judgeByShares(reference, rollout[from:]); {
	case answer.Outcome == judge.Fail && !withdrawn:
		return answer, nil
	case answer.Outcome == judge.Fail:
		// The question may be about the next revision, whose pods have not been seen yet.
		return answer.with(judge.Undecided, "the canary has lost its weight, and its pods still fail requests"), nil
	case isRouted(reference, rollout[from:], in.Weights[0]):
		return answer.held("%s is 0, but the canary has requests that the baseline has lost, so that value may be stale",
			gaugeMetric), nil
	}
	return unstarted(), nil
}

// labelFrom gives each interval the gauge's weight. The rollout begins where that last fell, or rose from 0.
func labelFrom(weights []float64, reference, rollout []interval) (before, after []interval) {
	start := len(weights)
	for start > 0 && weights[start-1] > 0 && (start == len(weights) || weights[start-1] <= weights[start]) {
		start--
	}
	for i := start; i < len(rollout); i++ {
		if rollout[i].Weight = weights[i]; i == start || weights[i] != weights[i-1] {
			rollout[i].Shifted = rollout[i].Start
		}
	}
	// The gauge is scraped at its own times, so the intervals just before it rose may hold routed requests.
	idleUntil := max(0, start-liveIntervals)
	idleFrom := idleUntil
	for idleFrom > 0 && weights[idleFrom-1] == 0 {
		idleFrom--
	}
	return slices.Concat(reference, rollout[idleFrom:idleUntil]), rollout[start:]
}
