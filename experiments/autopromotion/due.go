package autopromotion

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/schedule"
)

// advance brings the schedule's times in the status up to now, and reports whether a scheduled time has come.
// However many have passed, they owe one run. The times are stored with the decision
// that they lead to, so a restart can neither lose nor repeat it.
func advance(status *v1alpha1.AutoPromotionStatus, times schedule.Schedule, created, now time.Time) bool {
	next := times.Next(created)
	if status.NextScheduleTime != nil {
		next = status.NextScheduleTime.Time
	} else if status.ObservedGeneration > 0 {
		// The schedule was added or mended just now.
		next = times.Next(now)
	}
	// A stored time that the schedule does not name is from before an edit.
	came := !next.After(now) && times.Next(next.Add(-time.Second)).Equal(next)
	if came {
		for ; !next.After(now); next = times.Next(next) {
			status.LastScheduleTime = &metav1.Time{Time: next}
		}
		status.DueSince = status.LastScheduleTime
	}
	// A clock that is set back must not bring a scheduled time round again.
	if last := status.LastScheduleTime; last != nil && last.After(now) {
		now = last.Time
	}
	status.NextScheduleTime = &metav1.Time{Time: times.Next(now)}
	return came
}
