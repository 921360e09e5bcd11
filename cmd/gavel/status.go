package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// experimentStatus is an Experiment's status as -o json prints it.
type experimentStatus struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Settled says that the phase is the outcome, and that the route has been dealt with.
	Settled bool     `json:"settled"`
	Caveats []string `json:"caveats,omitempty"`
	v1alpha1.ExperimentStatus
}

func statusOf(e *v1alpha1.Experiment) experimentStatus {
	s := experimentStatus{e.Namespace, e.Name, steering.Settled(e), steering.Caveats(e), e.Status}
	s.Checkpoint = nil
	return s
}

// autoStatus is an AutoPromotion's status as -o json prints it.
type autoStatus struct {
	Kind      steering.Kind `json:"kind"`
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Caveats   []string      `json:"caveats,omitempty"`
	// Release is the version that wait follows.
	Release *steering.Standing `json:"release,omitempty"`
	v1alpha1.AutoPromotionStatus
	Experiment *experimentStatus `json:"experiment,omitempty"`
}

// autoStatusOf takes one of the AutoPromotion's Experiments, or nil.
func autoStatusOf(auto *v1alpha1.AutoPromotion, run *v1alpha1.Experiment) autoStatus {
	s := autoStatus{
		Kind: steering.AutoPromotion, Namespace: auto.Namespace, Name: auto.Name,
		Caveats: steering.AutoCaveats(auto), AutoPromotionStatus: *auto.Status.DeepCopy(),
	}
	if s.Workload != nil {
		s.Workload.Checkpoint = ""
	}
	if run != nil {
		s.Experiment = new(statusOf(run))
	}
	return s
}

func newStatus(g *globals) *cobra.Command {
	var watch, everywhere bool
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show a rollout's steps and evidence, or list the rollouts",
		Long: `Status shows an Experiment's timeline, its steps, and each metric's interval against
its tolerance. For an AutoPromotion it shows what serves, and the present Experiment.
With no name it lists the namespace's AutoPromotions and Experiments.

It exits 0 whatever the phase. With --watch it follows the rollout to its end, and exits as wait does.`,
		Example:           "  gavel status -A\n  gavel status reviews -n shop --watch",
		Args:              cli.ArgsBetween(0, 1),
		ValidArgsFunction: g.completeExperiment,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 && watch:
				return errors.New("--watch needs a rollout's name")
			case len(args) == 0:
				return listExperiments(cmd, g, everywhere)
			case everywhere:
				return errors.New("--all-namespaces is for the list; give a named Experiment's namespace with -n")
			case watch:
				return awaitOutcome(cmd, g, args[0], waitOptions{everyChange: true})
			}
			return showStatus(cmd, g, args[0])
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the rollout to its end")
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list the rollouts of every namespace")
	return cmd
}

func showStatus(cmd *cobra.Command, g *globals, name string) error {
	switch n, err := g.find(cmd, name); {
	case err != nil:
		return err
	case n.auto != nil:
		return showAuto(cmd, g, n.auto)
	case g.output.JSON:
		return cli.WriteJSON(cmd.OutOrStdout(), statusOf(n.experiment.Latest))
	default:
		return showExperiment(cmd, n.experiment.Latest)
	}
}

func showExperiment(cmd *cobra.Command, e *v1alpha1.Experiment) error {
	err := statusview.Print(cmd.OutOrStdout(), e, time.Now(), clusterFlags(cmd)...)
	remark(cmd, steering.Caveats(e)...)
	return err
}

func showAuto(cmd *cobra.Command, g *globals, follower *steering.AutoFollower) error {
	auto := follower.Latest
	name := latestRun(auto)
	if w := auto.Status.Workload; w != nil && auto.Status.Active == nil {
		name = w.Experiment // an earlier template's evidence would pass for this one's
	}
	run, err := runOf(cmd, follower, name)
	switch {
	case err != nil:
		return err
	case g.output.JSON:
		return cli.WriteJSON(cmd.OutOrStdout(), autoStatusOf(auto, run))
	}
	var runs v1alpha1.ExperimentList
	own := client.MatchingLabels{v1alpha1.AutoPromotionLabel: auto.Name}
	_ = follower.Client.List(cmd.Context(), &runs, client.InNamespace(auto.Namespace), own) // they add only images
	images := statusview.ImagesOf(auto, statusview.LatestRuns(runs.Items)[client.ObjectKeyFromObject(auto)]...)
	err = statusview.PrintAuto(cmd.OutOrStdout(), auto, run, images, time.Now(), clusterFlags(cmd)...)
	if run != nil {
		remark(cmd, steering.Caveats(run)...)
	}
	remark(cmd, steering.AutoCaveats(auto)...)
	return err
}

func listExperiments(cmd *cobra.Command, g *globals, everywhere bool) error {
	c, namespace, err := g.connect()
	if err != nil {
		return err
	}
	where := fmt.Sprintf("namespace %q; -A lists every namespace", namespace)
	if everywhere {
		namespace, where = "", "any namespace"
	}
	all, err := steering.List(cmd.Context(), c, namespace)
	out := cmd.OutOrStdout()
	switch {
	case err != nil:
		return err
	case g.output.JSON:
		return cli.WriteJSON(out, listOf(all))
	case len(all.AutoPromotions) > 0:
		if err := statusview.ListAutos(out, all.AutoPromotions, all.Experiments, everywhere, time.Now()); err != nil ||
			len(all.Experiments) == 0 {
			return err
		}
		fmt.Fprintln(out)
	case len(all.Experiments) == 0:
		remark(cmd, "there are no Experiments or AutoPromotions in "+where)
		return nil
	}
	return statusview.List(out, all.Experiments, everywhere, time.Now())
}

// statusList is the list as -o json prints it.
type statusList struct {
	Experiments    []experimentStatus `json:"experiments"`
	AutoPromotions []autoStatus       `json:"autoPromotions,omitempty"`
}

func listOf(all steering.Listed) statusList {
	list := statusList{Experiments: []experimentStatus{}}
	for i := range all.Experiments {
		list.Experiments = append(list.Experiments, statusOf(&all.Experiments[i]))
	}
	for i := range all.AutoPromotions {
		list.AutoPromotions = append(list.AutoPromotions, autoStatusOf(&all.AutoPromotions[i], nil))
	}
	return list
}
