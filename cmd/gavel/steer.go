package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/steering"
)

// longestNote is what the timeline keeps of a note.
const longestNote = 256

const wayBack = "to go back, use `gavel rollback`"

func newSteering(g *globals) []*cobra.Command {
	return []*cobra.Command{
		newVerb(g, v1alpha1.Approve, "Let a rollout take the step that waits for an approval",
			"The approval counts for this canary and this step only. Windows, freezes and gates still apply."),
		newVerb(g, v1alpha1.Pause, "Keep the canary's traffic from rising",
			"Gavel goes on judging, and still rolls back on evidence of harm."),
		newVerb(g, v1alpha1.Resume, "End a pause",
			"The step gets its whole time to gather evidence again."),
		newVerb(g, v1alpha1.Promote, "Give the canary all the traffic now, unjudged",
			"This overrules the judge, approvals, windows, freezes and gates, and ends the rollout.\n"+
				"It is refused while a RolloutPolicy is frozen.\n"+
				"With a workload it also lets a template roll that is waiting, rejected or failed."),
		newVerb(g, v1alpha1.Abort, "Take the canary's traffic away and end the rollout",
			"It is refused once the canary is promoted; "+wayBack+"."),
		newVerb(g, v1alpha1.Retry, "Start a rollout again after it was rolled back or failed",
			"It starts from the first step, with no evidence and no approvals."),
		newVerb(g, v1alpha1.Rollback, "Put the previous version back after a promotion, unjudged",
			"It is refused unless the previous version has ready pods, or Gavel can start them.\n"+
				"The version that is taken out is not tried again. For a rollout that has not ended, use abort."),
	}
}

func newVerb(g *globals, verb v1alpha1.Verb, short, more string) *cobra.Command {
	s := sender{g: g, order: steering.Order{Verb: verb}}
	var scope scopeFlags
	cmd := &cobra.Command{
		Use:   string(verb) + " NAME",
		Short: short,
		Long:  short + ".\n" + more,
		Args: func(cmd *cobra.Command, args []string) error {
			if !scope.given(cmd) {
				return cli.Args(1)(cmd, args)
			} else if len(args) > 0 {
				return errors.New("give a name, or else -l or -A")
			}
			return nil
		},
		ValidArgsFunction: g.completeExperiment,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case s.order.Timeout <= 0:
				return errors.New("--timeout must be positive")
			case utf8.RuneCountInString(s.order.Note) > longestNote:
				return fmt.Errorf("--note may have at most %d characters", longestNote)
			case s.canary == "" && cmd.Flags().Changed("canary"):
				return errors.New("--canary is empty")
			}
			if s.cmd, s.order.Time = cmd, time.Now(); scope.given(cmd) {
				return s.sendToMany(scope)
			}
			n, err := g.find(cmd, args[0])
			if err != nil {
				return err
			}
			return s.send(n)
		},
	}
	if verb == v1alpha1.Pause || verb == v1alpha1.Resume || verb == v1alpha1.Abort {
		scope.bind(cmd)
	}
	cmd.Flags().StringVarP(&s.order.Note, "note", "m", "", "words for the timeline and the notifications")
	cmd.Flags().StringVar(&s.canary, "canary", "", "act only if this version is the canary")
	cmd.Flags().DurationVar(&s.order.Timeout, "timeout", 30*time.Second, "how long to wait for the controller")
	return cmd
}

// answer is a command's fate as -o json prints it. Phase and Weight are an Experiment's,
// and Version and State an AutoPromotion's.
type answer struct {
	Kind      steering.Kind          `json:"kind"`
	Namespace string                 `json:"namespace"`
	Name      string                 `json:"name"`
	Verb      v1alpha1.Verb          `json:"verb"`
	Result    steering.Fate          `json:"result"`
	Message   string                 `json:"message"`
	Phase     v1alpha1.Phase         `json:"phase,omitempty"`
	Weight    float64                `json:"weight"`
	Version   string                 `json:"version,omitempty"`
	State     v1alpha1.TemplateState `json:"state,omitempty"`
}

// sender takes one order to the resource that can carry it out.
type sender struct {
	cmd   *cobra.Command
	g     *globals
	order steering.Order
	// canary, if set, is the only version that the order may reach.
	canary string
}

func (s sender) send(n named) error {
	if n.auto != nil {
		return s.viaAuto(n.auto)
	}
	e := n.experiment.Latest
	_, judged := e.Versions()
	if s.canary != "" && judged != s.canary {
		return fmt.Errorf("cannot %s %s: its canary is %q, not %q", s.order.Verb, e.Name, judged, s.canary)
	}
	// Only the AutoPromotion can bring back the pods that it has taken away.
	owner := metav1.GetControllerOf(e)
	if owner == nil || owner.Kind != string(steering.AutoPromotion) ||
		s.order.Verb != v1alpha1.Rollback && (s.order.Verb != v1alpha1.Retry || e.Spec.Release == nil) {
		return s.toExperiment(n.experiment)
	}
	n, err := s.g.find(s.cmd, "autopromotion/"+owner.Name)
	if err != nil {
		return err
	}
	s.canary = judged
	return s.viaAuto(n.auto)
}

func (s sender) toExperiment(follower *steering.Follower) error {
	cli.Linger(s.cmd.Context()) // after a signal, the command must still be withdrawn
	receipt, err := follower.Send(s.cmd.Context(), s.order)
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", s.order.Verb, follower.Latest.Name, err)
	}
	caveat, outcome := s.awaitRoute(follower, receipt)
	return cmp.Or(s.print(answerAbout(follower.Latest), receipt, caveat), outcome)
}

func answerAbout(e *v1alpha1.Experiment) answer {
	return answer{
		Kind: steering.Experiment, Namespace: e.Namespace, Name: e.Name, Phase: e.Status.Phase, Weight: e.Status.Weight,
	}
}

// print completes the answer, and returns the exit status that the receipt calls for.
func (s sender) print(a answer, receipt steering.Receipt, caveat string) (err error) {
	a.Verb, a.Result = s.order.Verb, receipt.Fate
	var outcome error
	switch a.Message, outcome = s.interpret(receipt, a); {
	case s.g.output.JSON:
		err = cli.WriteJSON(s.cmd.OutOrStdout(), a)
	case receipt.Fate == steering.Accepted:
		_, err = fmt.Fprintln(s.cmd.OutOrStdout(), printable.Line(a.Message))
	default:
		remark(s.cmd, a.Message)
	}
	if caveat != "" {
		remark(s.cmd, caveat)
	}
	return cmp.Or(err, outcome)
}

func (s sender) interpret(receipt steering.Receipt, a answer) (message string, outcome error) {
	silence := fmt.Sprintf("no controller has answered; is `gavel controller` running, and does it watch namespace %q?",
		a.Namespace)
	switch receipt.Fate {
	case steering.Accepted:
		return receipt.Message, nil
	case steering.Refused:
		return fmt.Sprintf("cannot %s %s: %s", a.Verb, a.Name, receipt.Message), cli.BadInput
	case steering.Waiting:
		return fmt.Sprintf("%s The traffic has not changed. The %s stays on the Experiment, "+
			"and is carried out when a controller sees it.", silence, a.Verb), cli.Undecided
	case steering.Withdrawn:
		return fmt.Sprintf("%s The command was withdrawn, and nothing has changed.", silence), cli.BadInput
	}
	return fmt.Sprintf("someone else changed the annotation %s before the controller answered; see `gavel status %s -n %s`",
		s.order.Annotation(a.Kind), a.Name, a.Namespace), cli.BadInput
}

// awaitRoute keeps a command that ends a rollout from returning before the traffic has moved.
func (s sender) awaitRoute(follower *steering.Follower, receipt steering.Receipt) (caveat string, outcome error) {
	verb, timeout := s.order.Verb, s.order.Timeout
	ends := verb == v1alpha1.Abort || verb == v1alpha1.Promote || verb == v1alpha1.Rollback
	if !ends || receipt.Fate != steering.Accepted {
		return "", nil
	}
	if awaitsPods(follower.Latest) {
		timeout = s.podsTimeout()
	}
	ctx, cancel := context.WithTimeout(s.cmd.Context(), timeout)
	defer cancel()
	err := follower.Until(ctx, func(e *v1alpha1.Experiment) bool {
		return steering.Settled(e) || !e.Status.Phase.Ended() && !awaitsPods(e)
	})
	return effect(verb, follower.Latest, err)
}

// awaitsPods reports whether a person's promotion waits until a release's copy can carry all the traffic.
func awaitsPods(e *v1alpha1.Experiment) bool {
	return !e.Status.Phase.Ended() && driver.StateOf(e).Promoting != ""
}

// effect says why an accepted abort, promote or rollback has not put the traffic where it was asked for, if it has not.
func effect(verb v1alpha1.Verb, e *v1alpha1.Experiment, waitErr error) (caveat string, outcome error) {
	s := e.Status
	unwritten := s.Run != nil && len(driver.StateOf(e).AppliedShifts()) < len(s.Run.Shifts)
	switch {
	case errors.Is(waitErr, steering.ErrDeleted):
		return "the Experiment was deleted before the outcome was seen in the route", cli.BadInput
	case waitErr != nil:
		return "the outcome is not in the route yet, and the controller keeps at it: " + s.Message, cli.Undecided
	case !s.Phase.Ended():
		return "the rollout has started again, or been paused, since: " + s.Message, cli.BadInput
	case verb == v1alpha1.Abort && s.Phase == v1alpha1.Promoted:
		return "the canary was promoted, and keeps its traffic; " + wayBack, cli.BadInput
	case verb == v1alpha1.Promote && !steering.Succeeded(e), unwritten:
		return s.Message, cli.BadInput
	}
	return "", nil
}
