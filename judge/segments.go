package judge

import (
	"slices"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/segment"
	"github.com/gavel-judge/gavel/judge/internal/sequential"
	"github.com/gavel-judge/gavel/stats"
)

// segments judges one metric in each segment of the traffic. It is nil for a metric without any.
type segments struct {
	of *metric
	segmentsState
	// required judges each of Segments.Required as a metric of its own.
	required []*metric

	// The rest is scratch. raw is the interval as it came, and at gives the place of each of its samples.
	raw      Samples
	at       sides[[]int]
	index    map[string]int
	sums     sides[sums]
	sizes    sides[[]float64]
	own      sides[[]Sample]
	look     look
	readings []segment.Reading
	batch    sequential.Batch
	mix      mix
	// allowance is the fraction by which load or a slow node may slow every segment.
	allowance float64
	now       sides[latencies]
}

type segmentsState struct {
	// Names has each place's segment. Place 0 is for all that have no other, and the required ones follow it.
	Names []string `cbor:"names"`
	// Crowded says that there were more segments than places.
	Crowded bool `cbor:"crowded,omitzero"`
	// Share is each segment's recent part of the canary's samples, or of the baseline's while the canary has none.
	Share segment.Column `cbor:"share"`
	// Silent counts the intervals since the canary last had samples in a segment.
	Silent segment.Column `cbor:"silent"`
	// Main and Tail are as in a metric. Quantile is the baseline's recent one, which Tail counts from.
	Main     segment.Bank   `cbor:"main"`
	Tail     segment.Bank   `cbor:"tail"`
	Quantile segment.Column `cbor:"quantile"`
	// Waiting holds labels until both versions have enough to compare.
	Waiting sides[waiting] `cbor:"waiting"`
}

type waiting struct {
	Sum segment.Column `cbor:"sum"`
	Num segment.Column `cbor:"num"`
}

func newSegments(m *metric, c Config) *segments {
	m.Segments = &Segments{By: slices.Clone(m.Segments.By), Required: slices.Clone(m.Segments.Required)}
	s := &segments{of: m, index: map[string]int{}}
	s.open(0, "")
	whole := m.Metric
	whole.Segments, whole.Limit = nil, nil
	for i, name := range m.Segments.Required {
		s.open(i+1, name)
		s.required = append(s.required, newMetric(whole, c, 1))
	}
	return s
}

// tests is the number of tests for harm that the segments add to the metric's.
// All segments together count as one, and each required segment has those of a metric.
func (s *segments) tests() float64 { return 1 + s.banks()*float64(len(s.required)) }

func (s *segments) banks() float64 {
	if s.of.hasTail() {
		return 2
	}
	return 1
}

// threshold is the wealth at which a segment is found harmed.
func (s *segments) threshold() float64 { return s.of.harmThreshold * s.banks() }

// followThresholds gives the required segments the metric's present error rates.
func (s *segments) followThresholds() {
	if s == nil {
		return
	}
	for _, m := range s.required {
		m.harmThreshold, m.safetyThreshold = s.of.harmThreshold, s.of.safetyThreshold
		m.assumedSpread, m.callersRisk = s.of.assumedSpread, s.of.callersRisk
	}
}

// observe judges the segments of the interval that [Judge.byInstance] has added up as pooled.
// It gives the samples for the total, in which both versions have the same mix of segments.
func (s *segments) observe(pooled Samples, l *look) Samples {
	if s == nil {
		return pooled
	}
	s.place(l)
	s.observeRequired(l)
	if l.Fresh {
		s.Main.Reserve.InStep, s.Tail.Reserve.InStep = false, false
		s.Main.Doubt, s.Tail.Doubt = segment.Doubt{}, segment.Doubt{}
	}
	if len(s.Names) > 1 {
		s.test(l)
	}
	if s.raw.segmented() {
		pooled = s.atLikeMix(pooled, l)
	}
	s.followShares(l)
	s.raw = Samples{}
	return pooled
}

func (s *segments) observeRequired(l *look) {
	pick := func(into, samples []Sample, at []int, place int) []Sample {
		into = into[:0]
		for i := range samples {
			if at[i] == place {
				into = append(into, samples[i])
			}
		}
		return into
	}
	for i, m := range s.required {
		s.own.Baseline = pick(s.own.Baseline, s.raw.Baseline, s.at.Baseline, i+1)
		s.own.Canary = pick(s.own.Canary, s.raw.Canary, s.at.Canary, i+1)
		m.Early = s.of.leftOut()
		m.observe(Samples{Bounds: s.raw.Bounds, Baseline: s.own.Baseline, Canary: s.own.Canary}, s.lookFor(m, l))
	}
}

// lookFor gives a required segment its own callers, which may be far fewer than the service's.
func (s *segments) lookFor(m *metric, l *look) *look {
	if !m.Kind.CountsRequests() {
		return l
	}
	canary := m.Kind.Size(s.own.Canary...)
	requests := stats.Count{Events: canary, Total: canary + m.Kind.Size(s.own.Baseline...)}
	if l.splitDispersion > 0 && requests.Total >= arith.MinCount {
		m.Callers.Observe(l.weight, requests, l.splitDispersion, bias.Unevenness{})
	}
	s.look = *l
	if m.Callers.Scarcity() > l.callers.Scarcity() {
		s.look.callers = &m.Callers
	}
	return &s.look
}

func (s *segments) test(l *look) {
	if s.of.Kind == Latency {
		s.testLatency(l)
		return
	}
	s.clearReadings()
	for place := range s.readings {
		s.readSums(place, l)
	}
	s.Main.Observe(s.readings, s.terms(s.centre(), l), &s.batch)
}

func (s *segments) terms(centre float64, l *look) segment.Terms {
	t := segment.Terms{Means: s.of.Kind == Mean, Centre: centre, Threshold: s.threshold()}
	if l.partial() {
		t.Scarcity = l.callers.Scarcity()
	}
	return t
}

// lasting is the difference that the instances may make for good, as the total has measured it: two standard errors.
// It is a fraction for latency, and otherwise in the metric's unit.
func (s *segments) lasting() float64 {
	switch m := s.of.measure.(type) {
	case *latency:
		return 2 * m.Spread
	case *mean:
		return 2 * m.Spread
	}
	return 0
}

func (s *segments) clearReadings() {
	s.readings = slices.Grow(s.readings[:0], len(s.Names))[:len(s.Names)]
	clear(s.readings)
}

func (s *segments) columns() [7]*segment.Column {
	b, c := &s.Waiting.Baseline, &s.Waiting.Canary
	return [...]*segment.Column{&s.Share, &s.Silent, &s.Quantile, &b.Sum, &b.Num, &c.Sum, &c.Num}
}

// restored reports whether a checkpoint has left a state that the code can rely on.
func (s *segments) restored() bool {
	if s == nil {
		return true
	}
	clear(s.index)
	for place, name := range s.Names {
		s.index[name] = place
	}
	places, pinned, columns := len(s.Names), 1+len(s.required), s.columns()
	limited := func(m *metric) bool { return m.OverLimit != (sequential.HarmTest{}) }
	return !slices.ContainsFunc(s.required, limited) && places >= pinned && places == len(s.index) &&
		s.Names[0] == "" && slices.Equal(s.Names[1:pinned], s.of.Segments.Required) &&
		segment.Fit(places, columns[:]...) && s.Main.Fits(places) && (!s.of.hasTail() || s.Tail.Fits(places))
}

// storeSegments adds the segments to the metrics' stored state. The required ones follow the last metric.
func (j *Judge) storeSegments(metrics []storedMetric) []storedMetric {
	for i, m := range j.metrics {
		if m.segments == nil {
			continue
		}
		metrics[i].Segments = &m.segments.segmentsState
		for _, required := range m.segments.required {
			metrics = append(metrics, required.measure.stored())
		}
	}
	return metrics
}
