package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
	"github.com/gavel-judge/gavel/routing/cluster"
)

type waitOptions struct {
	timeout time.Duration
	// version is the canary whose outcome is wanted. Empty means the one that is deployed now.
	version string
	// everyChange prints JSON as a line for each change, instead of one document at the end.
	everyChange bool
}

func newWait(g *globals) *cobra.Command {
	var options waitOptions
	cmd := &cobra.Command{
		Use:   "wait NAME",
		Short: "Wait for a rollout's outcome, and give it as the exit status",
		Long: `Wait follows an Experiment until its outcome is in the route. It waits through pauses,
and never takes the outcome of an earlier spec or of a run that is being retried.
If a new revision or pod template has been released since the outcome, that is an error.
With --version it waits until the Experiment has judged that canary.

With an AutoPromotion it waits for the outcome of what is deployed now, and never takes
that of an earlier version. Use it after helm upgrade or kubectl apply. With --version
it first waits until that version, image or tag is deployed.

Exit status: 0 promoted, 1 rolled back or failed, 2 an error or a stall,
3 no outcome in time, or replaced by another version. The rollout goes on after a timeout.`,
		Example: `  helm upgrade reviews ./chart -n shop && gavel wait reviews -n shop --timeout 1h
  kubectl apply -f experiment.yaml && gavel wait reviews -n shop`,
		Args:              cli.Args(1),
		ValidArgsFunction: g.completeExperiment,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.timeout < 0 {
				return errors.New("--timeout must not be negative")
			}
			if options.version == "" && cmd.Flags().Changed("version") {
				return errors.New("--version is empty")
			}
			return awaitOutcome(cmd, g, args[0], options)
		},
	}
	cmd.Flags().DurationVar(&options.timeout, "timeout", 0, "how long to wait, such as 45m; by default there is no limit")
	cmd.Flags().StringVar(&options.version, "version", "",
		"the version whose outcome to wait for; for a workload also an image or a tag")
	return cmd
}

func awaitOutcome(cmd *cobra.Command, g *globals, name string, options waitOptions) error {
	n, err := g.find(cmd, name)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	if options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.timeout)
		defer cancel()
	}
	if n.auto != nil {
		return awaitRelease(ctx, cmd, g, n.auto, options)
	}
	return awaitExperiment(ctx, cmd, g, n.experiment, options)
}

func awaitExperiment(
	ctx context.Context, cmd *cobra.Command, g *globals, follower *steering.Follower, options waitOptions,
) error {
	show := statusview.New(cmd.OutOrStdout(), clusterFlags(cmd)...).Show
	if g.output.JSON {
		show = func(e *v1alpha1.Experiment) error {
			if !options.everyChange {
				return nil
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(statusOf(e))
		}
	} else {
		remark(cmd, steering.Caveats(follower.Latest)...)
	}
	wanted := func(e *v1alpha1.Experiment) bool {
		_, canary := e.Versions()
		// An Experiment that could not start may never have learnt its canary's name.
		return steering.Settled(e) && (options.version == "" || canary == "" || canary == options.version)
	}
	earlier := wanted(follower.Latest)
	if _, canary := follower.Latest.Versions(); !earlier && steering.Settled(follower.Latest) {
		remark(cmd, fmt.Sprintf("the outcome so far is that of %s; waiting for %s", canary, options.version))
	}
	var outputErr error
	watchman := watchman{cmd: cmd}
	follower.Unchanged = func(e *v1alpha1.Experiment) { watchman.note(statusview.UnattendedSince(e, time.Now())) }
	err := follower.Until(ctx, func(e *v1alpha1.Experiment) bool {
		outputErr = show(e)
		return outputErr != nil || wanted(e)
	})
	if g.output.JSON && !options.everyChange {
		outputErr = cli.WriteJSON(cmd.OutOrStdout(), statusOf(follower.Latest))
	}
	switch {
	case outputErr != nil:
		return outputErr
	case err != nil:
		return noOutcome(cmd, err, options, steering.Caveats(follower.Latest))
	}
	return outcomeOf(cmd, follower, options.version, earlier)
}

// watchman tells once of each spell in which no controller judges, since the output would only stand still.
type watchman struct {
	cmd  *cobra.Command
	told time.Time
}

func (w *watchman) note(since time.Time) {
	if !since.IsZero() && !since.Equal(w.told) {
		remark(w.cmd, "no controller is judging: one was due to act by "+since.Format(time.DateTime+" MST"))
	}
	w.told = since
}

// noOutcome gives the exit status of a wait that an error has ended.
func noOutcome(cmd *cobra.Command, err error, options waitOptions, caveats []string) error {
	switch {
	case errors.Is(err, steering.ErrDeleted):
		return fmt.Errorf("%w before it had an outcome", err)
	case errors.Is(err, context.DeadlineExceeded):
		remark(cmd, fmt.Sprintf("no outcome after %s; the rollout has not been stopped", options.timeout))
		remark(cmd, caveats...)
	case !errors.Is(err, context.Canceled):
		return err
	}
	return cli.Undecided
}

// releasedSince says what has been released since an Experiment's outcome, if anything has.
func releasedSince(ctx context.Context, follower *steering.Follower, e *v1alpha1.Experiment) (string, error) {
	checker := preflight.Checker{Routers: wire.Router, Objects: cluster.NewStore(follower.Client, follower.Client)}
	return checker.Superseded(ctx, e)
}

// outcomeOf refuses an outcome if something else has been released since. One that was there before the wait
// began is the likelier to be stale. A run of an AutoPromotion is about one release, whatever follows it.
func outcomeOf(cmd *cobra.Command, follower *steering.Follower, version string, earlier bool) error {
	e := follower.Latest.DeepCopy()
	e.Spec.Canary.Version = cmp.Or(e.Spec.Canary.Version, version)
	promoted := steering.Succeeded(e)
	var news string
	var err error
	if metav1.GetControllerOf(e) == nil && (earlier || promoted) {
		news, err = releasedSince(cmd.Context(), follower, e)
	}
	switch _, canary := e.Versions(); {
	case news != "":
		return fmt.Errorf("%s is the outcome of an earlier release: %s; create the Experiment anew to judge this one",
			e.Status.Phase, news)
	case !promoted:
		return cli.Rejected
	case err == nil || !earlier:
	case e.Spec.Canary.Version == "":
		return fmt.Errorf("%s was promoted earlier, and may not be the latest revision; name the canary with --version: %w",
			canary, err)
	default:
		remark(cmd, fmt.Sprintf("%s was promoted earlier; whether its pods have changed since cannot be read: %v", canary, err))
	}
	return nil
}
