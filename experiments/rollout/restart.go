package rollout

import (
	"fmt"

	"github.com/gavel-judge/gavel/steps"
)

const (
	evidenceDropped = "Earlier evidence and approvals no longer count."
	// invalidSpec stands for the fingerprint of a spec that has none.
	invalidSpec = "invalid"
)

// followSpec starts the rollout, or starts it again if its evidence does not belong to the spec.
func (m *machine) followSpec() {
	e := m.in.Experiment
	m.open()
	fingerprint := invalidSpec
	if e.Rules != nil {
		fingerprint = e.Rules.Fingerprint
	}
	edited := m.Generation != e.Generation
	m.Generation, m.turn.decided = e.Generation, m.turn.decided || edited
	switch phase := m.Progress.Phase; {
	case m.Spec == "":
	case m.deleted(), phase == steps.Promoted && e.Versions == m.Versions:
		return // judging the same pair again would take the traffic from the version that now serves
	case phase == steps.RolledBack && e.Rules == nil:
		return // a typing error, once mended, must not bring back a rejected canary
	case m.isRelease() && m.ended() && phase != steps.Failed:
		return // its copy is gone, or about to be
	case fingerprint != m.Spec || phase == steps.Failed && edited:
		m.restart(EventRestarted, "Starting again, because the spec has changed. "+evidenceDropped)
		m.EditedAt = m.in.Now
	}
	m.Spec, m.Versions = fingerprint, e.Versions
}

func (m *machine) judgesPods() bool { return m.Run.Exists() && !m.Abandoned && !m.ended() }

// followTemplate starts again when the canary's pods are no longer those that the run has judged.
// Pods that are out of sight for a while change nothing, and a fault in reading them holds the next step.
func (m *machine) followTemplate() {
	switch pods, known := ask[Pods](m, NeedPods{}); {
	case !known || pods.Template == "" || pods.Template == m.Run.Template:
	case m.Run.Template == "":
		m.Run.Template, m.turn.decided = pods.Template, true
	default:
		m.restart(EventRestarted, "Starting again, because the canary's pod template has changed. "+evidenceDropped)
	}
}

// restart forgets all evidence and approvals, but not a person's pause.
// The earlier canary loses its traffic, unless it was promoted.
func (m *machine) restart(name steps.EventName, message string) {
	was := m.State
	m.State = State{
		Progress: steps.Begin(), Generation: was.Generation, Spec: was.Spec, Versions: was.Versions,
		Policies: was.Policies, Frozen: was.Frozen, Replies: was.Replies, Blind: was.Blind, turn: was.turn,
	}
	m.Progress.Reason, m.Progress.Message = string(name), message
	if was.Run.HoldsRoute && was.Progress.Phase != steps.Promoted {
		m.Run, m.Abandoned = was.Run, true
	}
	if was.Reclaiming && !was.Progress.Phase.Ended() {
		m.Reclaiming, m.Restored = true, was.Restored
	}
	// A pause ends with its rollout's outcome.
	if was.Progress.Phase != steps.Promoted && was.Progress.Phase != steps.RolledBack {
		m.keepPause(was.PausedBy)
	}
	m.turn.facts = nil
	m.tell(Info, name, message, m.afterRestart())
}

func (m *machine) startAgainWithout(cause error) {
	m.restart(EventRestarted, fmt.Sprintf("Starting again, because the checkpoint cannot be read: %v.", cause))
}

// keepPause carries a person's pause over to a rollout that starts again. Its event has been told.
func (m *machine) keepPause(by string) {
	if m.PausedBy = by; by != "" {
		m.Progress, _ = m.plan().Pause(m.Progress, steps.Cause{Reason: ReasonPaused, Clause: by})
	}
}

func (m *machine) afterRestart() string {
	if m.PausedBy != "" {
		return "The pause holds. On `gavel resume`, Gavel starts from the first step."
	}
	return "Gavel runs its checks, and starts from the first step."
}

func (m *machine) abandoned() bool { return m.Abandoned }

// abandon takes the traffic from an earlier run's canary.
func (m *machine) abandon() { m.write(Write{}) }

func (m *machine) afterAbandoning() {
	switch fault := m.takeWritten().Fault; {
	case fault.refused():
		m.tell(Error, EventShiftFailed, "The earlier canary may still get traffic: "+fault.Clause+".", lookAtRoute)
	case fault.failed():
		if fault.Kind != Conflict {
			m.alarm(EventShiftFailed, "The earlier canary still has its traffic: "+fault.Clause+".")
		}
		m.sleep(retryAfter)
		return
	}
	m.setRun(Run{})
	m.Abandoned, m.Alarm, m.Warned = false, "", nil
}

func (m *machine) setRun(run Run) { m.Run, m.turn.facts, m.turn.decided = run, nil, true }
