package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/forecast"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/providers"
)

const simulating = "Simulating rollouts"

// pastFlags say what history to forecast from, and for how long a rollout.
type pastFlags struct {
	store           storeFlags
	history, within time.Duration
}

func (p *pastFlags) bind(cmd *cobra.Command) {
	p.store.bind(cmd)
	cmd.Flags().DurationVar(&p.history, "history", time.Hour, "how far back to read")
	cmd.Flags().DurationVar(&p.within, "within", 0,
		"time for the whole rollout that tolerances should fit (default 30m, or twice the plan's least)")
}

func (p *pastFlags) check() error {
	if p.history <= 0 || p.within < 0 || p.within > 24*time.Hour {
		return errors.New("--history must be above zero, and --within above zero and at most 24h")
	}
	return nil
}

func (p *pastFlags) read(cmd *cobra.Command, of prospect.Prospect, provider providers.Provider) (prospect.Past, error) {
	progress := cli.NewProgress(cmd.ErrOrStderr())
	defer progress.Done()
	past, err := of.ReadPast(cmd.Context(), provider, time.Now(), p.history, progress.Intervals)
	past.Within = p.within
	return past, err
}

type planFlags struct {
	pastFlags
	subject         subjectFlags
	canaryInstances int
}

func newPlan(g *globals) *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "plan EXPERIMENT",
		Short: "Say how long a rollout will take, from the service's own history",
		Long: `Plan reads the baseline's recent history from the metrics store, and runs the judge and the
plan on it with a canary that is identical. It reports how long each step takes, the
slowest metric, the tolerances that would fit a given time, and how often the
baseline's own instances would be rolled back if they were the canary.

It exits 3 when an identical canary would typically get no verdict in time.`,
		Example: "  gavel plan examples/least.yaml -n shop --prometheus-url http://localhost:9090 --within 20m",
		Args:    cli.Args(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.run(cmd, g, args[0]) },
	}
	flags.bind(cmd)
	flags.subject.bind(cmd)
	cmd.Flags().IntVar(&flags.canaryInstances, "canary-instances", 0,
		"instances that the canary will have (default the baseline's number)")
	return cmd
}

func (p *planFlags) run(cmd *cobra.Command, g *globals, word string) error {
	if p.canaryInstances < 0 {
		return errors.New("--canary-instances must be above zero")
	} else if err := p.check(); err != nil {
		return err
	}
	s, err := p.open(cmd, g, word)
	if err == nil {
		err = s.policyFault(cmd)
	}
	if err != nil {
		return err
	}
	provider, err := p.store.open()
	if err != nil {
		return err
	}
	past, err := p.read(cmd, s.Prospect, provider)
	if err != nil {
		return err
	}
	past.CanaryInstances = p.canaryInstances
	progress := cli.Announce(cmd.ErrOrStderr(), simulating)
	result, err := forecast.New(cmd.Context(), past.Input)
	progress.Done()
	if errors.Is(err, forecast.ErrNoHistory) {
		return fmt.Errorf("%w to plan from in the last %s. %s",
			err, forecast.Duration(p.history), strings.Join(past.Notes, " "))
	} else if err != nil {
		return err
	}
	result.Notes = append(result.Notes, past.Notes...)
	if err := g.output.Print(cmd.OutOrStdout(), result, result.Text()); err != nil || result.Decides() {
		return err
	}
	return cli.Undecided
}

// open does without a cluster if the spec alone names the baseline's series.
// It then takes a cluster that does not answer for one whose policies are hidden.
func (p *planFlags) open(cmd *cobra.Command, g *globals, word string) (subject, error) {
	r, err := p.subject.rollout(cmd, g, word)
	if err != nil {
		return subject{}, err
	}
	e, written := r.Experiment, prospect.Prospect{Experiment: r.Experiment, Rules: r.Rules}
	if e == nil || written.NeedsRoute() || p.subject.objects.path != "" {
		return p.subject.subjectOf(cmd, g, r)
	}
	if e.Namespace, err = g.kube.NamespaceOr(e.Namespace); err != nil {
		return subject{}, err
	}
	_, noCluster := g.kube.Config()
	policies, hidden, err := p.subject.policies.read(cmd, g, e.Namespace, noCluster != nil)
	if err != nil && !cmd.Flags().Changed("policies") {
		return subject{Prospect: written, hidden: true}, nil
	}
	return subject{Prospect: written.Under(policies), hidden: hidden}, err
}
