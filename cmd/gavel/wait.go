package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/cli"
	"github.com/gavel-judge/gavel/internal/statusview"
	"github.com/gavel-judge/gavel/internal/steering"
)

type waitOptions struct {
	timeout time.Duration
	// everyChange prints JSON as a line for each change, instead of one document at the end.
	everyChange bool
}

func newWait(g *globals) *cobra.Command {
	var options waitOptions
	cmd := &cobra.Command{
		Use:   "wait NAME",
		Short: "Wait for an Experiment's outcome, and give it as the exit status",
		Long: `Wait follows an Experiment until its outcome is in the route. It waits through pauses,
and never takes the outcome of an earlier spec or of a run that is being retried.

Exit status: 0 promoted, 1 rolled back or failed, 2 an error, 3 no outcome in time.
The rollout goes on after a timeout.`,
		Example:           "  kubectl apply -f experiment.yaml && gavel wait reviews -n shop --timeout 1h",
		Args:              cli.Args(1),
		ValidArgsFunction: g.completeExperiment,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.timeout < 0 {
				return errors.New("--timeout must not be negative")
			}
			return awaitOutcome(cmd, g, args[0], options)
		},
	}
	cmd.Flags().DurationVar(&options.timeout, "timeout", 0, "how long to wait, such as 45m; by default there is no limit")
	return cmd
}

func awaitOutcome(cmd *cobra.Command, g *globals, name string, options waitOptions) error {
	follower, err := g.follow(cmd, name)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	if options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.timeout)
		defer cancel()
	}
	show := statusview.New(cmd.OutOrStdout()).Show
	if g.output.JSON {
		show = func(e *v1alpha1.Experiment) error {
			if !options.everyChange {
				return nil
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(statusOf(e))
		}
	}
	if !g.output.JSON {
		remark(cmd, steering.Caveats(follower.Latest)...)
	}
	var outputErr error
	err = follower.Until(ctx, func(e *v1alpha1.Experiment) bool {
		outputErr = show(e)
		return outputErr != nil || steering.Settled(e)
	})
	if g.output.JSON && !options.everyChange {
		outputErr = cli.WriteJSON(cmd.OutOrStdout(), statusOf(follower.Latest))
	}
	switch {
	case outputErr != nil:
		return outputErr
	case errors.Is(err, steering.ErrDeleted):
		return fmt.Errorf("%w before it had an outcome", err)
	case errors.Is(err, context.DeadlineExceeded):
		remark(cmd, fmt.Sprintf("no outcome after %s; the rollout has not been stopped", options.timeout))
		remark(cmd, steering.Caveats(follower.Latest)...)
		return cli.Undecided
	case err != nil:
		return cli.Undecided // interrupted
	case !steering.Succeeded(follower.Latest):
		return cli.Rejected
	}
	return nil
}
