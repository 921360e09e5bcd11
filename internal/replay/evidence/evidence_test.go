package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/replay"
	"github.com/gavel-judge/gavel/internal/replay/recording"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

const interval = 15 * time.Second

var (
	began  = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	nearly = cmpopts.EquateApprox(0, 1e-9)
)

func failures(canary float64) map[string]judge.Samples {
	return map[string]judge.Samples{"errors": {
		Baseline: []judge.Sample{{Instance: "a", Events: 9, Total: 900}},
		Canary:   []judge.Sample{{Instance: "b", Events: canary, Total: 100}},
	}}
}

// store counts its reads, and fails those from a time on.
type store struct {
	providers.Source
	reads     atomic.Int64
	failsFrom time.Time
	empty     bool
}

func (s *store) Open(providers.Query) (providers.Source, error) { return s, nil }

func (s *store) Read(_ context.Context, start, _ time.Time) (map[string]judge.Samples, error) {
	s.reads.Add(1)
	switch {
	case !s.failsFrom.IsZero() && !start.Before(s.failsFrom):
		return nil, errors.New("connection refused")
	case s.empty:
		return nil, nil
	}
	return failures(1), nil
}

// judged has been at 10% for some intervals.
func judged(intervals int) *v1alpha1.Experiment {
	e := &v1alpha1.Experiment{}
	e.Spec.Service, e.Spec.Routing.Istio = "model", &v1alpha1.IstioRouting{VirtualService: "model"}
	e.Spec.Baseline.Version, e.Spec.Canary.Version = "v1", "v2"
	e.Spec.Metrics = []v1alpha1.Metric{{Name: "errors", Type: "ErrorRate", Tolerance: v1alpha1.Tolerance{Absolute: "1%"}}}
	run := spec.NewRun(e.Spec)
	run.ID, run.Interval.Duration = "first", interval
	run.ReadFrom, run.ReadUpTo = new(metav1.NewMicroTime(began)), new(metav1.NewMicroTime(began.Add(time.Duration(intervals)*interval)))
	run.Shifts = []v1alpha1.Shift{{Time: metav1.NewMicroTime(began), Step: 1, Weight: 10}}
	e.Status.Phase, e.Status.Run = v1alpha1.Progressing, run
	return e
}

func read(t *testing.T, r *Reader, e *v1alpha1.Experiment, most int) History {
	t.Helper()
	h, err := r.Read(t.Context(), e, most)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestReadingInPiecesReadsEachIntervalOnce(t *testing.T) {
	whole := read(t, &Reader{Provider: &store{}}, judged(500), math.MaxInt)
	s := &store{}
	r := &Reader{Provider: s}
	read(t, r, judged(7), 100)
	if h := read(t, r, judged(500), 243); h.Missing != "Reading the history from the metrics store: 50%." {
		t.Errorf("half way, the history lacks %q", h.Missing)
	}
	read(t, r, judged(500), 1000)
	if diff := cmp.Diff(whole, read(t, r, judged(500), 1000)); diff != "" || s.reads.Load() != 500 {
		t.Errorf("after %d reads:\n%s", s.reads.Load(), diff)
	}
	first, last := whole.Points[0].Metrics["errors"].Effect, whole.Points[len(whole.Points)-1].Metrics["errors"].Effect
	if last.High-last.Low > (first.High-first.Low)/2 {
		t.Errorf("the interval has not narrowed: %+v, then %+v", first, last)
	}

	retried := judged(3)
	retried.Status.Run.ID = "second"
	if h := read(t, r, retried, 100); len(h.Points) != 3 {
		t.Errorf("a new run of 3 intervals has %d points", len(h.Points))
	}
}

func TestHistoryGoesOnWhileARolloutIsHeldAtItsLastStep(t *testing.T) {
	e := judged(100)
	e.Status.Run.Shifts = append(e.Status.Run.Shifts, v1alpha1.Shift{Time: metav1.NewMicroTime(began.Add(20 * interval)), Step: 4, Weight: 100})
	points := read(t, &Reader{Provider: &store{}}, e, 100).Points
	earlier, last := points[98].Metrics["errors"].Effect, points[99].Metrics["errors"].Effect
	if last == nil || *last == *earlier {
		t.Errorf("the evidence has stopped growing: %+v, then %+v", earlier, last)
	}
}

func TestReaderSaysWhatIsMissing(t *testing.T) {
	s := &store{failsFrom: began.Add(20 * interval)}
	r := &Reader{Provider: s}
	h, err := r.Read(t.Context(), judged(40), 100)
	if err == nil || len(h.Points) == 0 || !strings.Contains(h.Missing, "connection refused") {
		t.Errorf("with a failing store: %v, %d points and %q", err, len(h.Points), h.Missing)
	}
	s.failsFrom = time.Time{}
	if diff := cmp.Diff(read(t, &Reader{Provider: s}, judged(40), 100), read(t, r, judged(40), 100)); diff != "" {
		t.Errorf("after the store is back:\n%s", diff)
	}
	if h := read(t, &Reader{Provider: &store{empty: true}}, judged(5), 100); !strings.Contains(h.Missing, "retention") {
		t.Errorf("with no data, the history lacks %q", h.Missing)
	}
}

func TestCacheReadsOnlyWhileViewedAndForgets(t *testing.T) {
	s := &store{}
	c := NewCache(s)
	view := func(e *v1alpha1.Experiment) History {
		_, reading := c.readOn(t.Context(), e)
		if reading != nil {
			<-reading
		}
		cached, _ := c.runs.Get(string(e.UID) + " first")
		return cached.(*entry).history
	}
	if h := view(judged(10 * batch)); s.reads.Load() != batch || !strings.HasSuffix(h.Missing, "10%.") {
		t.Errorf("one view made %d reads, and lacks %q", s.reads.Load(), h.Missing)
	}
	for i := range 2 * maxRuns {
		e := judged(1)
		e.UID = types.UID(fmt.Sprint(i))
		view(e)
	}
	if c.runs.Len() != maxRuns {
		t.Errorf("the cache holds %d histories", c.runs.Len())
	}

	s.failsFrom = began
	view(judged(1))
	before := s.reads.Load()
	if h := c.History(t.Context(), judged(1)); s.reads.Load() != before || !strings.Contains(h.Missing, "connection refused") {
		t.Errorf("a store that has just failed was asked again, or %q does not say why", h.Missing)
	}
}

func TestCacheReadsAnEmptyHistoryAgain(t *testing.T) {
	s := &store{empty: true}
	c := NewCache(s)
	view := func() *entry {
		en, reading := c.readOn(t.Context(), judged(batch+5))
		<-reading
		return en
	}
	view()
	en := view()
	if view(); !strings.Contains(en.history.Missing, "no data") || s.reads.Load() != batch+5 || en.pause != retryAfter {
		t.Fatalf("after %d reads and a pause of %s, the history lacks %q", s.reads.Load(), en.pause, en.history.Missing)
	}
	s.empty, en.rereadAt = false, time.Now().Add(-time.Second)
	if view(); !strings.Contains(en.history.Missing, "no data") {
		t.Errorf("a history that is half read again is shown, and lacks %q", en.history.Missing)
	}
	if view(); en.history.Missing != "" || en.history.Points[0].Share.Samples == 0 || !en.rereadAt.IsZero() {
		t.Errorf("with the data back, the history lacks %q, and is read again at %s", en.history.Missing, en.rereadAt)
	}
}

func TestCacheOutlivesAPanic(t *testing.T) {
	c := NewCache(nil)
	en, reading := c.readOn(t.Context(), judged(1))
	if <-reading; !strings.Contains(en.history.Missing, "a fault in Gavel") {
		t.Errorf("the history lacks %q", en.history.Missing)
	}
}

func TestLongRolloutsKeepEveryRequestInFewPoints(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, maxPoints, maxPoints + 1, 2*maxPoints + 1, 20_000} {
		tr, failed := newTrace([]judge.Metric{{Name: "errors", Kind: judge.ErrorRate}}), 0.0
		for i := range n {
			events := float64(random.IntN(10))
			failed += events
			start := began.Add(time.Duration(i) * interval)
			tr.add(judge.Observation{Start: start, End: start.Add(interval), Metrics: failures(events)},
				[]judge.Evidence{{Name: "errors", Effect: &judge.Effect{Estimate: float64(i)}}})
		}
		points := tr.history().Points
		whole := points[0]
		for _, p := range points[1:] {
			if !p.Start.Equal(whole.End) {
				t.Fatalf("%d intervals: a gap before %s", n, p.Start)
			}
			whole = whole.with(p)
		}
		requests := 100 * float64(n)
		want := Point{Start: began, End: began.Add(time.Duration(n) * interval), Share: Average{0.1, 10 * requests}, Metrics: map[string]Reading{
			"errors": {
				Pair:   Pair{Average{0.01, 9 * requests}, Average{failed / requests, requests}},
				Effect: &judge.Effect{Estimate: float64(n - 1)},
			},
		}}
		if diff := cmp.Diff(want, whole, nearly); diff != "" || len(points) > maxPoints || len(points) < min(n, maxPoints/2) {
			t.Errorf("%d intervals in %d points:\n%s", n, len(points), diff)
		}
	}
}

func TestMeasure(t *testing.T) {
	bounds := []float64{0.1, 0.2}
	histogram := []judge.Sample{{Counts: []float64{10, 60, 0}, Sum: 10}, {}, {Counts: []float64{10, 0, 20}, Sum: 15}}
	for _, c := range []struct {
		metric  judge.Metric
		samples []judge.Sample
		want    Average
	}{
		{judge.Metric{Kind: judge.Latency, Quantile: 0.5}, histogram, Average{0.1 * math.Sqrt2, 100}},
		{judge.Metric{Kind: judge.Latency, Quantile: 0.99}, histogram, Average{0.2, 100}},
		{judge.Metric{Kind: judge.Mean}, histogram, Average{0.25, 100}},
		{judge.Metric{Kind: judge.Drift}, histogram, Average{}},
		{judge.Metric{Kind: judge.Mean}, []judge.Sample{{Sum: -6, Total: 3}}, Average{-2, 3}},
		{judge.Metric{Kind: judge.Gauge}, []judge.Sample{{Value: 1}, {Value: 2}}, Average{1.5, 2}},
		{judge.Metric{Kind: judge.Ratio}, []judge.Sample{{}}, Average{}},
	} {
		if got := measure(c.metric, bounds, c.samples); !cmp.Equal(got, c.want, nearly) {
			t.Errorf("%+v: got %v, want %v", c.metric, got, c.want)
		}
	}
}

func sides(baseline, canary []float64) judge.Samples {
	return judge.Samples{Baseline: []judge.Sample{{Counts: baseline}}, Canary: []judge.Sample{{Counts: canary}}}
}

// Plain pooling would show the canary as slower here, since it had most of its requests in the slow interval.
func TestEqualVersionsHaveEqualDistributionsAcrossSteps(t *testing.T) {
	var s spread
	for _, samples := range []judge.Samples{sides([]float64{0, 900, 0, 0}, []float64{0, 100, 0, 0}), sides([]float64{0, 0, 100, 0}, []float64{0, 0, 900, 0})} {
		samples.Bounds = []float64{1, 2, 3}
		s.add(samples)
	}
	want := []Bin{{UpTo: new(2.0), Baseline: 0.5, Canary: 0.5}, {Above: new(2.0), Baseline: 0.5, Canary: 0.5}}
	if diff := cmp.Diff(want, s.bins(), nearly); diff != "" {
		t.Error(diff)
	}
}

func TestDistributionsAreBoundedAndWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 60 {
		var s spread
		for range 1 + random.IntN(40) {
			n := 1 + random.IntN(50)
			samples := sides(make([]float64, n), make([]float64, n))
			for i := range n {
				samples.Baseline[0].Counts[i], samples.Canary[0].Counts[i] = random.Float64(), random.Float64()
				if round%2 == 0 {
					samples.Classes = append(samples.Classes, fmt.Sprint(random.Int()))
				} else if i > 0 {
					samples.Bounds = append(samples.Bounds, float64(i)+random.Float64())
				}
			}
			s.add(samples)
		}
		var baseline, canary float64
		for _, bin := range s.bins() {
			baseline, canary = baseline+bin.Baseline, canary+bin.Canary
		}
		if len(s.cells) > maxCells || len(s.bins()) > maxBins || !cmp.Equal([]float64{baseline, canary}, []float64{1, 1}, nearly) {
			t.Fatalf("round %d: %d cells, and %d bins that hold %v and %v", round, len(s.cells), len(s.bins()), baseline, canary)
		}
	}
}

func TestReplayPicksARunAndStopsAtItsOutcome(t *testing.T) {
	var text bytes.Buffer
	for _, run := range []struct {
		name   string
		failed float64
	}{{"broken", 60}, {"sound", 1}} {
		for i := range 6 {
			start := began.Add(time.Duration(i) * interval)
			o := judge.Observation{Start: start, End: start.Add(interval), Weight: 10, Metrics: failures(run.failed)}
			if err := recording.Write(&text, recording.Line{Run: run.name, Recorded: rollout.Recorded{Observation: o}}); err != nil {
				t.Fatal(err)
			}
		}
	}
	rules, err := spec.Compile(judged(0).Spec)
	if err != nil {
		t.Fatal(err)
	}
	play := func(run string) (*v1alpha1.Experiment, History, error) {
		return Replay(judged(0), &replay.Player{Rules: rules}, bytes.NewReader(text.Bytes()), run)
	}
	e, h, err := play("broken")
	if s := e.Status; err != nil || s.Phase != v1alpha1.RolledBack || len(h.Points) >= 6 || len(s.Run.Shifts) != 2 || s.Timeline[1].Severity != v1alpha1.SeverityError {
		t.Errorf("%v, with %d points and %+v", err, len(h.Points), s)
	}
	if e, h, err = play("sound"); err != nil || e.Status.Phase != v1alpha1.Progressing || len(h.Points) != 6 {
		t.Errorf("%v, with %d points and %+v", err, len(h.Points), e.Status)
	}
	if _, _, err := play(""); !errors.Is(err, ErrSeveralRuns) {
		t.Errorf("with no run named: %v", err)
	}
	if _, _, err := play("other"); err == nil {
		t.Error("a run that is not there was played")
	}
}
