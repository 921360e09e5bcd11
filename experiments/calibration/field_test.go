package calibration

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/gavel-judge/gavel/experiments/rollout"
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
	// rollbacks is the measured share of good canaries that are rolled back, where that misses the promise.
	// docs/figures.md says why it does.
	rollbacks float64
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
		{"busy pods, one worker", latency, busy(3, 3, simulated.Queue(1, 0.8)), judge.LoadDiffers, 3, 0},
		{"busy pods, four workers", latency, busy(3, 3, simulated.Queue(4, 0.5)), judge.LoadDiffers, 3, 0.02},
		{"idle canary", latency, busy(2, 6, simulated.Queue(1, 1)), judge.LoadDiffers, 6, 0},
		{"gauge that follows load", []simulated.Signal{simulated.CPU, unharmed}, busy(4, 2, nil), judge.LoadDiffers, 3, 0},
		{"slow baseline node", latency, slow(0.4, 0), judge.PodsDiffer, 8, 0},
		{"sticky users", errors, func(s *simulated.Service) {
			s.WithCallers(1500, 15, 60).Tides = 0
		}, judge.StickyTraffic, 8, 0.04},
		{"few callers", latency, func(s *simulated.Service) {
			s.WithCallers(50, 10, 8).KeepPods = true
		}, judge.StickyTraffic, 60, 0},
		{"retries", []simulated.Signal{simulated.Retried(4)}, busy(1, 1, nil), "", 6, 0},
		{"bypass", errors, func(s *simulated.Service) { s.Bypass = 0.07 }, judge.StickyTraffic, 20, 0},
	}
}

// endings plays rollouts after a full history, and counts them by phase, or by reason if they paused.
func (c condition) endings(t *testing.T, harm, falseRollbackRate float64, runs int) map[string]int {
	t.Helper()
	rules, counts := defaultRules(t, c.signals[0]), map[string]int{}
	for _, s := range c.signals[1:] {
		rules.Judge.Metrics = append(rules.Judge.Metrics, s.Metric)
	}
	rules.Judge.FalseRollbackRate = falseRollbackRate
	for seed := range uint64(runs) {
		service := simulated.NewService(seed, harm, c.signals...)
		c.prepare(service)
		end := playAfter(t, rollout.HistoryIntervals, rules, service, gavel(rules, c.signals[0]))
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
			equal, bad := c.endings(t, 0, 0.01, runs), c.endings(t, c.clear, 0.01, runs)
			checkAtMost(t, "equal rolled back", equal[rolledBack], runs, max(0.01, c.rollbacks))
			checkAtMost(t, "equal, missed", runs-equal[promoted]-equal[string(c.pause)], runs, 0.1)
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
			checkAtMost(t, half.name, c.endings(t, 0.5, 0.01, *rollouts)[rolledBack], *rollouts, max(0.01, c.rollbacks))
			checkAtMost(t, atTolerance.name, c.endings(t, 1, 0.01, *rollouts)[promoted], *rollouts, 0.05)
		})
	}
}

func TestACanaryOnASlowNodeIsNotBlamed(t *testing.T) {
	c := condition{signals: []simulated.Signal{simulated.P50}, prepare: func(s *simulated.Service) {
		s.WithPods(5, 1)
		s.Baseline[0].Lasting, s.Canary[0].Lasting = s.Baseline[0].Lasting+0.35, s.Canary[0].Lasting+0.35
	}}
	runs := cmp.Or(*rollouts, 20)
	checkAtMost(t, "missed", runs-c.endings(t, 0, 0.01, runs)[string(judge.PodsDiffer)], runs, 0.02)
}

func TestACanaryThatShedsRequestsIsNotPromoted(t *testing.T) {
	runs := cmp.Or(*rollouts, 20)
	for _, c := range []struct {
		shed float64
		from float64
		want string
	}{{0.25, 1, string(judge.RequestsMissing)}, {0.25, 70, string(judge.RequestsMissing)}, {0.4, 100, rolledBack}} {
		sheds := condition{signals: []simulated.Signal{simulated.Errors}, prepare: func(s *simulated.Service) {
			s.Shed = func(_ int, weight float64) float64 { return c.shed * min(1, math.Floor(weight/c.from)) }
		}}
		name := fmt.Sprintf("shedding %g from %g%%, missed", c.shed, c.from)
		checkAtMost(t, name, runs-sheds.endings(t, 0, 0.01, runs)[c.want], runs, 0.1)
	}
}
