package main

import (
	"bufio"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/replay/history"
	"github.com/gavel-judge/gavel/internal/replay/recording"
)

func newRecord(g *globals) *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "record NAME",
		Short: "Write a past or running Experiment's recording, from the metrics store",
		Long: `Record reads again the intervals that the controller has judged for an Experiment,
and writes them to standard output as JSON Lines. Replaying them gives the
controller's own decisions, or what other tolerances would have decided.`,
		Example:           "  gavel record reviews --prometheus-url http://localhost:9090 > reviews.jsonl",
		Args:              cli.Args(1),
		ValidArgsFunction: g.completeExperiment,
		RunE:              func(cmd *cobra.Command, args []string) error { return runRecord(cmd, g, &store, args[0]) },
	}
	store.bind(cmd)
	return cmd
}

func runRecord(cmd *cobra.Command, g *globals, store *storeFlags, name string) error {
	provider, err := store.open()
	if err != nil {
		return err
	}
	experiment, err := g.experiment(cmd, name)
	if err != nil {
		return err
	}
	rollout, err := history.Open(provider, experiment)
	if errors.Is(err, history.ErrNotStarted) && experiment.Status.Message != "" {
		return fmt.Errorf("%s: %w. %s", name, err, experiment.Status.Message)
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return writeRecording(cmd, rollout)
}

func writeRecording(cmd *cobra.Command, rollout *history.Rollout) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	progress := cli.NewProgress(cmd.ErrOrStderr())
	defer progress.Done()
	done, withData := 0, false
	for o, err := range rollout.Intervals(cmd.Context()) {
		if err == nil {
			err = recording.Write(out, recording.Line{Recorded: o})
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		done, withData = done+1, withData || !history.Empty(o.Observation)
		progress.Intervals(done, rollout.Span.Len())
	}
	if err := out.Flush(); err != nil || withData {
		return err
	}
	return fmt.Errorf("the metrics store has no data of either version from %s to %s; "+
		"it may not be the one that the controller read, or may no longer keep that time",
		rollout.Span.From.UTC().Format(time.RFC3339), rollout.Span.To.UTC().Format(time.RFC3339))
}
