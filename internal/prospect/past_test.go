package prospect_test

import (
	"context"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// gappedStore has every interval but the one that begins at a time.
type gappedStore struct {
	providers.Source
	awaited time.Time
}

func (s gappedStore) Open(providers.Query) (providers.Source, error) { return s, nil }

func (gappedStore) Survey(context.Context, time.Time) (providers.Survey, error) {
	return providers.Survey{Interval: time.Minute}, nil
}

func (s gappedStore) Read(_ context.Context, start, _ time.Time) (map[string]judge.Samples, error) {
	if start.Equal(s.awaited) {
		return nil, &providers.BehindError{Newest: start}
	}
	return nil, nil
}

func TestHistoryEndsBeforeAnIntervalThatIsAwaited(t *testing.T) {
	e := &v1alpha1.Experiment{}
	e.Spec.Baseline.Version = "v1"
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	store := gappedStore{awaited: now.Add(-3 * time.Minute)}
	past, err := prospect.Prospect{Experiment: e, Rules: &spec.Rules{}}.ReadPast(t.Context(), store, now, time.Hour,
		func(int, int) {})
	if n := len(past.History); err != nil || n < 50 || past.History[n-1].End.After(store.awaited) {
		t.Errorf("got %d intervals and %v", n, err)
	}
}
