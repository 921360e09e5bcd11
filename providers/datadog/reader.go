package datadog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/api"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
)

const (
	// stepsAhead are fetched with an old span, so that an hour of history takes one call and not one for each interval.
	stepsAhead = 120
	// stepsBack are fetched with it too, since a history asks for this many intervals at once, in any order.
	stepsBack = 8
)

// reader fetches some metrics together. It keeps its last answer, which may hold the next spans too.
type reader struct {
	*source
	metrics []metric
	// terms begin with those that show what has arrived, so that the others' answers are no older.
	terms []query.Term

	last atomic.Pointer[window]
	// turn guards narrow. It is held during a call, so that spans which are asked for together share one.
	turn chan struct{}
	// narrow is set once an answer with the steps ahead was too large.
	narrow bool
}

// window is Datadog's answer for a stretch of time, by the text of each term.
type window struct {
	api.Grid
	asked  time.Time
	series map[string][]api.Series
}

func (s *source) newReader(metrics []metric) *reader {
	first, rest := []query.Term{heartbeat}, []query.Term(nil)
	for _, m := range metrics {
		for _, in := range m.inputs {
			terms := []query.Term{in.Term}
			if in.checked() {
				terms = append(terms, in.Whole())
			}
			if in.awaited {
				first = append(first, terms...)
			} else {
				rest = append(rest, terms...)
			}
		}
	}
	seen := map[string]bool{}
	terms := slices.DeleteFunc(append(first, rest...), func(t query.Term) bool {
		text := t.String()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
	return &reader{source: s, metrics: metrics, terms: terms, turn: make(chan struct{}, 1)}
}

func texts(terms []query.Term, step int64) []string {
	queries := make([]string, len(terms))
	for i, t := range terms {
		queries[i] = t.Every(step)
	}
	return queries
}

func (r *reader) calls() int { return len(api.Calls(texts(r.terms, coarsest))) }

func (s *source) fetch(ctx context.Context, terms []query.Term, grid api.Grid) (*window, error) {
	w := &window{Grid: grid, asked: s.config.Now(), series: map[string][]api.Series{}}
	answers, err := s.client.Points(ctx, s.query.Namespace, texts(terms, grid.Step), grid)
	for i, series := range answers {
		w.series[terms[i].String()] = series
	}
	return w, err
}

func (r *reader) read(ctx context.Context, whole span) (map[string]judge.Samples, error) {
	sheets := make([]sheet, len(r.metrics))
	for i := range sheets {
		sheets[i] = sheet{}
	}
	for _, piece := range whole.pieces() {
		w, err := r.windowFor(ctx, piece)
		if err != nil {
			return nil, err
		}
		for i, m := range r.metrics {
			sheets[i].add(m, w, piece)
		}
	}
	metrics := make(map[string]judge.Samples, len(r.metrics))
	for i, m := range r.metrics {
		var err error
		if metrics[m.Name], err = sheets[i].samples(m); err != nil {
			r.last.Store(nil) // a point may have arrived between the answer's calls
			return nil, err
		}
	}
	return metrics, nil
}

// windowFor returns an answer that has all of a span.
func (r *reader) windowFor(ctx context.Context, s span) (*window, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if w := r.last.Load(); w != nil && w.holds(s) && r.check(w, s) == nil {
		return w, nil
	}
	w, err := r.fetch(ctx, r.terms, r.grid(s))
	if errors.Is(err, api.ErrTooLarge) && !r.narrow && r.isOld(s) {
		r.narrow = true
		w, err = r.fetch(ctx, r.terms, r.grid(s))
	}
	if err != nil {
		return nil, err
	}
	r.last.Store(w)
	return w, r.check(w, s)
}

func (r *reader) isOld(s span) bool { return r.config.Now().Unix() >= s.to+seconds(r.config.MaxDelay) }

// grid takes in what comes before and after a span, which shows whether it has arrived.
func (r *reader) grid(s span) api.Grid {
	step := s.step()
	g := api.Grid{From: floor(s.from-lookback, step), To: s.to + max(step, seconds(r.config.MaxDelay)), Step: step}
	if r.isOld(s) && !r.narrow {
		g.From, g.To = g.From-stepsBack*step, max(g.To, s.to+stepsAhead*step)
	}
	g.To = min(g.To, r.config.Now().Unix())
	return g
}

func (w *window) holds(s span) bool {
	return s.step()%w.Step == 0 && w.From <= s.from-lookback && s.to < w.To
}

// check returns an error unless the window has all of the span's points.
func (r *reader) check(w *window, s span) error {
	if err := r.checkArrival(w, s); err != nil {
		return err
	}
	return w.checkGroups(r.metrics, s)
}

// checkGroups holds each term's groups against its ungrouped total, since Datadog does not say when it leaves some out.
func (w *window) checkGroups(metrics []metric, s span) error {
	for _, m := range metrics {
		for _, in := range m.inputs {
			if !in.checked() {
				continue
			}
			if groups, whole := w.total(in.Term, s), w.total(in.Whole(), s); differ(groups, whole) {
				return fmt.Errorf("%w: the groups of %s add up to %.6g, and its total is %.6g",
					providers.ErrPartial, in.Metric, groups, whole)
			}
		}
	}
	return nil
}

// differ allows for Datadog's rounding, since it keeps some counts as rates.
func differ(a, b float64) bool { return math.Abs(a-b) > 0.01+1e-6*math.Abs(b) }

func (w *window) total(t query.Term, s span) (total float64) {
	for _, series := range w.series[t.String()] {
		value, _ := valueIn(series, s, false)
		total += value
	}
	return total
}

// valueIn adds up a series' points in a span, or takes the last of a gauge's.
func valueIn(series api.Series, s span, gauge bool) (value float64, found bool) {
	for _, p := range series.Points {
		if s.from <= p.Time && p.Time < s.to {
			if found = true; gauge {
				value = 0
			}
			value += p.Value
		}
	}
	return value, found
}
