package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/steering"
)

// freezeFlags say which policy a freeze is in.
type freezeFlags struct {
	scopeFlags
	home string
}

// frozenAnswer is what freeze and unfreeze print with -o json.
type frozenAnswer struct {
	Namespace string               `json:"namespace"`
	Name      string               `json:"name"`
	Frozen    bool                 `json:"frozen"`
	Scope     v1alpha1.PolicyScope `json:"scope,omitempty"`
	Message   string               `json:"message"`
}

func (f *freezeFlags) bind(cmd *cobra.Command) {
	f.scopeFlags.bind(cmd)
	bindHome(cmd, &f.home)
}

func (f *freezeFlags) freezer(cmd *cobra.Command, g *globals, args []string) (z steering.Freezer, err error) {
	if _, err = f.parse(cmd, g); err != nil {
		return z, err
	}
	switch {
	case len(args) == 1 && args[0] == "":
		return z, errors.New("the policy's name is empty")
	case len(args) == 1 && f.selector != "":
		return z, errors.New("a named policy has its own selector; give the name or --selector")
	case len(args) == 1:
		z.Name = args[0]
	case f.selector != "":
		if z.Selector, err = metav1.ParseToLabelSelector(f.selector); err != nil {
			return z, fmt.Errorf("--selector: %w; a policy takes =, in, notin, KEY and !KEY", err)
		}
	}
	if z.Client, z.Namespace, err = g.connect(); f.everywhere {
		z.Namespace = f.home
	}
	return z, err
}

func newFreeze(g *globals) *cobra.Command {
	var flags freezeFlags
	var reason string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "freeze [POLICY] -m REASON",
		Short: "Keep every rollout's traffic from rising, and every release from rolling",
		Long: `Freeze holds the rollouts of a namespace, of the cluster with -A, or of a RolloutPolicy,
and also those that come later. Gavel goes on judging, and rolls back on evidence of harm.

Exit status: 0 once a controller follows the freeze, and 3 if it is stored but none has said so.`,
		Example: `  gavel freeze -A -m "Checkout incident"`,
		Args:    cli.ArgsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case strings.TrimSpace(reason) == "" || utf8.RuneCountInString(reason) > longestNote:
				return fmt.Errorf("give the reason with -m, in at most %d characters", longestNote)
			case timeout <= 0:
				return errors.New("--timeout must be positive")
			}
			z, err := flags.freezer(cmd, g, args)
			if err != nil {
				return err
			}
			p, err := z.Freeze(cmd.Context(), reason)
			if err != nil {
				return fmt.Errorf("cannot freeze: %w", err)
			}
			followed := z.Await(cmd.Context(), p, flags.everywhere, timeout)
			a, outcome := freezeAnswer(p, followed)
			return cmp.Or(a.print(cmd, g), outcome)
		},
	}
	flags.bind(cmd)
	cmd.Flags().StringVarP(&reason, "reason", "m", "", "why, for the status of every rollout that is held")
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long to wait for the controller")
	return cmd
}

func freezeAnswer(p *v1alpha1.RolloutPolicy, followed bool) (a frozenAnswer, outcome error) {
	a = frozenAnswer{Namespace: p.Namespace, Name: p.Name, Frozen: true, Scope: p.Status.Scope}
	reach := "namespace " + p.Namespace
	if p.Status.Scope == v1alpha1.ClusterScope {
		reach = "all namespaces"
	}
	a.Message = fmt.Sprintf("RolloutPolicy %s/%s is frozen", p.Namespace, p.Name)
	switch {
	case followed:
		a.Message += fmt.Sprintf(". It holds the rollouts that it selects in %s, and rollbacks go on.", reach)
	case p.Status.ObservedGeneration >= p.Generation:
		a.Message += fmt.Sprintf(", but holds only %s, which is not the controller's; "+
			"name that with --controller-namespace.", reach)
		outcome = cli.BadInput
	default:
		a.Message += ", but no controller has answered; is one running, and may it read RolloutPolicies there?"
		outcome = cli.Undecided
	}
	return a, outcome
}

func newUnfreeze(g *globals) *cobra.Command {
	var flags freezeFlags
	cmd := &cobra.Command{
		Use:   "unfreeze [POLICY]",
		Short: "End a freeze",
		Long:  "Unfreeze ends the freeze that was set with the same arguments, and names the others that remain.",
		Args:  cli.ArgsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			z, err := flags.freezer(cmd, g, args)
			if err != nil {
				return err
			}
			key, err := z.Unfreeze(cmd.Context())
			remaining, _ := steering.Policies(cmd.Context(), z.Client, z.Namespace, flags.home) // only for a hint
			for _, p := range remaining {
				if p.Spec.Frozen != nil {
					remark(cmd, fmt.Sprintf("RolloutPolicy %s/%s is still frozen (%s)",
						p.Namespace, p.Name, printable.Line(p.Spec.Frozen.Reason)))
				}
			}
			if err != nil {
				return fmt.Errorf("cannot unfreeze: %w", err)
			}
			message := fmt.Sprintf("The freeze of RolloutPolicy %s has ended.", key)
			return frozenAnswer{Namespace: key.Namespace, Name: key.Name, Message: message}.print(cmd, g)
		},
	}
	flags.bind(cmd)
	return cmd
}

func (a frozenAnswer) print(cmd *cobra.Command, g *globals) error {
	return g.output.Print(cmd.OutOrStdout(), a, a.Message+"\n")
}
