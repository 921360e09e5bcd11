// Package providertest checks that a metrics store keeps the promises of providers.Source on which verdicts rest.
// A store's own tests call Run with a way to load the series that the suite describes.
package providertest

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// Step is the time between the samples of a Series.
const Step = 15 * time.Second

// Series is a counter of the requests that one instance of a version has served, or has failed.
type Series struct {
	Version, Instance string
	Failed            bool
	// Values are the counter's samples at Start, Start+Step and so on. NaN stands for no sample.
	// Start is at most six hours ago. A series may be loaded again with later samples.
	Start  time.Time
	Values []float64
	// Segment, if set, is the value of SegmentLabel.
	Segment string
	// Foreign puts the series in another namespace, under the same names.
	Foreign bool
}

// SegmentLabel is the label by which the suite asks for segments.
const SegmentLabel = "tier"

// Store is a service that has no series yet, in a store that is up to date for other services.
type Store struct {
	// URL is the store's, and Connect returns a provider that reads from that or from a proxy in front of it.
	URL     string
	Connect func(url string) providers.Provider
	// Query names the service and its versions. Its first metric is an ErrorRate over the loaded series.
	Query providers.Query
	// Load returns once queries see the series.
	Load func(Series)
	// Stored, if set, returns what the store makes of a label's value.
	Stored func(string) string
	// Resolution is how far the store may move the ends of a span back.
	Resolution time.Duration
}

// Run runs the suite. It calls newStore once for each test, one after the other.
func Run(t *testing.T, newStore func(*testing.T) Store) {
	run := func(name string, test func(service)) {
		t.Run(name, func(t *testing.T) {
			store := newStore(t)
			test(service{t, store, store.Connect(store.URL), time.Now().Add(-5 * time.Hour).Truncate(time.Minute)})
		})
	}
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		run("adjoining spans/"+name, counters[name].countsEachRequestOnce)
	}
	run("versions, instances and failures are kept apart", keepsSeriesApart)
	run("segments divide an instance's requests", dividesIntoSegments)
	run("a version with no series has no samples", readsNoSeries)
	run("a span is read only once all instances have it", waitsForSamples)
	run("spans of any length and offset add up", addsUpAnySpans)
	run("another namespace's series are not read", keepsToItsNamespace)
	run("a version's name is text", takesNamesAsText)
	run("a broken answer is no evidence", refusesBrokenAnswers)
}

// counter holds the values of samples 0 to 6, and the requests in each span of two steps.
type counter struct{ values, want []float64 }

var none = math.NaN()

var counters = map[string]counter{
	"steady":                          {[]float64{5, 7, 10, 10, 10, 11, 20}, []float64{5, 0, 10}},
	"born with a burst":               {[]float64{none, none, none, 7, 7, 7, 7}, []float64{0, 7, 0}},
	"reset between spans":             {[]float64{50, 60, 70, 2, 5, 6, 7}, []float64{20, 5, 2}},
	"reset inside a span":             {[]float64{50, 60, 70, 80, 5, 6, 7}, []float64{20, 15, 2}},
	"reset that overtakes":            {[]float64{3, 4, 5, 2, 90, 91, 92}, []float64{2, 90, 2}},
	"two resets in a span":            {[]float64{50, 60, 70, 9, 4, 6, 7}, []float64{20, 13, 3}},
	"born and reset in a span":        {[]float64{none, none, none, 9, 4, 6, 7}, []float64{0, 13, 3}},
	"counts beyond a float32's reach": {[]float64{1e11, 1e11 + 1, 1e11 + 2, 1e11 + 2, 1e11 + 3}, []float64{2, 1, 0}},
}

func (c counter) countsEachRequestOnce(s service) {
	s.Load(Series{Version: s.Query.Baseline.Name, Instance: "a", Start: s.start, Values: c.values})
	for i, total := range c.want {
		var want judge.Samples
		if total > 0 {
			want.Baseline = []judge.Sample{{Instance: "a", Total: total}}
		}
		s.expect(2*i, 2*i+2, want)
	}
}

func keepsSeriesApart(s service) {
	baseline, canary := s.Query.Baseline.Name, s.Query.Canary.Name
	s.Load(Series{Version: baseline, Instance: "a", Start: s.start, Values: []float64{10, 30}})
	s.Load(Series{Version: baseline, Instance: "b", Start: s.start, Values: []float64{10, 17}})
	s.Load(Series{Version: canary, Instance: "c", Start: s.start, Values: []float64{1, 6}})
	s.Load(Series{Version: canary, Instance: "c", Failed: true, Start: s.start, Values: []float64{1, 4}})
	s.Load(Series{Version: "another", Instance: "d", Failed: true, Start: s.start, Values: []float64{1, 100}})
	s.expect(0, 1, judge.Samples{
		Baseline: []judge.Sample{{Instance: "a", Total: 20}, {Instance: "b", Total: 7}},
		Canary:   []judge.Sample{{Instance: "c", Events: 3, Total: 8}},
	})
}

func dividesIntoSegments(s service) {
	const odd = `a", b=~".*` // a value is text, whatever it holds
	baseline, canary := s.Query.Baseline.Name, s.Query.Canary.Name
	s.Load(Series{Version: baseline, Instance: "a", Start: s.start, Values: []float64{10, 30}, Segment: "free"})
	s.Load(Series{Version: baseline, Instance: "a", Start: s.start, Values: []float64{10, 17}})
	s.Load(Series{Version: canary, Instance: "c", Start: s.start, Values: []float64{1, 6}, Segment: "free"})
	s.Load(Series{Version: canary, Instance: "c", Failed: true, Start: s.start, Values: []float64{9, 3}, Segment: odd})
	s.expect(0, 1, judge.Samples{
		Baseline: []judge.Sample{{Instance: "a", Total: 27}},
		Canary:   []judge.Sample{{Instance: "c", Events: 3, Total: 8}},
	})
	s.Query.Metrics = slices.Clone(s.Query.Metrics)
	s.Query.Metrics[0].Segments = &judge.Segments{By: []string{SegmentLabel}}
	s.expect(0, 1, judge.Samples{
		Baseline: []judge.Sample{{Instance: "a", Total: 7}, {Instance: "a", Segment: "free", Total: 20}},
		Canary: []judge.Sample{
			{Instance: "c", Segment: s.stored(odd), Events: 3, Total: 3}, {Instance: "c", Segment: "free", Total: 5},
		},
	})
}

func readsNoSeries(s service) {
	s.start = time.Now().Add(-3 * Step).Truncate(time.Second)
	s.expect(0, 1, judge.Samples{})
	s.Load(Series{Version: s.Query.Baseline.Name, Instance: "a", Start: s.start, Values: []float64{10, 20, 20}})
	s.expect(0, 1, judge.Samples{Baseline: []judge.Sample{{Instance: "a", Total: 10}}})
}

func waitsForSamples(s service) {
	s.start = time.Now().Add(-4 * Step).Truncate(time.Second)
	baseline := s.Query.Baseline.Name
	s.Load(Series{Version: baseline, Instance: "a", Start: s.at(0), Values: []float64{10, 20}})
	s.Load(Series{Version: baseline, Instance: "b", Start: s.at(0), Values: []float64{1, 2}})
	s.expectBehind(1, 2)
	s.Load(Series{Version: baseline, Instance: "a", Start: s.at(2), Values: []float64{30, 40}})
	s.expectBehind(1, 2)
	s.Load(Series{Version: baseline, Instance: "b", Start: s.at(2), Values: []float64{3, 9}})
	s.expect(1, 2, judge.Samples{Baseline: []judge.Sample{{Instance: "a", Total: 10}, {Instance: "b", Total: 1}}})
}

// service is one test's store, with the time of sample 0.
type service struct {
	t *testing.T
	Store
	provider providers.Provider
	start    time.Time
}

func (s service) stored(value string) string {
	if s.Stored == nil {
		return value
	}
	return s.Stored(value)
}

func (s service) at(sample int) time.Time { return s.start.Add(time.Duration(sample) * Step) }

// read opens a source for each span, since a source may keep nothing that a restart would lose.
func (s service) read(from, to time.Time) (map[string]judge.Samples, error) {
	source, err := s.provider.Open(s.Query)
	if err != nil {
		return nil, err
	}
	return source.Read(s.t.Context(), from, to)
}

func (s service) expect(from, to int, want judge.Samples) {
	s.t.Helper()
	metrics, err := s.read(s.at(from), s.at(to))
	if err != nil || len(metrics) != len(s.Query.Metrics) {
		s.t.Fatalf("after sample %d and up to %d: got %+v and %v, want an entry for each metric", from, to, metrics, err)
	}
	inAnyOrder := cmpopts.SortSlices(func(a, b judge.Sample) bool {
		return a.Instance < b.Instance || a.Instance == b.Instance && a.Segment < b.Segment
	})
	if diff := cmp.Diff(want, metrics[s.Query.Metrics[0].Name], inAnyOrder, cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("after sample %d and up to %d (-want +got):\n%s", from, to, diff)
	}
}

func (s service) expectBehind(from, to int) {
	s.t.Helper()
	metrics, err := s.read(s.at(from), s.at(to))
	behind, ok := errors.AsType[*providers.BehindError](err)
	if !ok || behind.Newest.After(s.at(from)) || s.at(from).Sub(behind.Newest) > s.Resolution {
		s.t.Errorf("got %+v and %v, want a store that has samples up to %v", metrics, err, s.at(from).UTC())
	}
}
