package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/dashboard"
	"github.com/gavel-judge/gavel/internal/formats/textfile"
	"github.com/gavel-judge/gavel/internal/replay"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
)

type reportFlags struct {
	store             storeFlags
	policies          policyFlags
	file, format, run string
}

func newReport(g *globals) *cobra.Command {
	flags := &reportFlags{}
	cmd := &cobra.Command{
		Use:   "report (NAME | EXPERIMENT RECORDING)",
		Short: "Write a rollout's evidence as one HTML page, or as Markdown",
		Long: `Report writes the dashboard's page as one file that needs nothing else: for an Experiment
in the cluster, or for the replay of a recording. Markdown holds the tables without the charts.

It exits 0 whatever the verdict, and also when the metrics store fails, which costs only the charts.`,
		Example: `  gavel report reviews --prometheus-url http://localhost:9090 > reviews.html
  gavel report reviews --format markdown
  gavel report experiment.yaml reviews.jsonl --file reviews.html`,
		Args: cli.ArgsBetween(1, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			names, _ := g.completeExperiment(cmd, args, typed)
			return names, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runReport(cmd, g, flags, args) },
	}
	flags.store.bind(cmd)
	flags.policies.bindFile(cmd)
	cmd.Flags().StringVar(&flags.file, "file", "", "`file` to write (default standard output)")
	cmd.Flags().StringVar(&flags.format, "format", "", "html or markdown (default markdown for a --file that ends in .md, else html)")
	cmd.Flags().StringVar(&flags.run, "run", "", "the run to replay, of a recording that holds several")
	return cmd
}

func runReport(cmd *cobra.Command, g *globals, flags *reportFlags, args []string) error {
	format, err := flags.chosenFormat(g.output)
	if err != nil {
		return err
	}
	var report dashboard.Report
	switch {
	case format == "html" && flags.file == "" && cli.IsTerminal(cmd.OutOrStdout()):
		return errors.New("a page of HTML is no use on a terminal; pass --file report.html, or --format markdown")
	case len(args) == 1 && flags.run != "":
		return errors.New("--run is for a recording")
	case len(args) == 1 && flags.policies.path != "":
		return errors.New("--policies is for a recording")
	case len(args) == 1:
		report, err = liveReport(cmd, g, &flags.store, args[0], format != "markdown")
	default:
		report, err = replayReport(cmd, g, flags, args)
	}
	// A failure leaves an earlier report as it was.
	var text bytes.Buffer
	if err == nil {
		err = writeReport(&text, report, format)
	}
	if err != nil {
		return err
	}
	if flags.file != "" && flags.file != "-" {
		return os.WriteFile(flags.file, text.Bytes(), 0o666)
	}
	_, err = text.WriteTo(cmd.OutOrStdout())
	return err
}

func (f *reportFlags) chosenFormat(output cli.Output) (string, error) {
	switch format, extension := strings.ToLower(f.format), strings.ToLower(filepath.Ext(f.file)); {
	case output.JSON && format != "":
		return "", errors.New("give either --format or -o json")
	case output.JSON:
		return "json", nil
	case format == "markdown" || format == "md" || format == "" && (extension == ".md" || extension == ".markdown"):
		return "markdown", nil
	case format == "html" || format == "":
		return "html", nil
	}
	return "", fmt.Errorf("--format: %q is not html or markdown", f.format)
}

func writeReport(w io.Writer, report dashboard.Report, format string) error {
	switch format {
	case "markdown":
		return report.WriteMarkdown(w)
	case "json":
		return cli.WriteJSON(w, struct {
			experimentStatus
			History evidence.History `json:"history"`
		}{statusOf(report.Experiment), report.History})
	}
	return report.WriteHTML(w)
}

func liveReport(cmd *cobra.Command, g *globals, store *storeFlags, name string, withHistory bool) (dashboard.Report, error) {
	if extension := strings.ToLower(filepath.Ext(name)); extension == ".yaml" || extension == ".yml" || extension == ".jsonl" {
		return dashboard.Report{}, errors.New("a report of a replay needs two files: gavel report EXPERIMENT RECORDING")
	}
	e, err := g.experiment(cmd, name)
	if err != nil {
		return dashboard.Report{}, err
	}
	now := time.Now()
	report := dashboard.Report{
		Experiment: e, History: evidence.NoStore,
		Origin: "Report of " + now.UTC().Format("2006-01-02 15:04 UTC"), ReadAt: now, Flags: clusterFlags(cmd),
	}
	if context := g.kube.Context(); context != "" {
		report.Origin += ", from context " + context
	}
	if withHistory && store.given() {
		if report.History, err = readHistory(cmd, store, report); err != nil {
			return report, fmt.Errorf("%s: %w", name, err)
		}
	}
	if withHistory && report.History.Missing != "" {
		remark(cmd, report.History.Missing)
	}
	return report, nil
}

func readHistory(cmd *cobra.Command, store *storeFlags, report dashboard.Report) (evidence.History, error) {
	provider, err := store.open()
	if err != nil {
		return evidence.History{}, err
	}
	progress := cli.NewProgress(cmd.ErrOrStderr())
	defer progress.Done()
	reader := evidence.Reader{Provider: provider, Progress: progress.Intervals}
	// The status holds the verdict, so a store that fails costs only the charts. The history says what it lacks.
	h, _ := reader.Read(cmd.Context(), report.Experiment, math.MaxInt)
	return h, cmd.Context().Err()
}

func replayReport(cmd *cobra.Command, g *globals, flags *reportFlags, paths []string) (report dashboard.Report, err error) {
	play := func(e *v1alpha1.Experiment, player *replay.Player, file *textfile.File) (err error) {
		report.Origin = "Replay of " + filepath.Base(file.Name)
		report.Experiment, report.History, err = evidence.Replay(e, player, file, flags.run)
		return err
	}
	err = withRecording(cmd, g, &flags.policies, paths, play)
	if errors.Is(err, evidence.ErrSeveralRuns) {
		err = fmt.Errorf("%w; choose one with --run", err)
	}
	return report, err
}
