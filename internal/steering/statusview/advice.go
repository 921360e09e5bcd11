package statusview

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/judge"
)

// Action is a whole command that a person may want to run next.
type Action struct{ Command, Purpose string }

// Target is the rollout that commands are written for.
type Target struct {
	Namespace, Name string
	// Owner is the AutoPromotion that made an Experiment, which takes its retry and its rollback.
	Owner string
	// Flags choose the cluster, such as --context=prod. Without them a command could reach another one.
	Flags []string
}

// TargetOf names an Experiment.
func TargetOf(e *v1alpha1.Experiment, flags ...string) Target {
	return Target{e.Namespace, e.Name, e.Labels[v1alpha1.AutoPromotionLabel], flags}
}

var plainWord = regexp.MustCompile(`^[-\w./:=@+]+$`)

// shellLine keeps each word one word in a shell.
func shellLine(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// command acts only on the given canary, if there is one, so that a line that is run late cannot pass another.
func (t Target) command(verb v1alpha1.Verb, canary string) string {
	words := []string{"gavel", string(verb), t.Name}
	if t.Owner != "" && (verb == v1alpha1.Retry || verb == v1alpha1.Rollback) {
		words[2] = t.Owner
	}
	if t.Namespace != "" {
		words = append(words, "-n", t.Namespace)
	}
	if canary != "" {
		words = append(words, "--canary", canary)
	}
	return shellLine(append(words, t.Flags...)...)
}

var quotedCommand = regexp.MustCompile("`gavel ([a-z]+)( [^`]*)?`")

// Complete gives each command in one of Gavel's sentences what it lacks of the name, the namespace and the cluster.
func (t Target) Complete(sentence string) string {
	return quotedCommand.ReplaceAllStringFunc(sentence, func(quoted string) string {
		parts := quotedCommand.FindStringSubmatch(quoted)
		if verb := v1alpha1.Verb(parts[1]); parts[2] == "" && slices.Contains(v1alpha1.Verbs(), verb) {
			return "`" + t.command(verb, "") + "`"
		}
		return "`" + strings.TrimSpace(strings.Trim(quoted, "`")+" "+shellLine(t.Flags...)) + "`"
	})
}

func (t Target) findController() []Action {
	words := append(strings.Fields("kubectl get pods -A -l app.kubernetes.io/name=gavel"), t.Flags...)
	return []Action{{shellLine(words...), "Find the controller"}}
}

// Actions lists the commands that an Experiment in a state takes, with the likeliest first.
func Actions(e *v1alpha1.Experiment, state State, flags ...string) []Action {
	t, s := TargetOf(e, flags...), &e.Status
	_, canary := e.Versions()
	abort := Action{t.command(v1alpha1.Abort, ""), "Take the canary's traffic away"}
	var promote []Action
	if s.Step > 0 && !s.Frozen {
		promote = []Action{{t.command(v1alpha1.Promote, canary), "Give it all the traffic, unjudged"}}
	}
	switch {
	case !e.DeletionTimestamp.IsZero() && state != Unattended:
		return nil
	case state == Unattended:
		return t.findController()
	case s.Phase == v1alpha1.Promoted:
		return []Action{{t.command(v1alpha1.Rollback, canary), "Put the previous version back"}}
	case s.Alarm || s.Phase == v1alpha1.RolledBack && unsettled(s):
		return []Action{abort}
	case s.Phase.Ended():
		return []Action{{t.command(v1alpha1.Retry, canary), "Start again, once the cause is mended"}}
	case state == harmed:
		return append([]Action{abort}, promote...)
	case s.Reason == rollout.ReasonAwaitingApproval:
		return []Action{{t.command(v1alpha1.Approve, canary), "Let it take the next step"}, abort}
	case s.Phase == v1alpha1.Paused:
		return append([]Action{{t.command(v1alpha1.Resume, canary), "End the pause"}, abort}, promote...)
	}
	return []Action{abort, {t.command(v1alpha1.Pause, ""), "Keep its traffic from rising"}}
}

// AutoActions is the same for an AutoPromotion, whose latest Experiment may be nil.
func AutoActions(auto *v1alpha1.AutoPromotion, latest *v1alpha1.Experiment, state State, flags ...string) []Action {
	t, s := Target{Namespace: auto.Namespace, Name: auto.Name, Flags: flags}, &auto.Status
	w := cmp.Or(s.Workload, &v1alpha1.WorkloadStatus{})
	switch {
	case state == Unattended:
		return t.findController()
	case latest != nil && (unsettled(&latest.Status) || latest.Status.Alarm):
		return Actions(latest, state, flags...)
	case w.State == v1alpha1.TemplateRejected || w.State == v1alpha1.TemplateFailed:
		return []Action{
			{t.command(v1alpha1.Retry, w.Version), "Judge the template again"},
			{t.command(v1alpha1.Promote, w.Version), "Let it roll, unjudged"},
		}
	case w.Previous != "" && (w.State == v1alpha1.TemplateServing || w.State == v1alpha1.TemplateRolling):
		return []Action{{t.command(v1alpha1.Rollback, w.Version), "Put " + w.Previous + " back"}}
	case s.Workload == nil && latest != nil && s.Reverting == nil:
		return Actions(latest, state, flags...)
	}
	return nil
}

// Next says what happens next, from the present state. An event's own words for it last only until the next hold.
func Next(e *v1alpha1.Experiment, state State) string {
	s := &e.Status
	switch event, told := Told(s); {
	case state == Unattended:
		return "Until a controller runs, nothing is judged, nothing rolls back, and the traffic stays where it is."
	case state == Alarm:
		return "The traffic is not where Gavel put it. Look at the route and its callers now."
	case s.Phase == v1alpha1.Failed:
		return "The canary has had no traffic."
	case s.Phase.Ended() && unsettled(s):
		return "Gavel is writing this outcome to the route."
	case s.Phase.Ended():
		return ""
	case Unjudged(s).Message != "": // that leads, in place of the status's sentence
		return s.Message
	case state == blind || state == unguarded:
		return ""
	case state == harmed:
		return "Gavel does not roll back by itself. The canary keeps this traffic until a person decides."
	case s.Step == 0:
		return "The canary gets no traffic until the rollout starts."
	case withdrawn(s) && told:
		return event.Next
	case s.Phase == v1alpha1.Paused:
		return "The traffic does not rise until a person acts. Gavel keeps judging, and rolls back on evidence of harm."
	}
	return "Gavel keeps judging, and rolls back on evidence of harm."
}

// Told finds the event in which the status's sentence was first said, if it has not been reworded since.
func Told(s *v1alpha1.ExperimentStatus) (v1alpha1.Event, bool) {
	for _, e := range slices.Backward(s.Timeline) {
		if e.Message != "" && e.Phase == s.Phase && strings.Contains(s.Message, e.Message) {
			return e, true
		}
	}
	return v1alpha1.Event{}, false
}

// SincePause is for a pause, whose sentence keeps the figures of its moment while the judging goes on.
// It gives that moment, and the present verdict as a sentence.
func SincePause(s *v1alpha1.ExperimentStatus) (at time.Time, present string) {
	event, told := Told(s)
	if !told || s.Phase != v1alpha1.Paused || s.Reason == rollout.ReasonAwaitingApproval || s.Verdict == "" {
		return time.Time{}, ""
	}
	present = "The latest verdict is " + s.Verdict
	decides := func(m v1alpha1.MetricStatus) bool { return !m.Advisory && m.Verdict == s.Verdict && m.Message != "" }
	if i := slices.IndexFunc(s.Metrics, decides); i >= 0 && !strings.Contains(s.Message, s.Metrics[i].Message) &&
		(s.Verdict != string(judge.Pass) || len(s.Metrics) == 1) {
		present += ": " + s.Metrics[i].Message
	}
	return event.Time.Time, present + "."
}

// DeadlineOf is nil where there is none, and where no controller is there to keep it.
func DeadlineOf(e *v1alpha1.Experiment, state State) *v1alpha1.Deadline {
	if state == Unattended {
		return nil
	}
	return e.Status.Deadline
}
