package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/testserver/simulated"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

const interval = 15 * time.Second

var epoch = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)

// rulesOf reads a spec from a transcript. Only its weights and its canary are in the fingerprint.
func rulesOf(t *testing.T, args []string) (rules *rollout.Rules, versions string) {
	rules = &rollout.Rules{
		Plan: steps.Plan{Settle: 5 * time.Second, MaxBlind: 15 * time.Minute},
		Judge: judge.Config{
			Metrics:           []judge.Metric{{Name: "errors", Kind: judge.ErrorRate, Tolerance: judge.Tolerance{Absolute: 0.02}}},
			FalseRollbackRate: 0.01, FalsePromotionRate: 0.05,
		},
	}
	var dates calendar
	var timeout time.Duration
	least, longest := time.Minute, 24*time.Hour
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "canary":
			versions = value
		case "warmup":
			rules.Plan.Warmup = duration(t, value)
		case "least":
			least = duration(t, value)
		case "approvalTimeout":
			timeout = duration(t, value)
		case "rollbackStep":
			rules.RollbackStep = duration(t, value)
		case "bake":
			rules.Plan.Bake = duration(t, value)
		case "longest":
			longest = duration(t, value)
		case "release", "replicas":
			rules.Release = &rollout.Release{ProgressDeadline: 10 * time.Minute, ByPods: name == "replicas"}
		case "latency":
			rules.Judge.Metrics, rules.Judge.InstanceSpread = []judge.Metric{simulated.P50.Metric}, 0.02
			rules.Plan.Warmup = 30 * time.Second
		case "onInconclusive":
			rules.Plan.OnInconclusive = steps.Policy(value)
		case "frozenUntil":
			dates.thaw = epoch.Add(duration(t, value))
		case "windowAt":
			dates.opens = epoch.Add(duration(t, value))
		default:
			weight, needs, _ := strings.Cut(arg, "+")
			rules.Plan.Steps = append(rules.Plan.Steps, steps.Step{Traffic: steps.Traffic{Weight: float64(number(t, weight))}})
			rules.Entries = append(rules.Entries, rollout.Entry{NeedsApproval: needs == "approval", HasGates: needs == "gate"})
			rules.Fingerprint += weight + " "
		}
	}
	for i := range rules.Entries {
		rules.Plan.Steps[i].MinDuration, rules.Plan.Steps[i].MaxDuration, rules.Entries[i].ApprovalTimeout = least, longest, timeout
	}
	if rules.Calendar, rules.Fingerprint = dates, rules.Fingerprint+versions; len(rules.Entries) == 0 {
		return nil, versions
	}
	return rules, versions
}

type calendar struct{ thaw, opens time.Time }

func (c calendar) Frozen(at time.Time) (string, time.Time, bool) {
	return "sale", c.thaw, at.Before(c.thaw)
}
func (c calendar) WindowOpen(at time.Time) (time.Time, bool) { return c.opens, !at.Before(c.opens) }

// world answers the core as a cluster and a metrics store would, for a service with 400 requests a second.
type world struct {
	t   *testing.T
	now time.Time
	// history is what the service was like from each time on.
	history []service

	checks                rollout.Checks
	pods                  rollout.Pods
	copy                  copied
	timed                 *timed
	autoscaler            rollout.Autoscaler
	gates                 rollout.GateOutcome
	routeFault, readFault rollout.Fault
	writeFault            rollout.Fault
	pending               string
	undoes, unpinned      bool
	storeFault            rollout.Fault
	// lag is how late the store gets its samples, and queryTime how long it takes to answer.
	lag, queryTime     time.Duration
	stopped            time.Time
	runs, failedWrites int
}

type service struct {
	since time.Time
	// weight is the route's, leak the least that the canary gets whatever that is, and errors its percentage of failures.
	weight, leak, errors float64
	baselineErrors       int
	// pods are the ready ones of a copy.
	pods int
	// unscraped says that the store has none of its requests.
	unrouted, unscraped bool
}

func newWorld(t *testing.T) *world {
	return &world{
		t: t, now: epoch, history: []service{{}}, gates: rollout.GatesPending,
		pods: rollout.Pods{Known: true, Baseline: 10, Canary: 10, Template: "first"},
	}
}

func (w *world) weight() float64 { return w.history[len(w.history)-1].weight }

func (w *world) change() *service {
	w.history = append(w.history, w.history[len(w.history)-1])
	latest := &w.history[len(w.history)-1]
	latest.since = w.now
	return latest
}

func faultOf(kind string) rollout.Fault {
	return map[string]rollout.Fault{
		"down":     {Kind: rollout.Unavailable, Cause: steps.Cause{Clause: "connection refused"}},
		"conflict": {Kind: rollout.Conflict},
		"missing":  {Kind: rollout.Refused, Cause: steps.Cause{Reason: "RouteMissing", Clause: "there is no route"}},
		"replaced": {Kind: rollout.Refused, Cause: steps.Cause{Reason: "CanaryReplaced", Clause: "there is a newer revision"}},
	}[kind]
}

// set takes facts such as weight=40. An empty value, or ok, ends a fault.
func (w *world) set(facts []string) {
	for _, fact := range facts {
		name, value, _ := strings.Cut(fact, "=")
		finding := steps.Cause{Reason: value, Clause: "the checks find " + value}
		if value == "" {
			finding = steps.Cause{}
		}
		switch name {
		case "weight":
			w.change().weight = float64(number(w.t, value))
		case "leak":
			w.change().leak = float64(number(w.t, value))
		case "errors":
			w.change().errors = float64(number(w.t, value))
		case "baselineErrors":
			w.change().baselineErrors = number(w.t, value)
		case "unrouted":
			w.change().unrouted = true
		case "scraped":
			w.change().unscraped = value == "no"
		case "error":
			w.checks.Error, w.checks.Absent = finding, strings.HasSuffix(value, "Missing")
		case "wait":
			w.checks.Wait, w.checks.Arriving, w.unpinned = finding, value == "FollowsLatest", value == "FollowsLatest"
		case "baselineDown":
			w.checks.BaselineDown = finding
		case "holder":
			w.checks.Holder = value
		case "template":
			w.pods.Template = value
		case "rolling":
			w.pods.Rolling = value == "yes"
		case "gates":
			w.gates = rollout.GateOutcome(value)
		case "route":
			w.routeFault = faultOf(value)
		case "reads":
			w.readFault = faultOf(value)
		case "writes":
			w.writeFault, w.undoes, w.failedWrites = faultOf(value), value == "undone", 0
		case "pending":
			w.pending = strings.ReplaceAll(value, "_", " ")
		case "unpinned":
			w.unpinned = true
		case "store":
			w.setStore(value)
		case "lag":
			w.lag = duration(w.t, value)
		case "queryTime":
			w.queryTime = duration(w.t, value)
		default:
			if !w.setPods(name, value) && !w.setLatency(name, value) {
				w.t.Fatalf("unknown fact %q", fact)
			}
		}
	}
}

func (w *world) setStore(state string) {
	if w.storeFault, w.stopped = faultOf(state), (time.Time{}); state == "down" {
		w.storeFault.Reason = "MetricsUnavailable"
	} else if state == "stopped" {
		w.stopped = w.now
	}
}

func (w *world) write(write rollout.Write) rollout.Written {
	fault := w.writeFault
	if w.routeFault.Kind != "" {
		fault = w.routeFault
	}
	switch write.Only {
	case rollout.Pin, rollout.PinServing:
		changed := w.unpinned
		w.unpinned = false
		return rollout.Written{Changed: changed}
	case rollout.Withdrawals:
		write.Traffic = steps.Traffic{}
	}
	switch {
	case w.routeFault.Kind == "" && write.Traffic.Weight == w.weight():
		return rollout.Written{}
	case fault.Kind != "":
		w.failedWrites++
		return rollout.Written{Fault: fault}
	case !w.undoes:
		w.change().weight = write.Traffic.Weight
	}
	return rollout.Written{Changed: true, Undone: w.undoes}
}

func (w *world) answer(need rollout.Need) rollout.Answer {
	switch need := need.(type) {
	case rollout.NeedChecks:
		return w.check()
	case rollout.NeedRoute:
		holds := need.Traffic.Weight == w.weight() || w.copy.Release != nil && w.copy.ByPods
		return rollout.Route{
			Holds: w.routeFault.Kind == "" && w.readFault.Kind == "" && holds, Fault: w.routeFault,
			ReadFault: w.readFault, Weight: w.weight(), Pending: w.pending, Writer: "argocd",
		}
	case rollout.NeedPods:
		return w.pods
	case rollout.NeedAutoscaler:
		return w.autoscaler
	case rollout.NeedWayBack:
		return rollout.WayBack{Fault: w.routeFault, Weight: w.weight(), Obstacle: w.checks.BaselineDown,
			Holder: w.checks.Holder}
	case rollout.NeedGates:
		return rollout.Gates{Outcome: w.gates, Message: "the gate is " + strings.ToLower(string(w.gates))}
	case rollout.NeedExplanation:
		return rollout.Explanation("no series has the canary's label")
	case rollout.NeedRequests:
		read := w.read(rollout.NeedInterval(need))
		requests := rollout.Requests{Fault: read.Fault, Newest: read.Newest}
		requests.Include(judge.ErrorRate, read.Metrics["errors"])
		return requests
	}
	return w.read(need.(rollout.NeedInterval))
}

func (w *world) check() rollout.Checks {
	if w.routeFault.Kind == rollout.Unavailable {
		return rollout.Checks{Fault: w.routeFault}
	}
	checks := w.checks
	if w.copy.Release != nil && !w.copy.ByPods && w.pods.Canary == 0 {
		checks.Wait = steps.Cause{Reason: rollout.ReasonCanaryNotReady, Clause: "the copy has no ready pod yet"}
	}
	w.runs++
	checks.Run = rollout.Run{
		ID: fmt.Sprint("run-", w.runs), Versions: rollout.Versions{Baseline: "v1", Canary: "v2"}, Template: w.pods.Template,
		BaselineReady: w.pods.Baseline, HoldsRoute: w.routeFault.Kind == "", Interval: interval, Delay: 20 * time.Second,
	}
	if checks.Run.HoldsRoute {
		checks.Weight = w.weight()
	} else {
		checks.Error, checks.Absent = w.routeFault.Cause, true
	}
	return checks
}

func (w *world) read(span rollout.NeedInterval) rollout.Interval {
	w.now = w.now.Add(w.queryTime)
	newest := w.now.Add(-w.lag)
	if !w.stopped.IsZero() {
		newest = w.stopped
	}
	if w.storeFault.Kind != "" {
		return rollout.Interval{Fault: w.storeFault}
	} else if newest.Before(span.End) {
		return rollout.Interval{Fault: faultOf("down"), Newest: newest}
	}
	if w.timed != nil {
		return rollout.Interval{Metrics: w.latencyIn(span)}
	}
	var baseline, canary judge.Sample
	for at := span.Start; at.Before(span.End); at = at.Add(time.Second) {
		then := w.serviceAt(at)
		if then.unscraped {
			continue
		}
		share := 4 * max(then.weight, then.leak)
		if then.unrouted {
			share = 0
		}
		baseline.Total, canary.Total = baseline.Total+400-share, canary.Total+share
		canary.Events += share * then.errors / 100
		baseline.Events += (400 - share) * float64(then.baselineErrors) / 100
	}
	samples := judge.Samples{Baseline: []judge.Sample{baseline}, Canary: []judge.Sample{canary}}
	return rollout.Interval{Metrics: map[string]judge.Samples{"errors": samples}}
}

func (w *world) serviceAt(at time.Time) (then service) {
	for _, s := range w.history {
		if !s.since.After(at) {
			then = s
		}
	}
	return then
}
