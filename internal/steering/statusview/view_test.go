package statusview

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func event(sequence int64, message string) v1alpha1.Event {
	at := time.Date(2026, 1, 5, 10, int(sequence), 0, 0, time.UTC)
	return v1alpha1.Event{Sequence: sequence, Time: metav1.NewTime(at), Message: message}
}

func running() *v1alpha1.Experiment {
	exp := &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: "reviews"}}
	exp.Spec.Baseline.Version, exp.Spec.Canary.Version = "v1", "v2"
	exp.Status = v1alpha1.ExperimentStatus{
		Phase: v1alpha1.Progressing, Step: 2, Weight: 30, ObservedWeight: new(29.64), Message: "Waiting for evidence.",
		Timeline: []v1alpha1.Event{event(1, "Started at 10%."), event(2, "Advanced to 30%.")},
		Metrics: []v1alpha1.MetricStatus{
			{Name: "p99", Type: "Latency", Better: "Lower", Verdict: "Undecided", Baseline: 0.305, Canary: 0.412,
				Effect: &v1alpha1.Effect{Estimate: 0.35, Low: 0.1, High: 0.9, Tolerance: 0.25, Relative: true}},
			{Name: "accuracy", Type: "Ratio", Better: "Higher", Verdict: "Pass", Baseline: 0.91, Canary: 0.92,
				Effect: &v1alpha1.Effect{Estimate: 0.01, Low: -0.01, High: 0.03, Tolerance: 0.02}},
			{Name: "memory", Type: "Gauge", Better: "Lower", Verdict: "Undecided", Advisory: true, BaselineSamples: 3},
		},
	}
	return exp
}

func printed(t *testing.T, exp *v1alpha1.Experiment) string {
	t.Helper()
	var out strings.Builder
	if err := Print(&out, exp, time.Time{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func show(t *testing.T, v *View, exp *v1alpha1.Experiment) {
	t.Helper()
	if err := v.Show(exp); err != nil {
		t.Fatal(err)
	}
}

func TestPrint(t *testing.T) {
	want := `10:01:00  Started at 10%.
10:02:00  Advanced to 30%.

reviews  Progressing  canary v2 against baseline v1
steps     ✓ 10%   ▸ 30%   · 70%   · 100%
traffic   ██████░░░░░░░░░░░░░░  29.6% observed, 30% wanted

metric    baseline → canary         better      0     tolerance      verdict
p99       305 ms → 412 ms                       ┊ [───╂─●─────────>  Undecided
          +35% (+10 to +90)                     ┊     ┃ +25%
accuracy  91% → 92%                    [─────●──┼──]  ┃              Pass
          +1 pt (-1 to +3)                      ┊     ┃ -2 pt        for 70%
memory    no comparison yet                     ┊     ┃              Undecided
          3 and 0 samples                       ┊     ┃              advisory
Gavel estimates a latency within its histogram bucket on a curve. Grafana's
histogram_quantile draws a straight line, and often shows more.

Waiting for evidence.
`
	if diff := cmp.Diff(want, printed(t, running())); diff != "" {
		t.Error(diff)
	}
}

func TestAPassIsForTheStepAfterTheOneJudged(t *testing.T) {
	exp := running()
	at := func(second int64) metav1.MicroTime { return metav1.NewMicroTime(time.Unix(second, 0)) }
	exp.Status.Run = &v1alpha1.Run{Shifts: []v1alpha1.Shift{{Time: at(10), Step: 1, Weight: 10}, {Time: at(20), Step: 2, Weight: 30}}}
	for readUpTo, want := range map[int64]string{19: "for 30%", 21: "for 70%"} {
		exp.Status.Run.ReadUpTo = new(at(readUpTo))
		if got := PassNote(exp, State{}); got != want {
			t.Errorf("read up to %d: got %q, want %q", readUpTo, got, want)
		}
	}
	if exp.Status.Phase = v1alpha1.RolledBack; PassNote(exp, State{}) != "at 30%" {
		t.Errorf("after a rollback, a metric passes %q", PassNote(exp, State{}))
	}
}

func TestPlainLinesSayEachChangeOnce(t *testing.T) {
	var out strings.Builder
	v, exp := New(&out), running()
	show(t, v, exp)
	exp.Status.Message, exp.Status.Metrics[0].Canary = "Still waiting, with other figures.", 0.42
	show(t, v, exp)
	exp.Status.Phase, exp.Status.Message, exp.Status.Metrics[0].Verdict = v1alpha1.RolledBack, "Rolled back.", "Fail"
	exp.Status.Timeline = append(exp.Status.Timeline, event(3, "Rolled back."))
	show(t, v, exp)
	show(t, v, exp)

	want := `10:01:00  Started at 10%.
10:02:00  Advanced to 30%.
          Waiting for evidence.
            p99: 412 ms against 305 ms, +35% (+10 to +90), tolerance +25%: Undecided
            accuracy: 92% against 91%, +1 pt (-1 to +3), tolerance -2 pt: Pass
10:03:00  Rolled back.
            p99: 420 ms against 305 ms, +35% (+10 to +90), tolerance +25%: Fail
            accuracy: 92% against 91%, +1 pt (-1 to +3), tolerance -2 pt: Pass
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

var rewind = regexp.MustCompile("\r\x1b\\[([0-9]+)A\x1b\\[J")

// screen plays the output as a terminal would, and fails if the cursor would leave the window.
func screen(t *testing.T, output string, height int) string {
	t.Helper()
	var rows []string
	ups := rewind.FindAllStringSubmatch(output, -1)
	for i, text := range rewind.Split(output, -1) {
		if i > 0 {
			up, _ := strconv.Atoi(ups[i-1][1])
			if up >= height {
				t.Fatalf("the cursor goes up %d rows in a window of %d", up, height)
			}
			rows = rows[:len(rows)-up]
		}
		rows = append(rows, strings.Split(strings.TrimSuffix(text, "\n"), "\n")...)
	}
	return strings.Join(rows, "\n") + "\n"
}

func TestRedrawLeavesTheEventsAndOnePanel(t *testing.T) {
	for _, height := range []int{50, 8} {
		var out strings.Builder
		v, exp := New(&out), running()
		v.size = func() (int, int) { return defaultWidth, height }
		show(t, v, exp)
		exp.Status.Metrics = exp.Status.Metrics[:1]
		show(t, v, exp)
		exp.Status.Phase = v1alpha1.RolledBack
		exp.Status.Timeline = append(exp.Status.Timeline, event(3, "Rolled back."))
		show(t, v, exp)
		if diff := cmp.Diff(printed(t, exp), screen(t, out.String(), height)); diff != "" {
			t.Errorf("height %d: %s", height, diff)
		}
	}
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\r\n\u009b\u202e\xffb"
	exp := running()
	exp.Name, exp.Spec.Canary.Version, exp.Status.Message = text, text, text+"."
	exp.Status.Metrics[0].Name, exp.Status.Metrics[0].Verdict, exp.Status.Timeline[0].Message = text, text, text
	exp.Status.Findings = []v1alpha1.Finding{{Code: text, Severity: text, Message: text}}
	var plain strings.Builder
	show(t, New(&plain), exp)
	for _, output := range []string{plain.String(), printed(t, exp)} {
		if strings.Contains(output, "\n\ufffd") || strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("control characters in %q", output)
		}
	}
}

func TestNoRowIsWiderThanTheWindow(t *testing.T) {
	exp := running()
	exp.Status.Message = strings.Repeat("分類器", 40) + " " + strings.Repeat("word ", 40)
	exp.Status.Metrics[0].Name = strings.Repeat("n", 63)
	for i := range 32 {
		exp.Spec.Steps = append(exp.Spec.Steps, v1alpha1.Step{Weight: float64(i + 1)})
	}
	for width := 1; width < 140; width++ {
		for _, row := range panel(exp, width, time.Time{}) {
			if row.columns() > width {
				t.Fatalf("width %d: %q", width, row.render(false))
			}
		}
	}
}

func TestIntervalIsDrawnOnItsSideOfTheTolerance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		a := newAxis(random.IntN(70))
		estimate, radius := 4*random.NormFloat64(), random.ExpFloat64()
		m := v1alpha1.MetricStatus{Better: []string{"Lower", "Higher"}[random.IntN(2)]}
		m.Effect = &v1alpha1.Effect{Estimate: estimate, Low: estimate - radius, High: estimate + radius, Tolerance: 1}
		cells := []rune(a.interval(m))
		within := strings.ContainsAny(string(cells[:a.tolerance]), "<[●]>")
		beyond := strings.ContainsAny(string(cells[a.tolerance+1:]), "<[●]>")
		if harm := HarmSign(m) * estimate; within != (harm-radius < 1) || beyond != (harm+radius > 1) {
			t.Fatalf("%s is better, %+v: drawn as %q", m.Better, *m.Effect, string(cells))
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		kind string
		x    float64
		want string
	}{
		{"ErrorRate", 0, "0%"}, {"ErrorRate", 0.002512, "0.251%"}, {"Ratio", 1, "100%"},
		{"Latency", 0.0504, "50.4 ms"}, {"Latency", 2.5, "2.5 s"},
		{"Mean", -1234.4, "-1,234"}, {"Mean", 3e-7, "3e-07"}, {"Gauge", 536870912, "537M"},
	} {
		t.Run(fmt.Sprint(c.kind, c.x), func(t *testing.T) {
			if got := Value(v1alpha1.MetricStatus{Type: c.kind}, c.x); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
