package controller

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// justJudged is a rollout at 30% whose last look fell due at this moment.
func justJudged(name string) *v1alpha1.Experiment {
	const delay = 20 * time.Second
	return &v1alpha1.Experiment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Status: v1alpha1.ExperimentStatus{
			Phase: v1alpha1.Progressing, Reason: "AwaitingEvidence", Step: 2, Weight: 30, ObservedWeight: new(29.5), Verdict: "Undecided",
			Run: &v1alpha1.Run{
				Interval: metav1.Duration{Duration: 15 * time.Second}, Delay: metav1.Duration{Duration: delay},
				ReadUpTo: new(metav1.NewMicroTime(time.Now().Add(-delay))),
			},
		},
	}
}

func TestGaugesFollowARollout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, e, registry := newGauges(), justJudged("reviews"), prometheus.NewPedanticRegistry()
		registry.MustRegister(g)
		expect := func(want string) {
			t.Helper()
			families, err := registry.Gather()
			var got []string
			for _, family := range families {
				for _, metric := range family.Metric {
					value := strconv.FormatFloat(metric.GetGauge().GetValue(), 'g', -1, 64)
					got = append(got, strings.TrimPrefix(family.GetName(), "gavel_experiment_")+"="+value)
				}
			}
			if err != nil || strings.Join(got, " ") != want {
				t.Errorf("got %v (%v), want %s", got, err, want)
			}
		}
		g.show(e, false)
		time.Sleep(time.Minute)
		expect("observed_weight_percent=29.5 overdue_seconds=45 phase=1 verdict=1 weight_percent=30")

		// A look counts before it is stored.
		g.looked(e, time.Now())
		g.show(e, false)
		expect("observed_weight_percent=29.5 overdue_seconds=0 phase=1 verdict=1 weight_percent=30")

		e.Status.Phase, e.Status.Weight = v1alpha1.RolledBack, 0
		g.show(e, true)
		expect("alarm=1 phase=1 weight_percent=0")
		g.drop(client.ObjectKeyFromObject(e))
		expect("")
	})
}

func BenchmarkScrape(b *testing.B) {
	for _, n := range []int{100, 1000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			registry := prometheus.NewRegistry()
			m, err := newMetrics(registry, "")
			if err != nil {
				b.Fatal(err)
			}
			for i := range n {
				m.experiments.show(justJudged(strconv.Itoa(i)), false)
			}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := registry.Gather(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
