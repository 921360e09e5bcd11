package mesh

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// VersionHeader is the response header in which a model server names its version.
const VersionHeader = "X-Model-Version"

// latencySigma makes the 99th percentile about 2.3 times the median.
const latencySigma = 0.35

// Behavior is how a version's model answers. The zero value answers at once, and has no metrics of its own.
type Behavior struct {
	// Latency is the median of a log-normal delay.
	Latency time.Duration
	// ErrorRate is the share of requests that get ErrorCode, or 500.
	ErrorRate float64
	ErrorCode int
	// Routes has error rates by path, in place of ErrorRate. Requests for those are counted in model_requests_total.
	Routes map[string]float64
	// Refusing makes the pods refuse the connections of the mesh's proxies.
	Refusing bool
	// Accuracy is the share of predictions that model_feedback_total counts as correct.
	Accuracy float64
	// Classes are the relative frequencies of the classes in model_predictions_total.
	Classes []float64
	// Score is the median of the histogram model_score, between 0 and 1.
	Score float64
	// Memory is the level about which the gauge model_memory_bytes moves.
	Memory float64
}

// modelMetrics are those that the model server itself exports. They name its version as Istio does.
type modelMetrics struct {
	feedback, predictions *prometheus.CounterVec
	requests              *prometheus.CounterVec
	score, inference      *prometheus.HistogramVec
	memory                *prometheus.GaugeVec
}

func newModelMetrics(registry prometheus.Registerer) *modelMetrics {
	labels := func(more ...string) []string { return append([]string{"pod", "destination_version"}, more...) }
	factory := promauto.With(registry)
	return &modelMetrics{
		feedback: factory.NewCounterVec(
			prometheus.CounterOpts{Name: "model_feedback_total", Help: "Labelled predictions."},
			labels("model", "predicted_by", "correct")),
		requests: factory.NewCounterVec(
			prometheus.CounterOpts{Name: "model_requests_total", Help: "Requests by route."}, labels("route", "failed")),
		predictions: factory.NewCounterVec(prometheus.CounterOpts{Name: "model_predictions_total", Help: "Predictions by class."}, labels("class")),
		memory:      factory.NewGaugeVec(prometheus.GaugeOpts{Name: "model_memory_bytes", Help: "Memory in use."}, labels()),
		score: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "model_score", Help: "Confidence of the predictions.", Buckets: []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1},
		}, labels()),
		// With no classic buckets, this one can be read only as a native histogram.
		inference: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "model_inference_seconds", Help: "Time spent in the model.", NativeHistogramBucketFactor: 1.1,
		}, labels()),
	}
}

// predict answers one request, for a prediction or with a label, and returns its status,
// which is 0 if the caller has left.
func (p *Pod) predict(w http.ResponseWriter, r *http.Request) int {
	b, version := p.deployment.behavior.Load(), p.deployment.Version
	delay := time.Duration(float64(b.Latency) * math.Exp(latencySigma*p.random.NormFloat64()))
	select {
	case <-time.After(delay):
	case <-r.Context().Done():
		return 0
	}
	w.Header().Set(VersionHeader, version)
	if p.fails(b, r.URL.Path) {
		code := cmp.Or(b.ErrorCode, http.StatusInternalServerError)
		http.Error(w, http.StatusText(code), code)
		return code
	}
	if r.URL.Path == feedbackPath {
		p.takeLabel(r)
		return http.StatusOK
	}
	if b.Accuracy > 0 {
		p.grade(w, r, b.Accuracy)
	}
	class := max(Pick(p.random, b.Classes), 0)
	p.observe(b, class, delay)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"class":%d}`, class)
	return http.StatusOK
}

func (p *Pod) fails(b *Behavior, path string) bool {
	rate, counted := b.Routes[path]
	if !counted {
		return p.random.Float64() < b.ErrorRate
	}
	failed, d := p.random.Float64() < rate, p.deployment
	d.mesh.model.requests.WithLabelValues(p.Name, d.Version, path, strconv.FormatBool(failed)).Inc()
	return failed
}

func (p *Pod) observe(b *Behavior, class int, delay time.Duration) {
	metrics, version := p.deployment.mesh.model, p.deployment.Version
	if b.Latency > 0 {
		metrics.inference.WithLabelValues(p.Name, version).Observe(delay.Seconds())
	}
	if len(b.Classes) > 0 {
		metrics.predictions.WithLabelValues(p.Name, version, strconv.Itoa(class)).Inc()
	}
	if b.Score > 0 {
		odds := b.Score / (1 - b.Score) * math.Exp(0.6*p.random.NormFloat64())
		metrics.score.WithLabelValues(p.Name, version).Observe(odds / (1 + odds))
	}
	if b.Memory > 0 {
		metrics.memory.WithLabelValues(p.Name, version).Set(b.Memory * (1 + 0.02*p.random.NormFloat64()))
	}
}
