package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/driver"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/steering"
)

// commandsAtOnce is more than a controller answers at once, and bounds the watches that wait for it.
const commandsAtOnce = 128

// scopeFlags pick many rollouts.
type scopeFlags struct {
	selector   string
	everywhere bool
}

func (f *scopeFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "act on the rollouts with these labels, such as tier=1")
	cmd.Flags().BoolVarP(&f.everywhere, "all-namespaces", "A", false, "act on the rollouts of every namespace")
}

func (f *scopeFlags) given(cmd *cobra.Command) bool {
	return f.everywhere || cmd.Flags().Changed("selector")
}

func (f *scopeFlags) parse(cmd *cobra.Command, g *globals) (labels.Selector, error) {
	switch selector, err := labels.Parse(f.selector); {
	case err != nil:
		return nil, fmt.Errorf("--selector: %w", err)
	case cmd.Flags().Changed("selector") && strings.TrimSpace(f.selector) == "":
		return nil, errors.New("--selector is empty") // an unset variable in a script must not select everything
	case strings.Contains(f.selector, autopromotion.InstanceLabel):
		return nil, fmt.Errorf("--selector: an AutoPromotion's rollouts do not carry its label %s, so this would miss them; "+
			"select by another, such as app.kubernetes.io/name", autopromotion.InstanceLabel)
	case f.everywhere && g.kube.Namespace != "":
		return nil, errors.New("give -n or -A, not both")
	default:
		return selector, nil
	}
}

// concerns reports whether a verb has anything to do to an Experiment. A resume of many ends only people's pauses:
// one of Gavel's own is about that canary's evidence.
func concerns(verb v1alpha1.Verb, e *v1alpha1.Experiment) bool {
	switch state := driver.StateOf(e); {
	case e.Status.Phase.Ended():
		return false
	case verb == v1alpha1.Resume:
		// Gavel may have taken the traffic from a canary that hurt while a person's pause held it.
		return state.PausedBy != "" && !state.Progress.Hurt()
	default:
		return verb == v1alpha1.Abort || state.PausedBy == ""
	}
}

// sendToMany gives the order to each Experiment in the scope. One that fails keeps it from no other.
func (s sender) sendToMany(scope scopeFlags) error {
	selector, err := scope.parse(s.cmd, s.g)
	if err != nil {
		return err
	}
	c, namespace, err := s.g.connect()
	if err != nil {
		return err
	}
	if scope.everywhere {
		namespace = ""
	}
	ctx := s.cmd.Context()
	all, err := steering.List(ctx, c, namespace)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(all.Experiments, func(e v1alpha1.Experiment) bool {
		_, canary := e.Versions()
		return !selector.Matches(labels.Set(e.Labels)) || !concerns(s.order.Verb, &e) ||
			s.canary != "" && canary != s.canary
	})
	if len(chosen) == 0 {
		return fmt.Errorf("no selected rollout is there to %s", s.order.Verb)
	}
	cli.Linger(ctx) // after a signal, the commands must still be withdrawn
	answers, outcomes := make([]answer, len(chosen)), make([]error, len(chosen))
	var sending errgroup.Group
	sending.SetLimit(commandsAtOnce)
	for i := range chosen {
		sending.Go(func() error {
			answers[i], outcomes[i] = s.sendToOne(&steering.Follower{Client: c, Latest: &chosen[i]})
			return outcomes[i]
		})
	}
	outcome := sending.Wait()
	if slices.Contains(outcomes, error(cli.BadInput)) {
		outcome = cli.BadInput
	}
	return cmp.Or(s.printMany(answers), outcome)
}

func (s sender) sendToOne(follower *steering.Follower) (answer, error) {
	receipt, err := follower.Send(s.cmd.Context(), s.order)
	if err != nil {
		receipt = steering.Receipt{Fate: steering.Refused, Message: err.Error()}
	}
	caveat, routeOutcome := s.awaitRoute(follower, receipt)
	a := answerAbout(follower.Latest)
	a.Verb, a.Result = s.order.Verb, receipt.Fate
	message, outcome := s.interpret(receipt, a)
	a.Message = cmp.Or(caveat, message)
	return a, cmp.Or(outcome, routeOutcome)
}

func (s sender) printMany(answers []answer) error {
	var text strings.Builder
	for _, a := range answers {
		fmt.Fprintf(&text, "%s/%s: %s\n", a.Namespace, a.Name, printable.Line(a.Message))
	}
	return s.g.output.Print(s.cmd.OutOrStdout(), answers, text.String())
}
