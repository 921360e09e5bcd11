package release

import (
	"errors"
	"fmt"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

// The verbs that an AutoPromotion takes.
const Promote, Rollback = rollout.Promote, rollout.Rollback

// Command is a person's wish. It is carried out once.
type Command struct {
	Verb rollout.Verb
	ID   string
	// Version is the template that its sender saw.
	Version  string
	By, Note string
}

func (m *machine) obey() {
	for _, c := range m.Commands {
		last, carryOut := &m.LastPromote, m.promote
		if c.Verb == Rollback {
			last, carryOut = &m.LastRollback, m.revert
		}
		var refusal error
		switch d := m.Deployment; {
		case *last == c.ID:
			refusal = errors.New("this command was answered before the restore")
		case !m.adopted() || m.Deleted:
			refusal = errors.New("the AutoPromotion does not hold a Deployment")
		case c.Version == "":
			refusal = fmt.Errorf("the command names no version; use `gavel %s`", c.Verb)
		case c.Version != d.Version:
			refusal = fmt.Errorf("the command was meant for %.64s, but the template is now %s", c.Version, d.Version)
		case d.Pause == PausedByOwner:
			refusal = errors.New("its owner has paused the Deployment; resume it first")
		default:
			refusal = carryOut(c)
		}
		reply := rollout.Reply{Verb: c.Verb, ID: c.ID, Accepted: refusal == nil}
		if *last = c.ID; refusal != nil {
			reply.Message = refusal.Error()
		} else {
			reply.Message = m.ready.Events[len(m.ready.Events)-1].Message
		}
		m.ready.Replies = append(m.ready.Replies, reply)
	}
}

func (c Command) did(what string) string { return printable.Done(what, c.By, c.Note) }

func (m *machine) promote(c Command) error {
	if !m.held() {
		return fmt.Errorf("no template is held: the Deployment has %s, which may roll", m.Allowed)
	}
	if m.Frozen != "" {
		return errors.New(m.Frozen)
	}
	m.allowUnjudged("PromotedByHand", c.did("it was promoted"))
	m.ready.Outcomes = append(m.ready.Outcomes, Outcome{Version: m.Allowed, Result: Promoted})
	return nil
}

// revert puts the previous version back. Its template stands in for the team's only until the pods have rolled.
func (m *machine) revert(c Command) error {
	d, previous, experiment := m.Deployment, m.Previous, m.JudgedBy
	_, kept := d.set(previous)
	switch {
	case m.Reverting:
		return fmt.Errorf("%s is being put back already", m.Allowed)
	case m.held() && m.Release != nil && m.Release.Stage == Judging:
		return fmt.Errorf("%s has not been promoted; use `gavel abort`", d.Version)
	case m.held():
		return fmt.Errorf("%s is held, and %s serves; to go back further, apply that template and run `gavel promote`",
			d.Version, m.serving())
	case d.Hold != Held:
		return errors.New("the Deployment lacks the label gavel.dev/hold, which Gavel is putting back; try again")
	case previous == "":
		return fmt.Errorf("no version is known to have served before %s", d.Version)
	case !kept:
		return fmt.Errorf("the ReplicaSet of %s is gone; raise revisionHistoryLimit to keep it", previous)
	case m.PreviousUnfit != "":
		return fmt.Errorf("%s could not serve again: %s; apply the whole of the earlier release, and run `gavel promote`",
			previous, m.PreviousUnfit)
	}
	m.allow(previous, "", c.did("it was put back"))
	m.Previous, m.Reverting, m.SetAside = "", true, true
	m.Rejection = Rejection{Version: d.Version, Result: RolledBack, Message: sentence(c.did("it had been promoted, and was rolled back"))}
	m.ready.Outcomes = append(m.ready.Outcomes, Outcome{d.Version, experiment, RolledBack})
	m.alert("RolledBack", fmt.Sprintf("Deployment %s goes back to %s: %s.", d.Name, previous, c.did(d.Version+" was rolled back")),
		"That template stays held until it changes.")
	return nil
}
