package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// podsTimeout is how long a command waits for pods. Without --timeout it is a Deployment's default progress deadline.
func (s sender) podsTimeout() time.Duration {
	if s.cmd.Flags().Changed("timeout") {
		return s.order.Timeout
	}
	return 10 * time.Minute
}

// viaAuto gives an order to the AutoPromotion's running Experiment,
// or to the AutoPromotion where only that can take it.
func (s sender) viaAuto(follower *steering.AutoFollower) error {
	auto, verb := follower.Latest, s.order.Verb
	refuse := func(format string, args ...any) error {
		return fmt.Errorf("cannot %s %s: %s", verb, auto.Name, fmt.Sprintf(format, args...))
	}
	active := cmp.Or(auto.Status.Active, &v1alpha1.ActiveRun{})
	run, err := runOf(s.cmd, follower, active.Experiment)
	if err != nil {
		return err
	}
	w := cmp.Or(auto.Status.Workload, &v1alpha1.WorkloadStatus{})
	started := run != nil && run.Status.Step > 0 && run.Status.Phase != v1alpha1.RolledBack
	forRun := false
	switch {
	case verb == v1alpha1.Rollback:
		s.order.Version = cmp.Or(w.Version, auto.Status.Serving)
	case verb == v1alpha1.Promote && w.Version != "" && (!started || active.Canary != w.Version):
		s.order.Version = w.Version
	case verb == v1alpha1.Retry && (run == nil || w.Version != ""):
		var lost bool
		if s.order.Version, lost = steering.Retriable(auto, s.canary); !lost {
			return refuse("no version that was rolled back or has failed is waiting. %s", auto.Status.Message)
		} else if s.order.Note != "" {
			return refuse("--note cannot be given with the retry of an AutoPromotion")
		}
	case run == nil:
		return refuse("it has no Experiment running. %s", auto.Status.Message)
	default:
		s.order.Version, forRun = active.Canary, true
	}
	var images []string
	if s.order.Version == w.Version {
		images = w.Images
	}
	switch {
	case s.order.Version == "":
		return refuse("no controller has found its version yet. %s", auto.Status.Message)
	case s.canary != "" && !steering.Names(s.canary, s.order.Version, images):
		return refuse("its version is %q, not %q", s.order.Version, s.canary)
	case forRun:
		s.order.Version = ""
		return s.toExperiment(following(s.cmd, follower.Client, run))
	}
	return s.toAuto(follower)
}

func (s sender) toAuto(follower *steering.AutoFollower) error {
	cli.Linger(s.cmd.Context()) // after a signal, the command must still be withdrawn
	receipt, err := follower.Send(s.cmd.Context(), s.order)
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", s.order.Verb, follower.Latest.Name, err)
	}
	var caveat string
	var outcome error
	switch {
	case receipt.Fate != steering.Accepted:
	case s.order.Verb == v1alpha1.Retry:
		receipt.Message = fmt.Sprintf("%s may be tried again. %s", s.order.Version, follower.Latest.Status.Message)
		if w := follower.Latest.Status.Workload; w != nil && w.Version != s.order.Version {
			receipt = steering.Receipt{Fate: steering.Refused, Message: "the template has changed to " + w.Version}
		}
	case s.order.Verb == v1alpha1.Rollback:
		if caveat, outcome = s.awaitPrevious(follower, receipt.Message); outcome == nil {
			receipt.Message = follower.Latest.Status.Message
		}
	}
	auto := follower.Latest
	a := answer{Kind: steering.AutoPromotion, Namespace: auto.Namespace, Name: auto.Name, Version: s.order.Version}
	if w := auto.Status.Workload; w != nil && w.Version == a.Version {
		a.State = w.State
	}
	if !s.g.output.JSON {
		receipt.Message = statusview.ImagesOf(auto).Explain(receipt.Message)
	}
	return cmp.Or(s.print(a, receipt, caveat), outcome)
}

// awaitPrevious keeps a rollback from returning before the previous version serves.
func (s sender) awaitPrevious(follower *steering.AutoFollower, accepted string) (caveat string, outcome error) {
	ctx, cancel := context.WithTimeout(s.cmd.Context(), s.podsTimeout())
	defer cancel()
	if steering.Reverting(follower.Latest, s.order.Version) {
		remark(s.cmd, accepted)
	}
	err := follower.Until(ctx,
		func(auto *v1alpha1.AutoPromotion) bool { return !steering.Reverting(auto, s.order.Version) })
	switch status := follower.Latest.Status; {
	case errors.Is(err, steering.ErrDeleted):
		return err.Error() + " before the previous version served", cli.BadInput
	case err != nil:
		return "the previous version does not serve yet, and the controller keeps at it: " + status.Message,
			cli.Undecided
	case status.Serving == s.order.Version:
		return s.order.Version + " still serves: " + status.Message, cli.BadInput
	case status.Workload != nil && status.Workload.Version != s.order.Version:
		return "the template has changed since: " + status.Message, cli.Undecided
	case status.Workload != nil && status.Workload.State != v1alpha1.TemplateRejected:
		return "the rollback has been overruled since: " + status.Message, cli.BadInput
	}
	return "", nil
}
