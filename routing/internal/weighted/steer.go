package weighted

import (
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// Steer chooses between a shift, which may be refused, and a withdrawal from the routes, which works on what is left.
func Steer[R Route](
	target routing.Target, want routing.Traffic, routes []R, shift, withdraw func() ([]routing.Change, error),
) ([]routing.Change, error) {
	if object.IsRollback(want) {
		if changes, err := withdraw(); len(changes) > 0 || err != nil {
			return changes, err
		}
		changes, err := shift()
		if fault.Is(err) {
			return nil, nil // the canary has no traffic, and what cannot be prepared for it is Read's to report
		}
		return changes, err
	}
	changes, err := shift()
	// A canary that has more than it should, when a shift is refused in mid-rollout, first loses all.
	// So does one whose step no longer fits, since the rules that were added for it may be taking others' requests.
	unfit := fault.Has(err, fault.ForeignDestination) || fault.Has(err, fault.StepUnsupported)
	excess := func(r R) bool { return unfit || r.Stands().Split.Percent() > want.Weight || r.Stands().Stray != "" }
	if fault.Is(err) && target.Begun() && slices.ContainsFunc(routes, excess) {
		if changes, _ := withdraw(); len(changes) > 0 {
			return changes, nil
		}
	}
	return changes, err
}
