package statusview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

// listed is a row of a table.
type listed struct {
	state State
	cells []string
}

// attention fills the column that says why a row needs a person.
func (s State) attention() string {
	if s.Group != Attention {
		return ""
	}
	return s.Name
}

// List writes a table with one row for each Experiment. Those that need a person come first.
func List(out io.Writer, experiments []v1alpha1.Experiment, withNamespace bool, now time.Time) error {
	var rows []listed
	runs := LatestRuns(experiments)
	for i := range experiments {
		e := &experiments[i]
		baseline, canary := e.Versions()
		images := ImagesOf(nil, e)
		state, observed := StateAmong(e, runs, now), ""
		if seen := e.Status.ObservedWeight; seen != nil && (unsettled(&e.Status) || e.Status.Alarm) {
			observed = amount.Observed(*seen, e.Status.Weight)
		}
		rows = append(rows, listed{state, []string{
			e.Namespace, e.Name, baseline, canary, string(cmp.Or(e.Status.Phase, v1alpha1.Pending)),
			wantedWeight(&e.Status), e.Status.Reason, duration.HumanDuration(now.Sub(e.CreationTimestamp.Time)),
			observed, images.Short(canary), state.attention(),
		}})
	}
	heading := []string{"NAMESPACE", "NAME", "BASELINE", "CANARY", "PHASE", "WEIGHT", "REASON", "AGE", "OBSERVED", "IMAGES", "ATTENTION"}
	return writeTable(out, heading, rows, withNamespace)
}

// ListAutos is the same for AutoPromotions, whose states follow their Experiments'.
func ListAutos(
	out io.Writer, autos []v1alpha1.AutoPromotion, experiments []v1alpha1.Experiment, withNamespace bool, now time.Time,
) error {
	var rows []listed
	runs := LatestRuns(experiments)
	for _, auto := range autos {
		run := *cmp.Or(auto.Status.Active, &v1alpha1.ActiveRun{})
		if w := auto.Status.Workload; w != nil && w.Version != auto.Status.Serving {
			run.Canary = w.Version
		}
		own := runs[types.NamespacedName{Namespace: auto.Namespace, Name: auto.Name}]
		state, images := AutoStateOf(&auto, Latest(own), now), ImagesOf(&auto, own...)
		rows = append(rows, listed{state, []string{
			auto.Namespace, auto.Name, auto.Status.Serving, run.Canary, auto.Status.Reason, run.Experiment,
			duration.HumanDuration(now.Sub(auto.CreationTimestamp.Time)),
			images.Short(auto.Status.Serving), images.Short(run.Canary), state.attention(),
		}})
	}
	heading := []string{
		"NAMESPACE", "AUTOPROMOTION", "SERVING", "NEXT", "STATE", "EXPERIMENT", "AGE", "SERVING-IMAGES", "NEXT-IMAGES", "ATTENTION",
	}
	return writeTable(out, heading, rows, withNamespace)
}

func writeTable(out io.Writer, heading []string, rows []listed, withNamespace bool) error {
	slices.SortStableFunc(rows, func(a, b listed) int { return cmp.Compare(a.state.Urgency(), b.state.Urgency()) })
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range append([]listed{{cells: heading}}, rows...) {
		cells := row.cells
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
