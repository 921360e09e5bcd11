package driver

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// heartbeatGrace outlasts a query that hangs for the default 30 s, or a change of leader, with time to spare.
const heartbeatGrace = 45 * time.Second

// savePeriod is the usual time between two stores of a rollout that makes no decision.
func (t *tick) savePeriod() time.Duration {
	if t.state.Run.ReadUpTo.IsZero() {
		return longestSave
	}
	return min(looksPerSave*t.state.Run.Interval, longestSave)
}

// saveIsLate reports whether the period has passed, though the data has not moved on by as much.
func (t *tick) saveIsLate() bool {
	return t.Clock.Since(t.savedAt) > t.savePeriod()+t.state.Run.Interval
}

// heartbeat lets any reader of the status tell that no controller runs the rollout. A Lease could not:
// there is none without leader election, and few users may read it.
func (t *tick) heartbeat() *v1alpha1.Heartbeat {
	now := t.Clock.Now()
	beat := &v1alpha1.Heartbeat{Time: metav1.NewTime(now)}
	if !t.state.Settled() {
		// A late save is noticed in the turn after, which waits for the next interval or for the proxies.
		untilTurn := max(t.state.Run.Interval, t.state.PreparedAt.Sub(now))
		beat.NextBy = new(metav1.NewTime(now.Add(t.savePeriod() + t.state.Run.Interval + untilTurn + heartbeatGrace)))
	}
	return beat
}
