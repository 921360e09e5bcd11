package dashboard

import (
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/replay/recording"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
	"github.com/gavel-judge/gavel/judge"
)

func TestAxisCoversAnyRangeWithDistinctLabels(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for i := range 5000 {
		size := math.Pow(10, -3+12*random.Float64())
		low := size * random.NormFloat64()
		high := low + float64(i%3)*size*math.Pow(10, -4*random.Float64())
		y, ticks := vertical(low, high, func(x float64) string { return statusview.Value(v1alpha1.MetricStatus{Type: "Mean"}, x) })
		distinct := slices.CompactFunc(slices.Clone(ticks), func(a, b tick) bool { return a.Label == b.Label })
		if y.at(high) < -1e-3 || y.at(low) > 100+1e-3 || len(ticks) < 2 || len(ticks) > 5 || len(distinct) != len(ticks) && math.Abs(high) > 1e-4 {
			t.Fatalf("%g to %g has the axis %v with %v", low, high, y, ticks)
		}
	}
}

func TestAnyNumbersThatTheJudgeTakesCanBeDrawn(t *testing.T) {
	text, random := recorded(t, 7, 1), rand.New(rand.NewPCG(7, 8))
	field := regexp.MustCompile(`"(events|total|sum|value)":[-+.e\d]+|"counts":[^\]]*\]`)
	extremes := []string{"0", "1e-300", "1e15", "1e100", "1e308", "-1e15"}
	drawn := 0
	for range 200 {
		report, err := replayed(t, field.ReplaceAllStringFunc(text, func(old string) string {
			name, _, _ := strings.Cut(old, ":")
			if random.IntN(300) > 0 {
				return old
			} else if name == `"counts"` {
				return name + ":[]"
			}
			return name + ":" + extremes[random.IntN(len(extremes))]
		}))
		if err != nil {
			continue
		}
		var page strings.Builder
		noError(t, report.WriteHTML(&page))
		noError(t, json.NewEncoder(io.Discard).Encode(report.History))
		if drawn++; strings.Contains(page.String(), "NaN") || strings.Contains(page.String(), "+Inf") {
			t.Fatalf("a number is not finite in:\n%s", &page)
		}
	}
	if drawn < 20 {
		t.Errorf("the judge took only %d of the recordings", drawn)
	}
}

func TestTimeAxisHasAFewLabels(t *testing.T) {
	for length := 4 * time.Second; length < 400*24*time.Hour; length = length * 5 / 4 {
		if ticks := (period{from: began, to: began.Add(length)}).chart("").XTicks; len(ticks) < 1 || len(ticks) > 4 {
			t.Errorf("%s has the ticks %v", length, ticks)
		}
	}
}

func TestWorseIsToTheRightOfTheGauge(t *testing.T) {
	effect := &v1alpha1.Effect{Estimate: -0.02, Low: -0.05, High: -0.01, Tolerance: 0.01}
	for better, want := range map[string]*gauge{
		"Higher": {From: "60.00%", Estimate: "80.00%", To: "100.00%", OpenRight: true},
		"Lower":  {From: "0.00%", Estimate: "0.00%", To: "20.00%", OpenLeft: true},
	} {
		if diff := cmp.Diff(want, gaugeOf(v1alpha1.MetricStatus{Better: better, Effect: effect})); diff != "" {
			t.Errorf("%s is better:\n%s", better, diff)
		}
	}
}

func TestStepsShowWhatAPromotionSkipped(t *testing.T) {
	e := simulated(t, 12, 1).Experiment
	s := &e.Status
	s.Phase, s.Reason, s.Step, s.Run.Shifts = v1alpha1.Promoted, "PromotedByHand", 4, append(s.Run.Shifts, v1alpha1.Shift{Step: 4, Weight: 100})
	s.Conditions = nil
	var states []string
	for _, step := range stepsOf(e, statusview.StateOf(e, time.Time{})) {
		states = append(states, step.State)
	}
	if diff := cmp.Diff([]string{"done", "done", "skipped", "done"}, states); diff != "" {
		t.Error(diff)
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	r := variant(t, "classifier", 200, 1.6)
	r.Experiment.Status.Run.Canary.Version.Version = "@team #1 <b>\n| [a](https://a.example) **b**"
	var text strings.Builder
	noError(t, r.WriteMarkdown(&text))
	for _, want := range []string{
		"## classifier: Rolled back\n\n> Rolled back at 70%: p99 latency",
		"Canary: **@\u2060team \\#\u20601 &lt;b&gt; \\| \\[a\\](https:\u2060//a.example) \\*\\*b\\*\\***\n",
		"Steps: 10% (done) → 30% (done) → 70% (rolled back) → 100% (not reached)\n",
		"|---|\n| p99 (p99 latency) | ",
		"| +25% | **Fail** |\n",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
}

// The buckets are Prometheus's default ones, in which a straight line is far off for a tail.
func TestSentenceAndChartGiveOneLatency(t *testing.T) {
	bounds := []float64{0.025, 0.05, 0.1, 0.25, 0.5, 1}
	served := func(counts ...float64) []judge.Sample { return []judge.Sample{{Counts: counts, Sum: 300}} }
	var text strings.Builder
	for i := range 12 {
		start := began.Add(time.Duration(i) * 15 * time.Second)
		noError(t, recording.Write(&text, recording.Line{Recorded: rollout.Recorded{Observation: judge.Observation{
			Start: start, End: start.Add(15 * time.Second), Weight: 10, Metrics: map[string]judge.Samples{"p99": {
				Bounds: bounds, Baseline: served(900, 4500, 3150, 445, 5, 0, 0), Canary: served(100, 500, 350, 49, 1, 0, 0),
			}},
		}}}))
	}
	r, err := replayed(t, text.String())
	noError(t, err)
	m := r.Experiment.Status.Metrics[1]
	last := r.History.Points[len(r.History.Points)-1].Metrics["p99"]
	if m.ByMean || math.Abs(last.Canary.Value-m.Canary) > 1e-9 || math.Abs(last.Baseline.Value-m.Baseline) > 1e-9 {
		t.Errorf("the chart has %+v, and the sentence says: %s", last, m.Message)
	}
	// By hand: 0.1 + 0.15 × (990−950)/49, and 0.1 + 0.15 × (8910−8550)/445.
	want := "Gavel has " + statusview.Value(m, m.Canary) + " against " + statusview.Value(m, m.Baseline) + ", and histogram_quantile 222 ms against 221 ms."
	if note := grafanaNote(m, r.History.Points); !strings.HasSuffix(note, want) {
		t.Errorf("the note is %q, want %q", note, want)
	}
	m.ByMean = true
	p, _ := periodOf(r.Experiment.Status.Run)
	if ticks := valuesChart(p, m, r.History.Points).YTicks; ticks[len(ticks)-1].Label != "300 ms" {
		t.Errorf("the chart of a mean of 300 ms has the ticks %v", ticks)
	}
}
