package rollout

import (
	"errors"
	"fmt"

	"github.com/gavel-judge/gavel/steps"
)

// ReasonReverted is for a rollout that a person has rolled back after its promotion.
const ReasonReverted = "Reverted"

// NeedWayBack asks whether a promoted canary's traffic can return to the baseline, and claims the routes if it can.
type NeedWayBack struct{}

// WayBack is the route and the baseline of a promoted run, as they stand now.
type WayBack struct {
	Fault Fault
	// Weight is the canary's. It is 0 too when the route has passed to other versions.
	Weight float64
	// Obstacle says why the baseline could not serve.
	Obstacle steps.Cause
	// Holder is the Experiment that shifts the same route.
	Holder string
}

func (NeedWayBack) need() {}
func (WayBack) answer()   {}

// revert takes the route again after a promotion. From there on it is a rollback like any other.
func (m *machine) revert(c Command) error {
	switch phase := m.Progress.Phase; {
	case !phase.Ended():
		return errors.New("the rollout has not ended; use `gavel abort`")
	case phase != steps.Promoted:
		return fmt.Errorf("the rollout is %s; only one that is Promoted can be put back", phase)
	case m.isRelease():
		return errors.New("this release's Deployment may have rolled; roll its AutoPromotion back")
	case !m.Run.Exists() || m.deleted():
		return errors.New("the versions of this rollout are no longer known")
	}
	switch back, known := ask[WayBack](m, NeedWayBack{}); {
	case !known:
	case back.Fault.failed():
		return fmt.Errorf("the route cannot be put back: %s", back.Fault.Clause)
	case back.Holder != "":
		return fmt.Errorf("a later rollout has taken the route: Experiment %s", back.Holder)
	case back.Weight == 0 && m.Applied:
		return fmt.Errorf("%s no longer has the traffic: a later rollout, or a person, has changed the route",
			m.Run.Canary)
	case back.Obstacle.Clause != "":
		return errors.New(back.Obstacle.Clause)
	default:
		promoted := m.Progress
		promoted.Phase = steps.Progressing
		cause := c.cause(ReasonReverted, "put back")
		progress, events := m.plan().RollBack(promoted, cause)
		progress.Message = fmt.Sprintf("Rolled back after the promotion: %s was %s.", m.Run.Baseline, cause.Clause)
		events[0].Message = progress.Message
		// An abort that was refused, and the judge's last word, belong to the promotion.
		m.Run.HoldsRoute, m.AtOnce, m.Alarm, m.turn.facts = true, false, "", nil
		m.take(progress, events)
	}
	return nil
}
