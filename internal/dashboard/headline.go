package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

const (
	// unseen stands in for the message of an object with no status yet.
	unseen       = "Waiting for the controller."
	noController = "No controller is judging"
)

// viewpoint is from where and when a rollout is seen.
type viewpoint struct {
	// now is when it was read. It is zero for a replay or a simulation.
	now   time.Time
	flags []string
}

func viewpointOf(scope Scope, readAt time.Time) viewpoint {
	if scope.Simulated {
		return viewpoint{}
	}
	return viewpoint{readAt, scope.Flags}
}

// steers reports whether there is a cluster for commands to go to.
func (v viewpoint) steers() bool { return !v.now.IsZero() }

// headline is the top of a rollout's page: where it stands, and what a person can do.
type headline struct {
	Kind            steering.Kind
	Namespace, Name string
	State           statusview.State
	// Unattended is when a controller was due to act, if none has.
	Unattended     time.Time
	Sentence, Next string
	// SaidAt is set if the sentence is that of a pause, and Present is then the verdict since.
	SaidAt   time.Time
	Present  string
	Deadline *v1alpha1.Deadline
	Actions  []statusview.Action
	Notices  []notice
}

func (h *headline) note(caveats []string, findings []v1alpha1.Finding) {
	for _, caveat := range caveats {
		h.Notices = append(h.Notices, notice{badge{"Note", statusview.Warn}, capitalised(caveat) + "."})
	}
	for _, f := range findings {
		h.Notices = append(h.Notices, notice{badge{f.Code, statusview.ToneOf(f.Severity)}, f.Message})
	}
}

// fact is a labelled value or time. A Link leads from the dashboard's root, and an Address elsewhere.
type fact struct {
	Label, Value, Note string
	Link, Address      string
	Time               time.Time
}

// liveFacts are the canary's traffic and pods.
func liveFacts(s *v1alpha1.ExperimentStatus, state statusview.State) []fact {
	traffic := statusview.TrafficOf(s, state)
	facts := []fact{{Label: "Canary's traffic", Value: traffic.Known, Note: traffic.Wanted}}
	if pods := statusview.Pods(*s); pods != "" {
		facts = append(facts, fact{Label: "Pods", Value: pods})
	}
	return facts
}

// aboutOf is never nil.
func aboutOf(e *v1alpha1.Experiment) *v1alpha1.About {
	return cmp.Or(e.Status.About, &v1alpha1.About{})
}

func identityFacts(about *v1alpha1.About) (facts []fact) {
	for _, label := range statusview.Identity(about) {
		facts = append(facts, fact{Label: label.Name, Value: label.Value, Address: label.Address})
	}
	return facts
}

// timelineOf puts the latest event first.
func timelineOf(events []v1alpha1.Event, target commandline.Target) []v1alpha1.Event {
	events = slices.Clone(events)
	slices.Reverse(events)
	for i := range events {
		events[i].Message = target.Complete(events[i].Message)
	}
	return events
}

// badge is a state in words, with a tone that picks its colour and the shape of its icon.
type badge struct {
	Text string
	Tone statusview.Tone
}

type notice struct {
	badge
	Message string
}

// badgeOf takes a verdict, a severity or an outcome.
func badgeOf(word string) badge {
	if word == string(v1alpha1.RolledBack) {
		return badge{"Rolled back", statusview.Bad}
	}
	return badge{word, statusview.ToneOf(word)}
}

// capitalised is for Gavel's own clauses, which start with an ASCII letter.
func capitalised(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] }
