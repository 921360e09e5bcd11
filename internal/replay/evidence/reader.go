package evidence

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/providers"
)

// NoStore is the history of any rollout when no metrics store is named.
var NoStore = History{Points: []Point{}, Missing: "Only the latest evidence is shown. Given a metrics store, Gavel also draws how it grew."}

// Reader rebuilds one Experiment's history from the metrics store, and reads each interval once.
// It is not safe for concurrent use.
type Reader struct {
	Provider providers.Provider
	// Progress is told of each interval of a Read. It may be nil.
	Progress func(done, total int)

	// identity is that of the run and the rules that the rest belongs to.
	identity   string
	replay     rollout.Replay
	trace      *trace
	selections map[string]providers.Selection
	readUpTo   time.Time
	sawData    bool
	// sawGap says that an interval had no data, and caughtUp that the last Read left none unread.
	sawGap, caughtUp bool
}

// Read takes up to a limit of the intervals that the controller has judged since the last call.
// After an error, the history holds what was read before it.
func (r *Reader) Read(ctx context.Context, e *v1alpha1.Experiment, limit int) (History, error) {
	run, err := history.Open(r.Provider, e)
	if errors.Is(err, history.ErrNotStarted) {
		return History{Points: []Point{}}, nil
	} else if err == nil {
		err = r.follow(e, run)
	}
	if err != nil {
		return unavailable(err), err
	}
	whole := run.Span
	run.Span.From = r.readUpTo
	more := run.Span.Len() > limit
	if more {
		run.Span.To = r.readUpTo.Add(time.Duration(limit) * whole.Interval)
	}
	err = r.play(ctx, run)
	r.caughtUp = err == nil && !more

	h := r.trace.history()
	h.Selections = r.selections
	switch {
	case err != nil:
		h.Missing = fmt.Sprintf("The history is incomplete: %v.", err)
	case more:
		read := r.readUpTo.Sub(whole.From).Seconds() / whole.To.Sub(whole.From).Seconds()
		h.Missing = fmt.Sprintf("Reading the history from the metrics store: %.0f%%.", 100*read)
	case !r.sawData:
		h.Missing = "The metrics store has no data for this rollout. It may be older than the store's retention."
	}
	return h, err
}

func unavailable(err error) History {
	return History{Points: []Point{}, Missing: fmt.Sprintf("The history cannot be rebuilt: %v.", err)}
}

// follow starts afresh for a new run, or for other rules.
func (r *Reader) follow(e *v1alpha1.Experiment, run *history.Rollout) error {
	identity := fmt.Sprint(e.UID, " ", e.Status.Run.ID, " ", run.Rules.Fingerprint)
	if identity == r.identity {
		return nil
	}
	source, err := r.Provider.Open(run.Rules.Query(e.Namespace, e.Status.Run))
	if err != nil {
		return err
	}
	*r = Reader{Provider: r.Provider, Progress: r.Progress, identity: identity, readUpTo: run.Span.From}
	r.trace, r.replay.Experiment.Rules = newTrace(run.Rules.Judge.Metrics), &run.Rules.Rules
	if describer, ok := source.(providers.Describer); ok {
		r.selections = describer.Describe()
	}
	return nil
}

func (r *Reader) play(ctx context.Context, run *history.Rollout) error {
	done := 0
	for interval, err := range run.Intervals(ctx) {
		if err != nil {
			return err
		}
		ready, err := r.replay.Next(interval)
		if err != nil {
			return err
		}
		r.trace.add(interval.Observation, ready.Look.Verdict.Metrics)
		if done++; r.Progress != nil {
			r.Progress(done, run.Span.Len())
		}
		empty := history.Empty(interval.Observation)
		r.readUpTo, r.sawData, r.sawGap = interval.End, r.sawData || !empty, r.sawGap || empty
	}
	// Intervals that the judge refuses are left out, and must not be asked for again.
	if run.Span.To.After(r.readUpTo) {
		r.readUpTo = run.Span.To
	}
	return nil
}
