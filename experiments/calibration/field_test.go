package calibration

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// condition is a way in which real traffic breaks what the proof assumes.
type condition struct {
	name string
	// The first signal is harmed. Any other only counts the requests.
	signals []simulated.Signal
	prepare func(*simulated.Service)
	// pause is the reason for which a rollout may rightly end undecided.
	pause judge.Obstacle
	// clear is the harm, in tolerances, that the condition cannot explain.
	clear float64
	// undecided is the largest share of equal canaries that may miss their promotion.
	undecided float64
	// by decides the rollouts, if Gavel does not get the intervals as they are drawn.
	by rule
}

func conditions() []condition {
	latency, errors := []simulated.Signal{simulated.P50}, []simulated.Signal{simulated.Errors}
	unharmed := simulated.Errors
	unharmed.Metric.Advisory = true
	busy := func(baseline, canary int, slowdown func(float64) float64) func(*simulated.Service) {
		return func(s *simulated.Service) { s.WithPods(baseline, canary).Slowdown = slowdown }
	}
	slow := func(baseline, canary float64) func(*simulated.Service) {
		return func(s *simulated.Service) {
			s.WithPods(5, 1)
			s.Baseline[0].Lasting += math.Log1p(baseline)
			s.Canary[0].Lasting += math.Log1p(canary)
		}
	}
	return []condition{
		{"busy pods, one worker", latency, busy(3, 3, simulated.Queue(1, 0.8)), judge.LoadDiffers, 3, 0.1, nil},
		{"busy pods, four workers", latency, busy(3, 3, simulated.Queue(4, 0.5)), judge.LoadDiffers, 3, 0.15, nil},
		{"a restless queue, one instance a side", latency, func(s *simulated.Service) {
			// A queue gets noisier as it gets longer, and the noise does not last.
			queue := simulated.Queue(1, 1.7)
			s.WithPods(1, 1).Slowdown = func(load float64) float64 {
				return 1 + (queue(load)-1)*math.Exp(0.15*load*s.Rand.NormFloat64())
			}
			s.Tides = 0
		}, judge.LoadDiffers, 4, 0.2, nil},
		{"a canary that is sized for its weight", latency, func(s *simulated.Service) {
			s.WithPods(10, 10).Slowdown, s.Sized = simulated.Queue(1, 0.17), true
		}, judge.LoadDiffers, 8, 0.65, nil},
		{"idle canary", latency, busy(2, 6, simulated.Queue(1, 1)), judge.LoadDiffers, 6, 0.1, nil},
		{"gauge that follows load", []simulated.Signal{simulated.CPU, unharmed}, busy(4, 2, nil), judge.LoadDiffers, 3, 0.1, nil},
		{"slow baseline node", latency, slow(0.4, 0), judge.PodsDiffer, 8, 0.1, nil},
		{"sticky users", errors, func(s *simulated.Service) {
			s.WithCallers(1500, 15, 60).Tides = 0
		}, judge.StickyTraffic, 8, 0.1, nil},
		{"sticky users, while the errors drift", errors, func(s *simulated.Service) {
			// The total is then no guide, so most equal canaries pause.
			s.WithCallers(1500, 15, 60)
		}, judge.StickyTraffic, 20, 1, nil},
		{"few callers", latency, func(s *simulated.Service) {
			s.WithCallers(50, 10, 8).KeepPods = true
		}, judge.StickyTraffic, 60, 1, nil},
		{"retries", []simulated.Signal{simulated.Retried(4)}, busy(1, 1, nil), "", 6, 0.1, nil},
		{"lost scrapes", errors, busy(4, 2, nil), "", 6, 0.01, losingScrapes},
		{"slight bypass", errors, func(s *simulated.Service) { s.Bypass = 0.02 }, "", 20, 0.1, nil},
		{"bypass", errors, func(s *simulated.Service) { s.Bypass = 0.07 }, judge.StickyTraffic, 20, 0.1, nil},
	}
}

// endings plays rollouts after a full history, and counts them by phase, or by reason if they paused.
func (c condition) endings(t *testing.T, harm float64, runs int) map[string]int {
	t.Helper()
	rules, counts := defaultRules(t, c.signals[0]), map[string]int{}
	for _, s := range c.signals[1:] {
		rules.Judge.Metrics = append(rules.Judge.Metrics, s.Metric)
	}
	by := c.by
	if by == nil {
		by = gavel
	}
	for seed := range uint64(runs) {
		service := simulated.NewService(seed, harm, c.signals...)
		c.prepare(service)
		end := play(t, rules, service, by(rules, c.signals[0]))
		if end.phase == steps.Paused {
			counts[end.reason]++
		} else {
			counts[string(end.phase)]++
		}
	}
	shown := fmt.Sprintf("%g tolerances:", harm)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		shown += fmt.Sprintf(" %s %.1f%%", name, 100*float64(counts[name])/float64(runs))
	}
	t.Log(shown)
	return counts
}

const promoted, rolledBack = string(steps.Promoted), string(steps.RolledBack)

// TestClearCasesAreDecidedOnRealTraffic takes a pause only for the reason that names the condition.
func TestClearCasesAreDecidedOnRealTraffic(t *testing.T) {
	runs := cmp.Or(*rollouts, 20)
	for _, c := range conditions() {
		t.Run(c.name, func(t *testing.T) {
			equal, bad := c.endings(t, 0, runs), c.endings(t, c.clear, runs)
			checkAtMost(t, "equal rolled back", equal[rolledBack], runs, 0.01)
			checkAtMost(t, "equal, missed", runs-equal[promoted]-equal[string(c.pause)], runs, 0.1)
			if c.undecided < 1 {
				checkAtMost(t, "equal, not promoted", runs-equal[promoted], runs, c.undecided)
			}
			checkAtMost(t, "clear harm, missed", runs-bad[rolledBack], runs, 0.1)
		})
	}
}

// TestThePromisesHoldOnRealTraffic runs only with -rollouts, since a few rollouts could not show a broken promise.
func TestThePromisesHoldOnRealTraffic(t *testing.T) {
	if *rollouts == 0 {
		t.Skip("run by make calibrate")
	}
	for _, c := range conditions() {
		t.Run(c.name, func(t *testing.T) {
			checkAtMost(t, half.name, c.endings(t, 0.5, *rollouts)[rolledBack], *rollouts, 0.01)
			checkAtMost(t, atTolerance.name, c.endings(t, 1, *rollouts)[promoted], *rollouts, 0.05)
		})
	}
}

// A better canary lowers the total, which must not pass for a drift that leaves the total no guide.
func TestABetterCanaryWithStickyUsersIsPromoted(t *testing.T) {
	signal := simulated.Rate("error rate", simulated.Errors.Metric, 1, 0.01, 0, 0.0025)
	c := condition{signals: []simulated.Signal{signal}, prepare: func(s *simulated.Service) {
		s.WithCallers(1500, 15, 60).Tides = 0
	}}
	runs := cmp.Or(*rollouts, 40)
	checkAtMost(t, "not promoted", runs-c.endings(t, -2, runs)[promoted], runs, 0.1)
}

// In an ebb the baseline gets faster at each shift, as it would if it followed the load. That must not excuse a
// canary that is slow only when busy, which the check of the promise is too coarse to catch.
func TestAnEbbDoesNotExcuseHarmUnderLoad(t *testing.T) {
	const runs = 150
	signal := simulated.Latency("p95", simulated.NativeBounds(-56, -8), 0.95, 0.15, 0.06, 0.5)
	count, _ := lateDouble.run(t, defaultRules(t, signal), signal, gavel, runs)
	checkAtMost(t, lateDouble.name, count, runs, 0.005)
}

func TestACanaryOnASlowNodeIsNotBlamed(t *testing.T) {
	c := condition{signals: []simulated.Signal{simulated.P50}, prepare: func(s *simulated.Service) {
		s.WithPods(5, 1)
		s.Baseline[0].Lasting, s.Canary[0].Lasting = s.Baseline[0].Lasting+0.35, s.Canary[0].Lasting+0.35
	}}
	runs := cmp.Or(*rollouts, 20)
	checkAtMost(t, "missed", runs-c.endings(t, 0, runs)[string(judge.PodsDiffer)], runs, 0.02)
}

// The service's own traffic swings by 30% meanwhile. A loss that is a smaller part of the requests cannot be told
// from that and from sticky callers, so those cases are only measured.
func TestACanaryThatShedsRequestsIsNotPromoted(t *testing.T) {
	runs := cmp.Or(*rollouts, 20)
	endings := func(shed, from float64) map[string]int {
		t.Logf("shedding %g from %g%%", shed, from)
		return condition{signals: []simulated.Signal{simulated.Errors}, prepare: func(s *simulated.Service) {
			s.Shed = func(_ int, weight float64) float64 { return shed * min(1, math.Floor(weight/from)) }
		}}.endings(t, 0, runs)
	}
	for _, c := range []struct {
		shed, from float64
		want       string
	}{
		{0.25, 1, string(judge.RequestsMissing)}, {0.15, 1, string(judge.RequestsMissing)},
		{0.15, 70, string(judge.RequestsMissing)}, {0.25, 100, rolledBack},
	} {
		checkAtMost(t, "missed", runs-endings(c.shed, c.from)[c.want], runs, 0.05)
	}
	if *rollouts > 0 {
		endings(0.1, 1)
		endings(0.05, 1)
		endings(0.15, 100)
	}
}
