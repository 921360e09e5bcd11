package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

var errTwoInputs = errors.New("only one of the two files can be standard input")

// globals are the flags that every command takes.
type globals struct {
	output cli.Output
	kube   cli.Kube
}

func newRoot() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:   "gavel",
		Short: "Judge a canary against its baseline, and move traffic on the evidence",
		Long: `Gavel judges a canary against its baseline, and moves traffic on the evidence.

Exit status: 0 passed or promoted, 1 failed or rolled back, 2 bad input or an error, 3 undecided.`,
	}
	g.output.Bind(root)
	g.kube.Bind(root)
	root.AddCommand(
		newInit(g),
		newImport(g),
		newCheck(g),
		newController(g),
		newDashboard(g),
		newPreview(g),
		newReplay(g),
		newReport(g),
		newStatus(g),
		newWait(g),
		newVersion(g),
		newRecord(g),
		newPlan(g),
		newJudge(g),
		newServe(g),
		newFreeze(g),
		newUnfreeze(g),
	)
	root.AddCommand(newSteering(g)...)
	return root
}

// remark tells the user something beside the command's output.
func remark(cmd *cobra.Command, clauses ...string) {
	for _, clause := range clauses {
		fmt.Fprintln(cmd.ErrOrStderr(), "gavel:", printable.Line(clause))
	}
}
