package loop

import (
	"encoding/json"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// AppliedShifts returns the shifts of a stored run that label its intervals.
// It leaves out a last one that was decided and has not reached the route.
func AppliedShifts(status v1alpha1.ExperimentStatus) []v1alpha1.Shift {
	if status.Run == nil {
		return nil
	}
	w := &work{status: status}
	if status.Checkpoint == nil || json.Unmarshal([]byte(status.Checkpoint.Plan), &w.memory) != nil {
		return status.Run.Shifts
	}
	return w.appliedShifts()
}
