package driver_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// storedWorld returns a world that goes on from a file in testdata. The first release stored
// each in this package's simulated world, with every type of metric. Every later one must resume them.
func storedWorld(t *testing.T, name string) (w *world, before *v1alpha1.ExperimentStatus) {
	text, err := os.ReadFile("../../testdata/experiments/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	w = newWorld(t)
	w.stored, w.driver.Provider, w.driver.SaveEveryLook = &v1alpha1.Experiment{}, everyType{metrics{w}}, true
	if err := yaml.UnmarshalStrict(text, w.stored); err != nil {
		t.Fatal(err)
	}
	before = w.stored.Status.DeepCopy()
	if run := before.Run; run != nil && run.ReadUpTo != nil {
		for _, s := range run.Shifts {
			w.shifts = append(w.shifts, shift{time: s.Time.Time, weight: s.Weight})
		}
		w.clock.SetTime(run.ReadUpTo.Add(run.Delay.Duration + interval))
	}
	return w, before
}

func TestStoredExperimentsResumeWithTheirEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		verb    v1alpha1.Verb
		written []int
		rest    string
	}{
		"mid-rollout":       {"", []int{70, 100}, " Advanced Advanced Promoted"},
		"paused":            {v1alpha1.Resume, []int{70, 100}, " Resumed Advanced Advanced Promoted"},
		"awaiting-approval": {v1alpha1.Approve, []int{70, 100}, " Approved Advanced Advanced Promoted"},
		"watching":          {"", nil, " Promoted"},
	} {
		t.Run(name, func(t *testing.T) {
			w, before := storedWorld(t, name)
			told := w.timeline()
			w.mustTick()
			for i, m := range w.stored.Status.Metrics {
				earlier := before.Metrics[i]
				if earlier.CanarySamples == 0 || m.CanarySamples <= earlier.CanarySamples {
					t.Errorf("%s had %d samples, and has %d after one more interval", m.Name, earlier.CanarySamples, m.CanarySamples)
				}
			}
			if c.verb != "" {
				w.run(10 * time.Minute)
				w.expect(v1alpha1.Paused, nil, told, "")
				w.command(c.verb)
			}
			w.untilReleased()
			w.expect(v1alpha1.Promoted, c.written, told+c.rest, "")
		})
	}
}

func TestAStoredPendingExperimentStarts(t *testing.T) {
	w, _ := storedWorld(t, "pending")
	w.untilWeight(10)
	w.expect(v1alpha1.Progressing, []int{10}, "Waiting Started", "")
	if added := w.stored.Status.Run.DefaultMetrics; !slices.Equal(added, []string{"p99", "4xx"}) {
		t.Errorf("it starts with the default metrics %v", added)
	}
}

func TestAStoredOutcomeStands(t *testing.T) {
	for _, name := range []string{"promoted", "rolling-back", "rolled-back", "failed"} {
		t.Run(name, func(t *testing.T) {
			w, before := storedWorld(t, name)
			told := w.timeline()
			w.untilReleased()
			w.expect(before.Phase, nil, told, before.Message)
			after := w.stored.Status
			if diff := cmp.Diff(before.Metrics, after.Metrics); diff != "" || after.Weight != before.Weight || after.Checkpoint.Version != 2 {
				t.Errorf("weight %g, format %d, and the evidence differs by %s", after.Weight, after.Checkpoint.Version, diff)
			}
		})
	}
}

// everyType adds a metric of each other type, the same for both versions.
type everyType struct{ metrics }

func (e everyType) Open(providers.Query) (providers.Source, error) { return e, nil }

func (e everyType) Read(_ context.Context, start, end time.Time) (map[string]judge.Samples, error) {
	all := e.samples(start, end)
	add := func(name string, samples judge.Samples, sample func(n float64) judge.Sample) {
		side := func(served []judge.Sample) (made []judge.Sample) {
			for _, s := range served {
				made = append(made, sample(s.Total))
				made[0].Instance = s.Instance
			}
			return made
		}
		samples.Baseline, samples.Canary = side(all["errors"].Baseline), side(all["errors"].Canary)
		all[name] = samples
	}
	wobble := 1 + float64(start.Unix()%7)/1000
	add("p50", judge.Samples{Bounds: []float64{0.025, 0.05, 0.1}}, func(n float64) judge.Sample {
		return judge.Sample{Counts: []float64{0.1 * n, 0.45 * n, 0.4 * n, 0.05 * n}, Sum: 0.052 * n}
	})
	add("accuracy", judge.Samples{}, func(n float64) judge.Sample { return judge.Sample{Events: 0.9 * n, Total: n} })
	add("reward", judge.Samples{}, func(n float64) judge.Sample { return judge.Sample{Sum: wobble * n, Total: n} })
	add("classes", judge.Samples{Classes: []string{"cat", "dog"}}, func(n float64) judge.Sample { return judge.Sample{Counts: []float64{0.3 * n, 0.7 * n}} })
	add("memory", judge.Samples{}, func(float64) judge.Sample { return judge.Sample{Value: 1e9 * wobble} })
	return all, nil
}

func TestListingAccuracyStillJudgesTheErrors(t *testing.T) {
	w := newWorld(t, "defaultMetrics: null", "metrics: null",
		`metrics: [{name: accuracy, type: Ratio, better: Higher, events: a, total: b, tolerance: {absolute: 2%}}]`)
	w.driver.Provider = everyType{metrics{w}}
	w.canaryErrors = func(time.Time, float64) float64 { return 0.03 }
	w.untilReleased()
	w.expect(v1alpha1.RolledBack, []int{10, 0}, "Started RolledBack", "the rate of errors is 3%")
}
