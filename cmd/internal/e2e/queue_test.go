package e2e

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

const (
	// With all the calls, the workers are busy for 71% of the time, and a request waits for longer than its work takes.
	callRate, workers, work = 200, 21, 75 * time.Millisecond
	// A request fails now and then, and its retries far more often, so that failures come in runs.
	firstFailures, retryFailures, attempts = 0.01, 0.5, 4
	attemptHeader                          = "X-Attempt"
)

// Both versions have as many workers, so whichever has more of the traffic is the slower.
func TestQueuesAndRetriesThroughTraefik(t *testing.T) {
	t.Parallel()
	t.Run("identical", func(t *testing.T) {
		s := shared.newWorld(t).queueingService(1)
		shifts := s.roll().endsAs(v1alpha1.Promoted).Status.Run.Shifts
		idle, busy := s.canary.meanLatency(shifts[0], shifts[1].Time.Time), s.canary.meanLatency(shifts[len(shifts)-1], time.Now())
		if !(busy > 1.5*idle) {
			t.Errorf("the load did not matter: the canary took %.3f s at first, and %.3f s with all the traffic", idle, busy)
		}
		if s.retries.Load() == 0 {
			t.Error("no call was retried")
		}
	})
	t.Run("slower", func(t *testing.T) {
		s := shared.newWorld(t).queueingService(1.25)
		e := s.roll().endsAs(v1alpha1.RolledBack)
		if got := failedMetrics(e); !slices.Equal(got, []string{"p50"}) {
			t.Errorf("the metrics %v failed", got)
		}
		first, until := e.Status.Run.Shifts[0], e.Status.Run.Shifts[1].Time.Time
		if canary, baseline := s.canary.meanLatency(first, until), s.baseline.meanLatency(first, until); !(canary < 1.1*baseline) {
			t.Errorf("the load did not hide the slowdown at the first step: %.3f s against %.3f s", canary, baseline)
		}
	})
}

// queueing is two versions behind Traefik, and their callers.
type queueing struct {
	*world
	baseline, canary *pool
	retries          atomic.Int64
}

func (w *world) queueingService(slowdown float64) *queueing {
	w.t.Helper()
	s := &queueing{world: w, baseline: w.pool("v1", 1), canary: w.pool("v2", slowdown)}
	w.apply(splitRoute)
	s.call(w.startTraefik(""))
	w.awaitSeries(`traefik_service_requests_total{service=~"(httproute-)?%s-.*"} offset 15s`)
	return s
}

// roll fails the test on a pause. Its steps and tolerance are those that a minute of requests can decide.
func (s *queueing) roll() rollout {
	e := gatewayExperiment()
	e.Spec.Steps = []v1alpha1.Step{{Weight: 20}, {Weight: 50}, {Weight: 100}}
	e.Spec.Metrics[1].Tolerance.Relative, e.Spec.Analysis.MinStepDuration = "15%", "20s"
	r := s.start(e)
	stopped := r.await("a verdict", func(s v1alpha1.ExperimentStatus) bool { return s.Phase.Ended() || s.Phase == v1alpha1.Paused })
	if stopped.Status.Phase == v1alpha1.Paused {
		s.t.Fatal(stopped.Status.Message)
	}
	return r
}

// call sends requests at random times, whether or not earlier ones have been answered, until the test ends.
func (s *queueing) call(url string) {
	ctx, random := s.t.Context(), s.mesh.NewRandom()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callRate}}
	succeeds := func(attempt int) bool {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) // Traefik has answered at this URL
		request.Header.Set(attemptHeader, strconv.Itoa(attempt))
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode == http.StatusOK
	}
	var calls sync.WaitGroup
	s.t.Cleanup(calls.Wait)
	calls.Go(func() {
		for due := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(due)) {
			due = due.Add(time.Duration(random.ExpFloat64() / callRate * float64(time.Second)))
			if time.Since(due) > work {
				continue // a machine that has stood still must not bring a flood
			}
			calls.Go(func() {
				for attempt := 1; !succeeds(attempt) && attempt < attempts; attempt++ {
					s.retries.Add(1)
				}
			})
		}
	})
}

// pool is a server whose workers each take one request at a time, from a queue of their own.
type pool struct {
	slowdown float64

	mu     sync.Mutex
	random *rand.Rand
	// freeAt is when each worker will have done its queue. Booking the time keeps a late timer from slowing the worker.
	freeAt [workers]time.Time
	served []stay
}

type stay struct{ from, to time.Time }

func (w *world) pool(version string, slowdown float64) *pool {
	w.t.Helper()
	p, name := &pool{slowdown: slowdown, random: w.mesh.NewRandom()}, app+"-"+version
	address, err := w.mesh.Serve(p)
	noError(w.t, err)
	_, port, _ := strings.Cut(address, ":")
	w.apply(fmt.Sprintf(backendService, name))
	w.apply(fmt.Sprintf(backendPod, name, name, port))
	return p
}

func (p *pool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	failures := firstFailures
	if attempt, _ := strconv.Atoi(r.Header.Get(attemptHeader)); attempt > 1 {
		failures = retryFailures
	}
	done, fails := p.book(failures)
	if time.Sleep(time.Until(done)); fails {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (p *pool) book(failures float64) (done time.Time, fails bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, free := time.Now(), &p.freeAt[p.random.IntN(workers)]
	takes := time.Duration(float64(work) * p.slowdown * math.Exp(0.2*p.random.NormFloat64()))
	*free = now.Add(max(0, free.Sub(now)) + takes)
	p.served = append(p.served, stay{now, *free})
	return *free, p.random.Float64() < failures
}

// meanLatency is in seconds, for the requests that came between a shift and a time.
func (p *pool) meanLatency(since v1alpha1.Shift, to time.Time) float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	var sum, count float64
	for _, s := range p.served {
		if s.from.After(since.Time.Time) && s.from.Before(to) {
			sum, count = sum+s.to.Sub(s.from).Seconds(), count+1
		}
	}
	return sum / count
}
