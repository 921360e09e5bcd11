package statusview

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

// List writes a table with one row for each Experiment.
func List(out io.Writer, experiments []v1alpha1.Experiment, withNamespace bool, now time.Time) error {
	rows := [][]string{{"NAMESPACE", "NAME", "BASELINE", "CANARY", "PHASE", "WEIGHT", "REASON", "AGE"}}
	for _, e := range experiments {
		baseline, canary := e.Versions()
		rows = append(rows, []string{
			e.Namespace, e.Name, baseline, canary, string(cmp.Or(e.Status.Phase, v1alpha1.Pending)),
			fmt.Sprintf("%g%%", e.Status.Weight), e.Status.Reason,
			duration.HumanDuration(now.Sub(e.CreationTimestamp.Time)),
		})
	}
	return writeTable(out, rows, withNamespace)
}

// ListAutos writes a table with one row for each AutoPromotion.
func ListAutos(out io.Writer, autos []v1alpha1.AutoPromotion, withNamespace bool, now time.Time) error {
	rows := [][]string{{"NAMESPACE", "AUTOPROMOTION", "SERVING", "NEXT", "STATE", "EXPERIMENT", "AGE"}}
	for _, auto := range autos {
		var run v1alpha1.ActiveRun
		if auto.Status.Active != nil {
			run = *auto.Status.Active
		}
		if w := auto.Status.Workload; w != nil && w.Version != auto.Status.Serving {
			run.Canary = w.Version
		}
		rows = append(rows, []string{
			auto.Namespace, auto.Name, auto.Status.Serving, run.Canary, auto.Status.Reason, run.Experiment,
			duration.HumanDuration(now.Sub(auto.CreationTimestamp.Time)),
		})
	}
	return writeTable(out, rows, withNamespace)
}

func writeTable(out io.Writer, rows [][]string, withNamespace bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, cells := range rows {
		if !withNamespace {
			cells = cells[1:]
		}
		for i, cell := range cells {
			cells[i] = printable.Line(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
