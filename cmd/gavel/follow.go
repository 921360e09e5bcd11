package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/steering"
)

// connect returns a client, and the namespace that the flags or the context name.
func (g *globals) connect() (client.WithWatch, string, error) {
	c, err := g.kube.Client()
	if err != nil {
		return nil, "", err
	}
	namespace, err := g.kube.NamespaceOr("")
	return c, namespace, err
}

// named is what a name stands for. One of the two is set.
type named struct {
	experiment *steering.Follower
	auto       *steering.AutoFollower
}

// find reads the named Experiment or AutoPromotion. The name may start with its kind,
// as `kubectl get -o name` prints it.
func (g *globals) find(cmd *cobra.Command, text string) (named, error) {
	kind, name := steering.CutKind(text)
	if name == "" || strings.Contains(name, "/") {
		return named{},
			fmt.Errorf("%q is not an Experiment's name or an AutoPromotion's; give the namespace with -n", name)
	}
	c, namespace, err := g.connect()
	if err != nil {
		return named{}, err
	}
	switch e, auto, err := steering.Find(cmd.Context(), c, kind, client.ObjectKey{Namespace: namespace, Name: name}); {
	case err != nil:
		return named{}, err
	case e != nil:
		return named{experiment: following(cmd, c, e)}, nil
	default:
		return named{auto: following(cmd, c, auto)}, nil
	}
}

func following[T steering.Steered](cmd *cobra.Command, c client.WithWatch, object T) *steering.Following[T] {
	return &steering.Following[T]{Client: c, Latest: object, Lost: func(err error) {
		remark(cmd, fmt.Sprintf("cannot read the %s, and will keep trying: %v", steering.KindOf(object), err))
	}}
}

// runOf reads one of an AutoPromotion's Experiments. It is nil if there is none of that name, or no name.
func runOf(cmd *cobra.Command, auto *steering.AutoFollower, name string) (*v1alpha1.Experiment, error) {
	if name == "" {
		return nil, nil
	}
	key := client.ObjectKey{Namespace: auto.Latest.Namespace, Name: name}
	e, err := steering.Get[*v1alpha1.Experiment](cmd.Context(), auto.Client, key)
	if err != nil || e.Labels[v1alpha1.AutoPromotionLabel] != auto.Latest.Name {
		return nil, client.IgnoreNotFound(err)
	}
	return e, nil
}

// latestRun names the Experiment that an AutoPromotion runs, or else the one that it ran last.
func latestRun(auto *v1alpha1.AutoPromotion) string {
	switch {
	case auto.Status.Active != nil:
		return auto.Status.Active.Experiment
	case auto.Status.Runs == 0:
		return ""
	}
	return fmt.Sprintf("%s-%d", auto.Name, auto.Status.Runs)
}

// experiment reads the named Experiment, or the named AutoPromotion's latest.
func (g *globals) experiment(cmd *cobra.Command, name string) (*v1alpha1.Experiment, error) {
	n, err := g.find(cmd, name)
	if err != nil {
		return nil, err
	} else if n.auto == nil {
		return n.experiment.Latest, nil
	}
	auto := n.auto.Latest
	run, err := runOf(cmd, n.auto, latestRun(auto))
	if err != nil {
		return nil, err
	} else if run == nil {
		return nil, fmt.Errorf("AutoPromotion %s has no Experiment. %s", auto.Name, auto.Status.Message)
	}
	_, canary := run.Versions()
	remark(cmd, fmt.Sprintf("the latest Experiment of %s is %s, with the canary %s", auto.Name, run.Name, canary))
	return run, nil
}
