package judge

import (
	"reflect"
	"slices"

	"github.com/gavel-judge/gavel/judge/internal/bias"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

// Judge gathers the evidence of one rollout. It is not safe for concurrent use.
type Judge struct {
	config  Config
	metrics []*metric
	state   judgeState
	look    look
	// The rest is scratch.
	loads   variance.Parts
	names   []string
	sources []source
	pooled  map[string]Samples
}

// judgeState is what a checkpoint holds beside the metrics.
type judgeState struct {
	Started bool    `cbor:"started,omitzero"`
	Begun   bool    `cbor:"begun,omitzero"`
	Mode    Mode    `cbor:"mode,omitzero"`
	Next    float64 `cbor:"next,omitzero"`
	Warming bool    `cbor:"warming,omitzero"`
	Split   split   `cbor:"split,omitzero"`
	Direct  direct  `cbor:"direct,omitzero"`
	Idle    idle    `cbor:"idle,omitzero"`
	Traffic traffic `cbor:"traffic,omitzero"`
}

// look is one interval's place in the rollout.
type look struct {
	Stage
	weight  float64 // the canary's, from 0 to 1
	shifted bool
	// returned marks the first interval after a watch.
	returned bool
	// reopened marks the first interval after a time in which the canary had no traffic.
	reopened bool
	// begun says that the canary has had traffic.
	begun bool
	// reweighted marks the first interval at a new weight.
	reweighted bool
	requests   Requests
	callers    *bias.Callers
	// splitDispersion is that of the canary's share, or 0 if the interval's says nothing of the callers.
	splitDispersion float64
}

// settled says that the whole interval shows one split.
func (l *look) settled() bool { return !l.shifted && !l.Settling }

// partial says that the versions divide the requests between them.
func (l *look) partial() bool { return l.Mode == Compare && l.weight > 0 && l.weight < 1 }

// controlled says whether both versions met the same conditions in the interval.
// One that straddles the return from 100% holds a stretch with no baseline.
func (l *look) controlled() bool {
	return (l.Mode == Compare || l.Mode == Shadow) && (!l.returned || !l.shifted)
}

// New makes a judge with no evidence.
func New(c Config) (*Judge, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	c.Metrics = slices.Clone(c.Metrics)
	deciding := 0.0
	for _, m := range c.Metrics {
		if !m.Advisory {
			deciding++
		}
	}
	j := &Judge{config: c}
	for _, m := range c.Metrics {
		j.metrics = append(j.metrics, newMetric(m, c, max(1, deciding)))
	}
	return j, nil
}

// Reconfigure changes the set of metrics. Those that stay as they were keep their evidence,
// and the others start with none.
func (j *Judge) Reconfigure(c Config) error {
	next, err := New(c)
	if err != nil {
		return err
	}
	for i, fresh := range next.metrics {
		same := func(m *metric) bool { return reflect.DeepEqual(m.Metric, fresh.Metric) }
		if at := slices.IndexFunc(j.metrics, same); at >= 0 {
			kept := j.metrics[at]
			kept.harmThreshold, kept.safetyThreshold = fresh.harmThreshold, fresh.safetyThreshold
			kept.assumedSpread, kept.callersRisk = fresh.assumedSpread, fresh.callersRisk
			kept.segments.followThresholds()
			next.metrics[i] = kept
		}
	}
	j.config, j.metrics = next.config, next.metrics
	return nil
}

// Observe adds one interval's evidence. A metric that o lacks has no data in that interval,
// and keys that name no metric are ignored. After an error the judge is as it was.
func (j *Judge) Observe(o Observation, s Stage) error {
	if err := j.validate(&o, s); err != nil {
		return err
	}
	was := &j.state
	s.Fresh = s.Fresh || !was.Started || was.Mode != s.Mode || was.Next != s.Next
	j.look = look{
		Stage:    j.state.Idle.stage(s),
		weight:   o.Weight / 100,
		shifted:  !o.Shifted.IsZero(),
		returned: was.Mode == Watch && s.Mode != Watch,
		reopened: was.Mode == Before && s.Mode != Before,
	}
	was.Started, was.Mode, was.Next, was.Warming = true, s.Mode, s.Next, s.Warming
	was.Begun = was.Begun || s.Mode != Before
	j.look.begun = was.Begun
	o.Metrics = j.byInstance(j.onTime(&o, &j.look))
	if j.state.Split.Sticky && !s.Sticky && s.Mode == Compare {
		j.state.Traffic.Callers = bias.Callers{} // it was the route that kept them on their version, and it has stopped
	}
	j.observeTraffic(o.Metrics)
	// A step that begins again at its weight has other instances, and so other loads.
	j.look.reweighted = j.look.reweighted || s.Fresh && j.look.shifted
	for _, m := range j.metrics {
		m.observe(m.segments.observe(m.unlessLate(o.Metrics[m.Name], &j.look), &j.look), &j.look)
	}
	return nil
}
