package rollout

import (
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// Recorded is an interval that has happened: from a recording, a simulation, or a tool that moves the traffic itself.
// Its traffic is history, whatever the rollout had wanted.
type Recorded struct {
	judge.Observation
	// Interventions are what came from outside before the next interval.
	Interventions []Intervention `json:"interventions,omitempty"`
}

// Replay steps a rollout through recorded intervals, each at the time when it ends.
type Replay struct {
	// Experiment needs its Rules. Their metrics may change between intervals, and those that stay keep their evidence.
	Experiment Experiment
	state      State
}

// Next decides one interval. After the outcome it goes on judging, and decides nothing more.
func (r *Replay) Next(interval Recorded) (Ready, error) {
	ready := Step(r.state, Input{Now: interval.End, Experiment: r.Experiment, Recorded: &interval})
	r.state = ready.State
	return ready, ready.Err
}

// replay is the turn of a rollout that has no cluster to ask: the same look and the same holds, with the recorded ones
// in place of those outside.
func (m *machine) replay(r *Recorded) {
	before := m.State
	if m.ready.Err = m.judgeRecorded(r); m.ready.Err != nil {
		m.State, m.ready.Events = before, nil
		return
	}
	m.replayAlarms(r)
	held := noHold
	if at := slices.IndexFunc(r.Interventions, func(i Intervention) bool { return i.Kind == Held }); at >= 0 {
		i := r.Interventions[at]
		held = steps.Hold{Event: i.Event, Cause: steps.Cause{Reason: i.Reason, Clause: i.Clause}}
	}
	m.advanceUnless(held)
	for _, i := range r.Interventions {
		if i.Kind != Held && i.Kind != Alarmed && i.Kind != Retaken {
			m.intervene(i.Kind, steps.Cause{Reason: i.Reason, Clause: i.Clause})
			m.advanceUnless(held)
		}
	}
	m.turn = turn{}
}

func (m *machine) judgeRecorded(r *Recorded) error {
	o := r.Observation
	if err := m.followRules(); err != nil {
		return err
	}
	plan, traffic := m.plan(), steps.TrafficIn(o)
	switch step := m.Progress.Step; {
	case m.Progress.Phase == "":
		m.Run = Run{ID: "recorded", Interval: o.End.Sub(o.Start), ReadFrom: o.Start}
		m.in.Now = o.Start
		m.take(plan.Advance(steps.Begin(), noHold))
		m.followPlan()
		m.in.Now = o.End
	case step < len(plan.Steps) && traffic == plan.Steps[step].Traffic && m.Progress.Seen == step:
		// The next step's traffic shows that whatever held a passed step has ended.
		m.take(plan.Advance(m.Progress, noHold))
		m.AskedAt = time.Time{}
	}
	m.Run.ReadUpTo = o.End
	if at := slices.IndexFunc(r.Interventions, func(i Intervention) bool { return i.Kind == Retaken }); at >= 0 {
		m.intervene(Retaken, steps.Cause{Reason: r.Interventions[at].Reason, Clause: r.Interventions[at].Clause})
	}
	look, err := plan.Look(m.Progress, m.judge, o)
	if err == nil {
		m.takeLook(look, o.End)
		if o.Planned > 0 {
			m.noteShift(Shift{Step: m.Progress.Seen, Traffic: steps.Traffic{Weight: o.Weight}, Planned: o.Planned})
		}
	}
	return err
}

func (m *machine) followRules() (err error) {
	switch rules := m.rules(); {
	case m.judge == nil:
		m.judge, err = judge.New(rules.Judge)
	case m.judgedBy != rules:
		err = m.judge.Reconfigure(rules.Judge)
	}
	m.judgedBy = m.rules()
	return err
}

func (m *machine) advanceUnless(held steps.Hold) {
	if m.followPlan(); held == noHold && m.Progress.CanAdvance() {
		held = m.findHold()
	}
	m.take(m.plan().Advance(m.Progress, held))
	m.followPlan()
}

// followPlan notes the traffic that the rollout wants, for whoever moves it. A share that pods give is only recorded.
func (m *machine) followPlan() {
	if traffic := m.plan().Traffic(m.Progress); traffic == noTraffic || m.Run.lastShift().Planned == 0 {
		m.planShift(traffic)
	}
	m.Applied = true
}
