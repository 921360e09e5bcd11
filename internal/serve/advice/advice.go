// Package advice judges a rollout that another tool runs. It rebuilds the rollout from the
// metrics store for each question, so it stores nothing and any replica can answer.
package advice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// Question asks whether a rollout may go on.
type Question struct {
	Rules *spec.Rules
	Query providers.Query
	// Weights are the caller's steps, rising and ending in 100.
	Weights []float64
	// Weight is the one of them that the canary has now. At zero, the question is whether it may have all the traffic.
	Weight float64
	// WeightQuery reads a gauge in which the caller exports the weight, if it sends none.
	WeightQuery func(since time.Time) string
	// Asker tells apart the revisions and the hooks that ask about the same series.
	Asker string
	// DeadIsNameless says that requests which reach no pod of the canary carry nothing that names it.
	// Failures of no version then keep its rollout current, so that the judge can weigh them.
	DeadIsNameless bool
}

// Answer is a verdict on the rollout so far.
type Answer struct {
	// Outcome is Pass, Fail or Undecided.
	Outcome judge.Outcome `json:"outcome"`
	Message string        `json:"message"`
	// Since and Until bound the data that was judged, and Weight is the step that the data shows at its end.
	Since   time.Time        `json:"since,omitzero"`
	Until   time.Time        `json:"until,omitzero"`
	Weight  float64          `json:"weight,omitempty"`
	Metrics []judge.Evidence `json:"metrics,omitempty"`

	// Blindness is set when a canary that may have traffic could not be seen.
	Blindness string `json:"-"`
	// LacksData says that the store may be able to explain the answer.
	LacksData bool `json:"-"`
	// Cause is the clause in Message.
	Cause string `json:"-"`
}

// Undecided returns an answer that gives a clause as its cause.
func Undecided(format string, args ...any) Answer {
	return Answer{}.with(judge.Undecided, format, args...)
}

func (a Answer) with(outcome judge.Outcome, format string, args ...any) Answer {
	a.Outcome, a.Cause = outcome, fmt.Sprintf(format, args...)
	a.Message = fmt.Sprintf("%s: %s.", outcome, a.Cause)
	return a
}

// held keeps a failure, and gives any other answer a cause for being undecided.
func (a Answer) held(format string, args ...any) Answer {
	if a.Outcome == judge.Fail {
		return a
	}
	return a.with(judge.Undecided, format, args...)
}

// Adviser answers questions. It is safe for concurrent use.
type Adviser struct {
	Provider providers.Provider
	Clock    clock.Clock
	// MaxSpan is how far back it reads at most.
	MaxSpan time.Duration

	setUp  sync.Once
	cache  *cache
	spells spells
}

// inquiry is the work on one question.
type inquiry struct {
	Question
	*Adviser
	source providers.Source
	// end is the time up to which the intervals are read.
	now, end time.Time
	interval time.Duration
}

// Answer judges the canary's current rollout. An error means that the question cannot be turned into
// queries. A canary that cannot be seen is undecided, and fails after the rules' maxBlindDuration.
func (a *Adviser) Answer(ctx context.Context, q Question) (Answer, error) {
	source, err := a.open(q.Query)
	if err != nil {
		return Answer{}, err
	}
	in := inquiry{Question: q, Adviser: a, source: source, now: a.Clock.Now()}
	answer, err := in.follow(ctx)
	if err != nil {
		answer = blind("the metrics cannot be read: %v", err)
	}
	if a.spells.outlasts(q, answer.Blindness != "", in.now) {
		return answer.unseenFor(q.Rules.Plan.MaxBlind), nil
	}
	return answer, nil
}

func (a *Adviser) open(q providers.Query) (providers.Source, error) {
	source, err := a.Provider.Open(q)
	if err != nil {
		return nil, err
	}
	a.setUp.Do(func() { a.cache = newCache() })
	return a.cache.wrap(source, q), nil
}

// follow reads up to the rules' delay. If the store is further behind, it looks for harm in what has arrived.
func (in *inquiry) follow(ctx context.Context) (Answer, error) {
	survey, err := in.source.Survey(ctx, in.now)
	if err != nil {
		return Answer{}, err
	}
	interval, delay := in.Rules.Timing(survey)
	in.interval, in.end = interval, in.now.Add(-delay).Truncate(interval)
	answer, err := in.answer(ctx)
	behind, isBehind := errors.AsType[*providers.BehindError](err)
	if !isBehind || behind.Newest.IsZero() {
		return answer, err
	}
	lag := in.now.Sub(behind.Newest).Round(time.Second)
	cause := fmt.Sprintf("the metrics store is %s behind, with samples only up to %s, and analysis.delay allows for %s",
		lag, behind.Newest.UTC().Format(time.RFC3339), delay)
	in.end = behind.Newest.Truncate(interval)
	answer, err = in.answer(ctx)
	if answer.Outcome != judge.Fail && (err != nil || lag >= in.Rules.Plan.MaxBlind) {
		answer.Blindness = cause
	}
	return answer.held("%s", cause), nil
}

func (in *inquiry) answer(ctx context.Context) (Answer, error) {
	past, err := in.readBack(ctx, in.source, in.earliest(in.end, in.interval), in.end, in.interval)
	if err != nil {
		return Answer{}, err
	}
	reference, rollout := currentRollout(past)
	var answer Answer
	switch {
	case in.WeightQuery != nil:
		answer, err = in.answerByGauge(ctx, past, reference, rollout)
	case len(rollout) == 0:
		answer = in.silent(ctx, past, in.Weight)
	default:
		answer = in.judgeByShares(reference, rollout)
	}
	if answer.LacksData && answer.Outcome == judge.Undecided {
		if why, _ := in.source.Explain(ctx, in.end); why != "" { // the answer stands without it
			answer = answer.held("%s; %s", answer.Cause, why)
		}
	}
	return answer, err
}

// judgeByShares finds the steps in the requests. The canary has had no higher one than the caller names.
func (q Question) judgeByShares(reference, rollout []interval) Answer {
	reached := q.Weights
	if at := slices.Index(reached, q.Weight); at >= 0 {
		reached = reached[:at+1]
	}
	labelWeights(reference, rollout, reached)
	return q.judge(reference, rollout)
}

// earliest moves in jumps of half the span. A start that slid would begin a new test with each question.
func (a *Adviser) earliest(end time.Time, interval time.Duration) time.Time {
	half := max(a.MaxSpan/2, interval).Truncate(interval)
	return end.Truncate(half).Add(-half)
}
