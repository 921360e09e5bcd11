package statusview

import (
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// answerWithin is how long a controller may take over a new object, a command or a scheduled run. It usually takes
// under a second, and a new leader starts within 15 s.
const answerWithin = time.Minute

// UnattendedSince is when a controller was due to have acted on an Experiment, if none has by now.
func UnattendedSince(e *v1alpha1.Experiment, now time.Time) time.Time {
	var due []time.Time
	if beat := e.Status.Heartbeat; beat != nil && beat.NextBy != nil {
		due = append(due, beat.NextBy.Time)
	}
	if e.Status.Phase == "" && !e.CreationTimestamp.IsZero() {
		due = append(due, e.CreationTimestamp.Add(answerWithin))
	}
	return firstMissed(append(due, answersDue(e.Unanswered, v1alpha1.Verbs()...)...), now)
}

// AutoUnattendedSince is the same for an AutoPromotion, or else for its latest Experiment, which may be nil.
func AutoUnattendedSince(auto *v1alpha1.AutoPromotion, latest *v1alpha1.Experiment, now time.Time) time.Time {
	due := answersDue(auto.Unanswered, v1alpha1.Promote, v1alpha1.Rollback)
	if next := auto.Status.NextScheduleTime; next != nil {
		due = append(due, next.Add(answerWithin))
	}
	if auto.Status.ObservedGeneration <= 0 && !auto.CreationTimestamp.IsZero() {
		due = append(due, auto.CreationTimestamp.Add(answerWithin))
	}
	if own := firstMissed(due, now); !own.IsZero() || latest == nil {
		return own
	}
	return UnattendedSince(latest, now)
}

func answersDue(unanswered func(v1alpha1.Verb) (v1alpha1.Command, bool), verbs ...v1alpha1.Verb) (due []time.Time) {
	for _, verb := range verbs {
		if c, waits := unanswered(verb); waits && !c.Time.IsZero() {
			due = append(due, c.Time.Add(answerWithin))
		}
	}
	return due
}

func firstMissed(due []time.Time, now time.Time) time.Time {
	if len(due) == 0 || !slices.MinFunc(due, time.Time.Compare).Before(now) {
		return time.Time{}
	}
	return slices.MinFunc(due, time.Time.Compare)
}
