package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

type checkFlags struct {
	subjectFlags
	store storeFlags
}

func newCheck(g *globals) *cobra.Command {
	flags := &checkFlags{}
	cmd := &cobra.Command{
		Use:   "check EXPERIMENT",
		Short: "Say what would go wrong, before traffic moves",
		Long: `Check runs the controller's checks on an Experiment or an AutoPromotion, and changes nothing.
Give its file, or its name in the cluster.
It reads the cluster and the metrics store. With --objects it reads that file, and the store only if a flag names it.

Exit status: 1 if the rollout could not start, 3 if it would have to wait, and otherwise 0.`,
		Example: "  gavel check examples/internal-subsets/experiment.yaml --objects examples/internal-subsets/broken.yaml",
		Args:    cli.Args(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := runCheck(cmd, g, flags, args[0])
			if err != nil {
				return err
			}
			return printChecks(cmd.OutOrStdout(), g.output, result)
		},
	}
	flags.bind(cmd)
	flags.store.bind(cmd)
	return cmd
}

func runCheck(cmd *cobra.Command, g *globals, flags *checkFlags, word string) (prospect.Checked, error) {
	s, err := flags.open(cmd, g, word)
	if refusals := (prospect.Refused{}); errors.As(err, &refusals) {
		return refusedChecks(refusals), nil
	} else if refusal := (finding.Finding{}); errors.As(err, &refusal) {
		refusal.Message = err.Error()
		return refusedChecks(prospect.Refused{refusal}), nil
	} else if err != nil {
		return prospect.Checked{}, err
	}
	store, err := flags.store.forChecks(s.file)
	if err != nil {
		return prospect.Checked{}, err
	}
	checked, err := s.Check(cmd.Context(), store, time.Now())
	if s.hidden {
		checked.NotChecked = append(checked.NotChecked, "RolloutPolicies that you may not read")
	}
	return withFile(checked, s.file), err
}

func refusedChecks(refusals prospect.Refused) prospect.Checked {
	return prospect.Checked{Findings: refusals, NotChecked: []string{"routes", "pods", "metrics"}}
}

// withFile adds what a file of objects, if there is one, cannot show.
func withFile(checked prospect.Checked, file *offline.File) prospect.Checked {
	if file != nil && !file.HasPods && !slices.Contains(checked.NotChecked, "pods") {
		checked.NotChecked = slices.Insert(checked.NotChecked, 0, "pods")
	}
	return checked
}

// printChecks shows the gravest findings first, and returns the exit status.
func printChecks(w io.Writer, output cli.Output, r prospect.Checked) error {
	order := []finding.Severity{finding.Error, finding.Wait, finding.Warning}
	slices.SortStableFunc(r.Findings, func(a, b finding.Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
	var outcome error
	conclusion := "Nothing found would stop the rollout."
	if _, found := finding.First(r.Findings, finding.Error); found {
		outcome, conclusion = cli.Rejected, "The rollout would not start."
	} else if _, found := finding.First(r.Findings, finding.Wait); found {
		outcome, conclusion = cli.Undecided, "The rollout would wait."
	}
	var text strings.Builder
	text.WriteString(statusview.PolicyTable(r.Policy))
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "%s %s\n  %s\n", f.Severity, f.Code, printable.Line(f.Message))
	}
	if len(r.NotChecked) > 0 {
		fmt.Fprintf(&text, "Not checked: %s.\n", strings.Join(r.NotChecked, ", "))
	}
	return cmp.Or(output.Print(w, r, text.String()+conclusion+"\n"), outcome)
}
