package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"

	"github.com/gavel-judge/gavel/steps"
)

const (
	settle   = 5 * time.Second
	deadline = 2 * time.Minute
	// tick is how much time passes in one round of the world's controllers.
	tick = 5 * time.Second
)

var (
	plan  = []int{10, 50, 100}
	first = ReplicaSet{Version: "v1", Replicas: 4, Pods: 4, Ready: 4}
)

// world is a model of a cluster: a Deployment with its controller and admission policies, an autoscaler, a route,
// and an Experiment that rolls back any version whose name starts with "bad". A version named "stuck…" gets ready in
// a copy, but not in the Deployment. The tests of package autopromotion hold the real servers to the same stories.
type world struct {
	t   *testing.T
	now time.Time
	// mutates says that the cluster has the mutating policy. It always has the validating one.
	mutates bool
	d       deployment
	sets    []ReplicaSet
	// min is the autoscaler's minimum, and own the team's while Gavel has raised that.
	min, own int
	copy     *Copy
	run      *run
	// backend is the version that the route names beside the Deployment, with its weight. Proxies follow after a while.
	backend           string
	weight, lagWeight int
	routeFault        Routed

	wishes   Wishes
	runs     int
	stored   State
	done     bool
	obstacle steps.Cause
	status   Status
	events   []string
	replies  []rollout.Reply
	// passed holds the versions that may have all the traffic, as the world has seen for itself.
	passed map[string]bool
	// withdrawn is the one that a person has rolled back, until it passes again.
	withdrawn string
	// at is called between any two reads or writes of the controller. It reports whether the controller lives on.
	at func() bool
}

// deployment is the stored object.
type deployment struct {
	revision                     int
	template, standIn, aside     string
	label, witness, paused, mark bool
	replicas                     int
}

type run struct {
	name, version string
	step          int
	aborted       bool
	result        Result
}

func newWorld(t *testing.T, mutates bool) *world {
	return &world{
		t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), mutates: mutates, min: 1,
		d: deployment{template: "v1", replicas: 4}, sets: []ReplicaSet{first},
		wishes: Wishes{Namespace: "shop", Name: "web", Settle: settle},
		passed: map[string]bool{"v1": true}, at: func() bool { return true },
	}
}

// write is the team's write to the Deployment, through the admission policies. It reports whether they let it pass.
func (w *world) write(change func(*deployment)) bool {
	old, d := w.d, w.d
	change(&d)
	lifts := !d.label && d.witness
	switch changed, resumed := d.template != old.template, old.paused && !d.paused; {
	case !old.label:
	case lifts:
		if w.pass(w.teamVersion()); w.mutates && d.mark {
			d.paused, d.mark = false, false
		}
	case w.mutates:
		d.label, d.witness = true, true
		d.mark = old.mark || resumed || changed && !old.paused && !d.paused
		d.paused = d.paused || changed || resumed
	case changed && !d.paused || resumed || !d.label:
		return false
	}
	if !old.label && (!d.paused || d.witness) {
		w.pass(d.template)
	}
	d.revision++
	w.d = d
	return true
}

func (w *world) pass(version string) {
	if w.passed[version] = true; w.withdrawn == version {
		w.withdrawn = ""
	}
}

func (w *world) push(version string) bool {
	return w.write(func(d *deployment) { d.template = version })
}

func (w *world) teamVersion() string {
	if w.d.standIn == w.d.template {
		return w.d.aside
	}
	return w.d.template
}

func (w *world) set(version string) *ReplicaSet {
	if i := slices.IndexFunc(w.sets, func(s ReplicaSet) bool { return s.Version == version }); i >= 0 {
		return &w.sets[i]
	}
	return nil
}

// rollPods is one round of Kubernetes' controllers: pods follow their ReplicaSets, and those the Deployment.
func (w *world) rollPods() {
	w.d.replicas = max(w.d.replicas, w.min)
	ready, total := 0, 0
	for i := range w.sets {
		s := &w.sets[i]
		if s.Pods = s.Replicas; !strings.HasPrefix(s.Version, "stuck") {
			s.Ready = s.Pods
		}
		ready, total = ready+s.Ready, total+s.Replicas
	}
	if w.copy != nil {
		w.copy.Ready = w.copy.Replicas
	}
	if w.set(w.d.template) == nil && !w.d.paused {
		w.sets = slices.Insert(w.sets, 0, ReplicaSet{Version: w.d.template, Created: w.now})
	}
	newest := w.set(w.d.template)
	old := slices.IndexFunc(w.sets, func(s ReplicaSet) bool { return s.Replicas > s.Ready && s.Version != w.d.template })
	if old < 0 {
		old = slices.IndexFunc(w.sets, func(s ReplicaSet) bool { return s.Replicas > 0 && s.Version != w.d.template })
	}
	resize := func(s *ReplicaSet, by int) {
		s.Replicas = max(0, s.Replicas+by)
		s.Ready = min(s.Ready, s.Replicas)
	}
	switch {
	case total == 0:
		resize(cmp.Or(newest, &w.sets[0]), w.d.replicas)
	case old < 0:
		resize(newest, w.d.replicas-total)
	case w.d.paused || total > w.d.replicas+1 || total < w.d.replicas:
		largest := slices.MaxFunc(w.sets, func(a, b ReplicaSet) int { return a.Ready - b.Ready })
		resize(w.set(largest.Version), max(w.d.replicas-total, 1-largest.Replicas))
	case total == w.d.replicas && newest.Replicas < w.d.replicas:
		resize(newest, 1)
	case ready > w.d.replicas || w.sets[old].Replicas > w.sets[old].Ready:
		resize(&w.sets[old], -1)
	}
}

func (w *world) wanted() int {
	return (plan[min(w.run.step, len(plan)-1)]*w.d.replicas + 99) / 100
}

// judge is one round of the Experiment's controller.
func (w *world) judge() {
	switch r := w.run; {
	case r == nil || r.result != "":
	case r.aborted || w.copy == nil || r.step > 0 && strings.HasPrefix(r.version, "bad"):
		r.result, w.weight = RolledBack, 0
	case r.step == len(plan):
		r.result = Promoted
		w.pass(r.version)
	case w.copy.Ready >= max(1, w.wanted()):
		w.backend, w.weight = r.version, plan[r.step]
		r.step++
	}
}

var (
	holds  = map[[2]bool]Hold{{true, true}: Held, {true, false}: Marred, {false, true}: Lifted}
	pauses = map[[2]bool]Pause{{true, true}: PausedByGavel, {true, false}: PausedByOwner, {false, true}: StaleMark}
)

func (w *world) see(state State) Seen {
	d := w.d
	s := Seen{Now: w.now, Wishes: w.wishes, Autoscaler: Autoscaler{Min: w.min, Max: 10, Raised: w.own > 0}}
	s.NextExperiment = fmt.Sprint("web-", w.runs+1)
	s.Deployment = Deployment{
		Name: "web", UID: "uid", Version: w.teamVersion(), Template: d.template, SetAside: d.aside != "",
		Observed: true, Replicas: d.replicas, ReplicaSets: slices.Clone(w.sets), ProgressDeadline: deadline,
		Hold: holds[[2]bool{d.label, d.witness}], Pause: pauses[[2]bool{d.paused, d.mark}],
	}
	s.PolicyPauses = w.mutates && s.Deployment.Hold == Held
	if w.copy != nil {
		s.Copies = []Copy{*w.copy}
	}
	if r := state.Release; r != nil {
		s.Routed = cmp.Or(w.routeFault, Routed{Holds: r.Stage == Clearing && w.backend == "" || r.Stage == Standing && w.weight == 100})
		if e := w.run; e != nil && e.name == r.Experiment {
			s.Experiment = Experiment{
				Exists: true, Started: e.step > 0, Ending: e.aborted || e.result != "", Sized: true, Wanted: max(1, w.wanted()),
				Result: e.result, Message: "It is " + string(e.result) + ".",
			}
		}
	}
	return s
}

// turn is one step of the controller, which keeps nothing in memory. The world may move on at any point of it.
func (w *world) turn() {
	if w.done {
		return
	}
	state := w.stored
	seen, revision := w.see(state), w.d.revision
	ready := Step(state, seen)
	if ready.NeedsChecks {
		seen.Checks = &Checks{Obstacle: w.obstacle, Refused: true, Unreached: w.obstacle.Reason == "SelectorOutdated"}
		ready = Step(state, seen)
	}
	// The store is conditional on the AutoPromotion.
	if !w.at() || w.wishes.Deleted != seen.Deleted || len(w.wishes.Commands) != len(seen.Commands) {
		return
	}
	w.store(ready, seen)
	for _, action := range ready.Actions {
		if !w.at() {
			return
		}
		w.act(action, ready.State, revision)
	}
	w.done = ready.Done
}

func (w *world) store(ready Ready, seen Seen) {
	if !same(ready.State, w.stored) {
		text, _ := json.Marshal(ready.State)
		w.stored = State{}
		if err := json.Unmarshal(text, &w.stored); err != nil {
			w.t.Fatal(err)
		}
	}
	w.status, w.wishes.Commands = ready.Status, nil
	w.wishes.Forgiven = w.wishes.Forgiven && !seen.Forgiven
	if r := ready.State.Release; r != nil && r.Experiment == seen.NextExperiment {
		w.runs++
	}
	for _, e := range ready.Events {
		w.events = append(w.events, e.Name)
	}
	w.replies = append(w.replies, ready.Replies...)
	for _, r := range ready.Replies {
		if r.Accepted && r.Verb == Promote {
			w.pass(seen.Deployment.Version)
		} else if r.Accepted && w.d.label {
			w.withdrawn = seen.Deployment.Version
		}
	}
}

func same(a, b State) bool {
	if a.Release != nil && b.Release != nil && *a.Release == *b.Release {
		a.Release = b.Release
	}
	return a == b
}

func (w *world) act(action Action, state State, revision int) {
	switch r := state.Release; a := action.(type) {
	case Create:
		w.copy = cmp.Or(w.copy, &Copy{Version: r.Version, Experiment: r.Experiment})
		if w.at() {
			w.run = &run{name: r.Experiment, version: r.Version}
		}
	case Scale:
		w.copy.Replicas, w.copy.Ready = a.Replicas, min(a.Replicas, w.copy.Ready)
	case Abort:
		if w.run != nil {
			w.run.aborted = true
		}
	case WriteRoute:
		if w.backend, w.weight = "", 0; r.Stage == Standing {
			w.backend, w.weight = r.Version, 100
		}
	case DeleteCopy:
		w.copy = nil
	case DeleteReplicaSet:
		w.sets = slices.DeleteFunc(w.sets, func(s ReplicaSet) bool { return s.Version == a.Version && s.Replicas == 0 })
	case SetFloor:
		if w.own = cmp.Or(w.own, w.min); a.Replicas == 0 {
			w.min, w.own = w.own, 0
		} else {
			w.min = a.Replicas
		}
	default:
		if w.d.revision == revision {
			w.edit(action)
		}
	}
}

func (w *world) edit(action Action) {
	d := &w.d
	pause := func(paused bool) {
		if !d.paused || d.mark {
			d.paused, d.mark = paused, paused
		}
	}
	switch a := action.(type) {
	case SetHold:
		d.label, d.witness = true, true
		pause(a.Paused)
	case LetGo:
		d.label, d.witness = false, false
		pause(a.Paused)
	case StandIn:
		d.aside, d.standIn, d.template = w.teamVersion(), a.Version, a.Version
		pause(true)
	case PutBack:
		d.template, d.standIn, d.aside = w.teamVersion(), "", ""
		pause(true)
	case DropSetAside:
		d.standIn, d.aside = "", ""
	}
	d.revision++
}

// round lets everything but Gavel's release take one step, and a little time pass.
func (w *world) round() {
	w.now, w.lagWeight = w.now.Add(tick), w.weight
	w.rollPods()
	w.judge()
}

// until runs everything until a condition holds.
func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for range 5 * deadline / tick {
		if w.turn(); holds() {
			return
		}
		w.round()
	}
	w.t.Fatalf("waiting for %s: %s", what, w)
}

func (w *world) rest() {
	w.t.Helper()
	start := w.now
	w.until("some time to pass", func() bool { return w.now.Sub(start) > deadline })
}

func (w *world) command(verb rollout.Verb) {
	id := fmt.Sprint(len(w.replies), w.now)
	w.wishes.Commands = append(w.wishes.Commands, Command{Verb: verb, ID: id, Version: w.teamVersion()})
}

// running names the versions that the Deployment has pods of.
func (w *world) running() string {
	var versions []string
	for _, s := range w.sets {
		if s.Replicas+s.Pods > 0 {
			versions = append(versions, s.Version)
		}
	}
	slices.Sort(versions)
	return strings.Join(versions, " ")
}

func (w *world) String() string {
	return fmt.Sprintf("\nDeployment %+v %v\ncopy %+v, run %+v, route %s %d%%, min %d\nstate %+v %+v\nstatus %+v\nevents %v",
		w.d, w.sets, w.copy, w.run, w.backend, w.weight, w.min, w.stored, w.stored.Release, w.status, w.events)
}
