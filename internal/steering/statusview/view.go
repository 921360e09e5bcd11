// Package statusview reads a status for people: where a rollout stands, what happens next, and which commands it takes.
// The terminal, the dashboard and reports share those. For the terminal it also draws the steps, and each metric's
// interval against its tolerance.
package statusview

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

const defaultWidth = 80

// View follows one Experiment. On a terminal it redraws a panel in place, below
// the events so far. Elsewhere it prints a plain line for each thing that changes.
type View struct {
	out io.Writer
	// size is nil unless out is a terminal.
	size   func() (width, height int)
	colour bool
	// flags chose the cluster. Each command that is shown gets them.
	flags []string

	lastEvent int64
	panelRows int
	standing  standing
}

// standing is what must change for the sentence to be printed again: its figures change with every look.
type standing struct {
	phase  v1alpha1.Phase
	reason string
	step   int32
}

// New returns a view that writes to out, for the cluster that the flags chose.
func New(out io.Writer, flags ...string) *View {
	v := &View{out: out, flags: flags}
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return v
	}
	v.colour = os.Getenv("NO_COLOR") == ""
	v.size = func() (int, int) {
		width, height, err := term.GetSize(int(file.Fd()))
		if err != nil || width <= 0 || height <= 0 {
			return defaultWidth, 24
		}
		return width, height
	}
	return v
}

func (v *View) width() int {
	if v.size == nil {
		return defaultWidth
	}
	width, _ := v.size()
	return width
}

// Say adds a line of its own to the events. The next Show draws the panel below it.
func (v *View) Say(at time.Time, message string) error {
	var b strings.Builder
	v.erasePanel(&b)
	fmt.Fprintf(&b, "%s  %s\n", at.Format(time.TimeOnly), printable.Line(message))
	_, err := io.WriteString(v.out, b.String())
	return err
}

func (v *View) erasePanel(b *strings.Builder) {
	if v.panelRows > 0 {
		fmt.Fprintf(b, "\r\x1b[%dA\x1b[J", v.panelRows)
	}
	v.panelRows = 0
}

// Print writes the whole status once, and what a person can do.
// It takes the time at which the Experiment was read, and the flags that chose its cluster.
func Print(out io.Writer, exp *v1alpha1.Experiment, now time.Time, flags ...string) error {
	v, state := New(out, flags...), StateOf(exp, now)
	var b strings.Builder
	v.writeWhole(&b, exp, now)
	v.writeLines(&b, advice(state, UnattendedSince(exp, now), Actions(exp, state, flags...), v.width()))
	_, err := io.WriteString(out, b.String())
	return err
}

// writeWhole writes the timeline, the panel, and what policies have set.
func (v *View) writeWhole(b *strings.Builder, exp *v1alpha1.Experiment, now time.Time) {
	if events := v.history(exp, exp.Status.Timeline, v.width()); len(events) > 0 {
		v.writeLines(b, append(events, nil))
	}
	v.writeLines(b, panel(exp, v.width(), now, v.flags...))
	if table := PolicyTable(exp.Status.Policy); table != "" {
		b.WriteString("\n" + strings.TrimSuffix(table, "\n"))
	}
}

// Show brings the output up to date with the Experiment.
func (v *View) Show(exp *v1alpha1.Experiment) error {
	var b strings.Builder
	if v.size == nil {
		v.writeChanges(&b, exp)
	} else {
		v.redraw(&b, exp)
	}
	_, err := io.WriteString(v.out, b.String())
	return err
}

func (v *View) newEvents(exp *v1alpha1.Experiment) []v1alpha1.Event {
	var events []v1alpha1.Event
	for _, e := range exp.Status.Timeline {
		if e.Sequence > v.lastEvent {
			events, v.lastEvent = append(events, e), e.Sequence
		}
	}
	return events
}

func (v *View) redraw(b *strings.Builder, exp *v1alpha1.Experiment) {
	width, height := v.size()
	v.erasePanel(b)
	v.writeLines(b, v.history(exp, v.newEvents(exp), width))
	rows := append([]line{nil}, panel(exp, width, time.Time{}, v.flags...)...)
	// The cursor cannot go back to a row that has scrolled away. The last panel need not.
	if room := max(height-1, 2); len(rows) > room && !exp.Status.Phase.Ended() {
		rows = append(rows[:room-1], line{{"… more than the window holds", faint}}.clip(width))
	}
	v.writeLines(b, rows)
	v.panelRows = len(rows)
}

func (v *View) writeChanges(b *strings.Builder, exp *v1alpha1.Experiment) {
	status := exp.Status
	now := standing{status.Phase, status.Reason, status.Step}
	before := v.standing
	v.standing = now

	said := false
	for _, e := range v.newEvents(exp) {
		fmt.Fprintf(b, "%s  %s\n", clock(e), printable.Line(commandline.TargetOf(exp, v.flags...).Complete(e.Message)))
		said = said || e.Message == status.Message
	}
	if now != before && !said && status.Message != "" {
		fmt.Fprintf(b, "%s%s\n", eventIndent, printable.Line(commandline.TargetOf(exp, v.flags...).Complete(status.Message)))
	}
	if now.phase == before.phase && now.step == before.step {
		return
	}
	// This is the evidence on which the rollout has moved.
	for _, m := range status.Metrics {
		if m.Effect != nil {
			fmt.Fprintf(b, "%s  %s: %s against %s, %s, tolerance %s: %s\n", eventIndent, printable.Line(m.Name),
				Value(m, m.Canary), Value(m, m.Baseline), Change(m), Tolerance(m), verdict(m))
		}
	}
}

func (v *View) writeLines(b *strings.Builder, lines []line) {
	for _, l := range lines {
		b.WriteString(l.render(v.colour))
		b.WriteString("\n")
	}
}

// eventIndent is as wide as the time in front of an event.
const eventIndent = "          "

func clock(e v1alpha1.Event) string { return e.Time.Format(time.TimeOnly) }

func (v *View) history(exp *v1alpha1.Experiment, events []v1alpha1.Event, width int) []line {
	var lines []line
	for _, e := range events {
		lead := clock(e) + "  "
		for _, text := range wrap(printable.Line(commandline.TargetOf(exp, v.flags...).Complete(e.Message)), width-len(eventIndent)) {
			lines = append(lines, line{{lead, faint}, {text, normal}})
			lead = eventIndent
		}
	}
	return lines
}
