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
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// waiter follows one rollout to its outcome.
type waiter struct {
	waitOptions
	cmd  *cobra.Command
	json bool
	view *statusview.View
	// unattended is the start of the spell without a controller that the user was last told of.
	unattended time.Time
}

func newView(cmd *cobra.Command) *statusview.View {
	return statusview.New(cmd.OutOrStdout(), clusterFlags(cmd)...)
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
	w := waiter{waitOptions: options, cmd: cmd, json: g.output.JSON, view: newView(cmd)}
	if n.auto != nil {
		return (&releaseWaiter{waiter: w, auto: n.auto}).await(ctx)
	}
	return w.awaitExperiment(ctx, n.experiment)
}

func (w *waiter) awaitExperiment(ctx context.Context, follower *steering.Follower) error {
	if !w.json {
		remark(w.cmd, steering.Caveats(follower.Latest)...)
	}
	wanted := func(e *v1alpha1.Experiment) bool {
		_, canary := e.Versions()
		// An Experiment that could not start may never have learnt its canary's name.
		return steering.Settled(e) && (w.version == "" || canary == "" || canary == w.version)
	}
	earlier := wanted(follower.Latest)
	if _, canary := follower.Latest.Versions(); !earlier && steering.Settled(follower.Latest) {
		remark(w.cmd, fmt.Sprintf("the outcome so far is that of %s; waiting for %s", canary, w.version))
	}
	var outputErr error
	follower.Unchanged = func(e *v1alpha1.Experiment) { w.noteUnattended(statusview.UnattendedSince(e, time.Now())) }
	err := follower.Until(ctx, func(e *v1alpha1.Experiment) bool {
		if !w.json {
			outputErr = w.view.Show(e)
		} else if w.everyChange {
			outputErr = json.NewEncoder(w.cmd.OutOrStdout()).Encode(statusOf(e))
		}
		return outputErr != nil || wanted(e)
	})
	if w.json && !w.everyChange {
		outputErr = cli.WriteJSON(w.cmd.OutOrStdout(), statusOf(follower.Latest))
	}
	switch {
	case outputErr != nil:
		return outputErr
	case err != nil:
		return w.noOutcome(err, steering.Caveats(follower.Latest))
	}
	return outcomeOf(w.cmd, follower, w.version, earlier)
}

// noteUnattended tells once of each spell in which no controller judges, since the output would only stand still.
func (w *waiter) noteUnattended(since time.Time) {
	if !since.IsZero() && !since.Equal(w.unattended) {
		remark(w.cmd, "no controller is judging: one was due to act by "+since.Format(time.DateTime+" MST"))
	}
	w.unattended = since
}

// noOutcome gives the exit status of a wait that an error has ended.
func (w *waiter) noOutcome(err error, caveats []string) error {
	switch {
	case errors.Is(err, steering.ErrDeleted):
		return fmt.Errorf("%w before it had an outcome", err)
	case errors.Is(err, context.DeadlineExceeded):
		remark(w.cmd, fmt.Sprintf("no outcome after %s; the rollout has not been stopped", w.timeout))
		remark(w.cmd, caveats...)
	case !errors.Is(err, context.Canceled):
		return err
	}
	return cli.Undecided
}

// releasedSince says what has been released since an Experiment's outcome, if anything has.
func releasedSince(ctx context.Context, c client.WithWatch, e *v1alpha1.Experiment) (string, error) {
	return preflight.Checker{Routers: wire.Router, Objects: cluster.NewStore(c, c)}.Superseded(ctx, e)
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
		news, err = releasedSince(cmd.Context(), follower.Client, e)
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
