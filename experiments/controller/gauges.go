package controller

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

var (
	phaseGauge    = experimentGauge("phase", "1 for the Experiment's phase and its reason.", "phase", "reason")
	alarmGauge    = experimentGauge("alarm", "1 while the traffic is not where the rollout's outcome puts it.")
	verdictGauge  = experimentGauge("verdict", "1 for the latest verdict on a running rollout.", "verdict")
	weightGauge   = experimentGauge("weight_percent", "The share of requests that Gavel wants the canary to get.")
	observedGauge = experimentGauge("observed_weight_percent", "The share of requests that telemetry shows the canary getting.")
	overdueGauge  = experimentGauge("overdue_seconds", "How long the next look at a running rollout has been due.")
)

// experimentGauge avoids the label "namespace", in which Prometheus puts that of the controller's pod.
func experimentGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("gavel_experiment_"+name, help, append([]string{"experiment_namespace", "experiment"}, labels...), nil)
}

// gauges builds each Experiment's series when they are scraped, so that none outlives what it describes.
type gauges struct {
	mu       sync.Mutex
	readings map[types.NamespacedName]reading
}

type reading struct {
	phase           v1alpha1.Phase
	reason, verdict string
	weight          float64
	observed        *float64
	alarm           bool
	// judged is when the last interval that was judged fell due. It is zero unless the rollout runs.
	judged   time.Time
	interval time.Duration
}

func newGauges() *gauges { return &gauges{readings: map[types.NamespacedName]reading{}} }

// show takes an Experiment as it is stored.
func (g *gauges) show(e *v1alpha1.Experiment, alarm bool) {
	s, key := &e.Status, client.ObjectKeyFromObject(e)
	if s.Phase == "" {
		return
	}
	r := reading{phase: s.Phase, reason: s.Reason, verdict: s.Verdict, weight: s.Weight, observed: s.ObservedWeight, alarm: alarm}
	g.mu.Lock()
	defer g.mu.Unlock()
	if run := s.Run; run != nil && run.ReadUpTo != nil && s.Step > 0 && !s.Phase.Ended() {
		r.judged, r.interval = run.ReadUpTo.Add(run.Delay.Duration), run.Interval.Duration
		// The status is stored only every few looks.
		if latest := g.readings[key].judged; latest.After(r.judged) {
			r.judged = latest
		}
	}
	g.readings[key] = r
}

func (g *gauges) looked(e *v1alpha1.Experiment, due time.Time) {
	key := client.ObjectKeyFromObject(e)
	g.mu.Lock()
	defer g.mu.Unlock()
	if r := g.readings[key]; !r.judged.IsZero() {
		r.judged = due
		g.readings[key] = r
	}
}

func (g *gauges) drop(key types.NamespacedName) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.readings, key)
}

func (g *gauges) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{phaseGauge, alarmGauge, verdictGauge, weightGauge, observedGauge, overdueGauge} {
		to <- desc
	}
}

func (g *gauges) Collect(to chan<- prometheus.Metric) {
	g.mu.Lock()
	readings := maps.Clone(g.readings)
	g.mu.Unlock()
	for key, r := range readings {
		emit := func(desc *prometheus.Desc, value float64, labels ...string) {
			to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{key.Namespace, key.Name}, labels...)...)
		}
		emit(phaseGauge, 1, string(r.phase), r.reason)
		emit(weightGauge, r.weight)
		if r.alarm {
			emit(alarmGauge, 1)
		}
		if r.judged.IsZero() {
			continue
		}
		emit(overdueGauge, max(0, time.Since(r.judged.Add(r.interval)).Seconds()))
		if r.verdict != "" {
			emit(verdictGauge, 1, r.verdict)
		}
		if r.observed != nil {
			emit(observedGauge, *r.observed)
		}
	}
}
