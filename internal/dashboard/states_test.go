package dashboard

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
	"github.com/gavel-judge/gavel/internal/testserver/browsertest"
)

type status = v1alpha1.ExperimentStatus

// situation is a rollout at 30% that something has befallen, or one with an outcome.
type situation struct {
	name string
	// slowness is set for a rollout that runs to its end.
	slowness float64
	befall   func(*status)
	state    string
	// says is in the page, the Markdown report and `gavel status`. page is only in the first, and never in none.
	says, page, never []string
}

func (c situation) report(t *testing.T) Report {
	r := variant(t, c.name, 12, 1)
	if c.slowness > 0 {
		r = variant(t, c.name, 200, c.slowness)
	} else {
		r.Experiment.Status.Heartbeat = &v1alpha1.Heartbeat{Time: in(-20 * time.Second), NextBy: new(in(time.Hour))}
	}
	if c.befall != nil {
		c.befall(&r.Experiment.Status)
	}
	if r.Experiment.Status.Run == nil {
		r.History = evidence.History{}
	}
	r.ReadAt = time.Now()
	return r
}

func stateNamed(name string) situation {
	return states[slices.IndexFunc(states, func(c situation) bool { return c.name == name })]
}

func in(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(d)) }

// tell gives a status a sentence, with its event.
func tell(s *status, phase v1alpha1.Phase, reason, event string, severity v1alpha1.Severity, message string) {
	s.Phase, s.Reason, s.Message = phase, reason, message
	s.Timeline = append(s.Timeline, v1alpha1.Event{
		Sequence: int64(len(s.Timeline) + 1), Time: in(-3 * time.Minute), Name: event, Severity: severity, Phase: phase,
		Message: message, Next: "Gavel rolls back in 4m.",
	})
}

func shift(s *status, to v1alpha1.Shift) {
	to.Time, to.Step = *s.Run.ReadUpTo, s.Step
	s.Run.Shifts, s.Weight = append(s.Run.Shifts, to), to.Weight
}

var states = []situation{
	{name: "progressing", state: "Progressing", says: []string{"30.0% observed", "30% wanted", "histogram_quantile"},
		page: []string{"needs window, gates", "Pass for 70%"}},
	{name: "promoted", slowness: 1, state: "Promoted", says: []string{"100% at the end"}, page: []string{"gavel rollback promoted -n shop --canary v2"}},
	{name: "rolled-back", slowness: 1.6, state: "Rolled back", says: []string{"0% at the end", "at 70%"},
		page: []string{"Pass at 70%"}, never: []string{"for 100%"}},
	{name: "alarm", slowness: 1.6, state: "Alarm", befall: func(s *status) {
		s.Alarm, s.Message = true, "The route does not follow the outcome yet: the write is forbidden. "+s.Message
	}, says: []string{"70.0% last observed", "0% wanted", "gavel abort alarm -n shop"}, never: []string{"0% at the end"}},
	{name: "rolling-back", slowness: 1.6, state: "Rolling back", befall: func(s *status) {
		s.Conditions = []metav1.Condition{{Type: "Reconciling", Status: metav1.ConditionTrue}}
	}, says: []string{"70.0% last observed"}},
	{name: "unattended", state: "No controller", befall: func(s *status) {
		s.Heartbeat = &v1alpha1.Heartbeat{Time: in(-7 * time.Minute), NextBy: new(in(-5 * time.Minute))}
		s.Deadline = &v1alpha1.Deadline{Time: in(time.Minute), Message: "Gavel pauses."}
	}, says: []string{"No controller is judging", "kubectl get pods"}, page: []string{"Last said: At 30%"},
		never: []string{"Gavel pauses.", "keeps judging"}},
	{name: "blind", state: "No metrics", befall: func(s *status) {
		tell(s, "Progressing", "MetricsUnavailable", "Stalled", "Warning", "Holding at 30% without metrics: connection refused.")
		s.Deadline = &v1alpha1.Deadline{
			Time: in(9 * time.Minute), Reason: "MaxBlindDuration", Message: "Gavel rolls back, unless the metrics are back by then.",
		}
	}, says: []string{"unless the metrics are back", "30.0% last observed"}, never: []string{"in 4m", "keeps judging", "for 70%"}},
	{name: "unguarded", state: "Unguarded", befall: func(s *status) {
		const message = "The canary serves at 30%, and Gavel cannot control its route: forbidden."
		s.Alerts = []v1alpha1.Alert{v1alpha1.NewAlert(v1alpha1.AlertCanaryUnjudged, "RouteUnavailable", message)}
	}, says: []string{"cannot control its route"}, page: []string{"Experiment The canary serves"}, never: []string{"rolls back on evidence"}},
	{name: "recovered", state: "Progressing", befall: func(s *status) {
		reason, message := s.Reason, s.Message
		tell(s, "Progressing", "MetricsUnavailable", "Stalled", "Warning", "Holding at 30% without metrics: connection refused.")
		s.Reason, s.Message = reason, message
	}, never: []string{"in 4m"}},
	{name: "stalled", state: "Stalled", befall: func(s *status) {
		tell(s, "Progressing", "AReasonYetToCome", "Stalled", "Warning", "Holding at 30%: the canary, v2, has no ready pods.")
	}, says: []string{"gavel abort stalled -n shop"}},
	{name: "held", state: "Held", befall: func(s *status) {
		tell(s, "Progressing", "AReasonYetToCome", "Waiting", "Info", "Holding at 30%: the copy has 2 of the 7 ready pods that it needs.")
	}},
	{name: "frozen", state: "Frozen", befall: func(s *status) {
		s.Frozen, s.Message = true, s.Message+" No traffic rises while RolloutPolicy tier-1 is frozen: Checkout incident."
	}},
	{name: "approval", state: "Needs approval", befall: func(s *status) {
		tell(s, "Paused", "AwaitingApproval", "Paused", "Warning", "Holding at 30%: the step to 70% needs `gavel approve approval -n shop`.")
		s.Findings = []v1alpha1.Finding{{Code: "MeshNotCovered", Severity: "Warning", Message: "Callers inside the mesh bypass the route."}}
	}, says: []string{"gavel approve approval -n shop --canary v2"}},
	{name: "paused-early", state: "Paused", befall: func(s *status) {
		tell(s, "Paused", "TooLittleTraffic", "Paused", "Warning", "Paused at 30%: there is too little traffic; `gavel resume` goes on.")
		s.Frozen = true
	}, says: []string{"That was at", "The latest verdict is Pass", "gavel resume paused-early -n shop --canary v2"},
		never: []string{"gavel resume`", "gavel resume goes", "gavel promote"}},
	{name: "harmed", state: "Paused on harm", befall: func(s *status) {
		const segment = `in route "/pay", the rate of errors is 2.3% against 0.3%, +2 points, beyond the 0.5-point tolerance; 900 canary requests`
		tell(s, "Paused", "Harm", "Harmed", "Error", "Paused at 30% instead of rolling back: "+segment+".")
		s.Verdict, s.Metrics[0].Verdict, s.Metrics[0].Message = "Fail", "Fail", segment
		s.Metrics[0].Segments = []v1alpha1.SegmentStatus{
			{Name: "/pay", Verdict: "Fail", Message: segment},
			{Verdict: "Undecided", Message: "in the requests outside the named segments, the rate of errors is 0.4% against 0.4%"},
		}
	}, says: []string{"outside the named segments", "gavel abort harmed -n shop"}, page: []string{"in segment /pay"},
		never: []string{"gavel resume", "rolls back on evidence"}},
	{name: "withdrawn", state: "Withdrawn", befall: func(s *status) {
		tell(s, "Progressing", "Crashing", "Withdrawn", "Warning", "Withdrew the canary's traffic at 30%: most of its requests fail.")
		s.Timeline[len(s.Timeline)-1].Next = "Gavel rolls back if the failures lasted."
		shift(s, v1alpha1.Shift{})
	}, says: []string{"30.0% observed", "0% wanted"}, page: []string{"if the failures lasted"}},
	{name: "mirror", state: "Progressing", befall: func(s *status) {
		s.ObservedWeight, s.Weight, s.Message = nil, 0, "Gathering evidence at a 20% mirror."
		s.Run.Shifts = []v1alpha1.Shift{{Time: s.Run.Shifts[0].Time, Step: s.Step, Mirror: 20}}
	}, says: []string{"copies of 20% of the requests"}, page: []string{"mirror or match"}, never: []string{"0% wanted"}},
	{name: "means", state: "Progressing", befall: func(s *status) { s.Metrics[1].ByMean = true },
		says: []string{"figures are means"}, page: []string{"mean latency"}},
	{name: "failed", state: "Failed", befall: func(s *status) {
		*s = status{}
		tell(s, "Failed", "RouteMissing", "Failed", "Error", "Could not start: there is no VirtualService classifier.")
	}, says: []string{"gavel retry failed -n shop"}},
	{name: "pending", state: "Pending", befall: func(s *status) {
		*s = status{Phase: "Pending", Reason: "Preparing", Message: "Waiting to start: the checks have passed."}
	}},
}

func TestEveryStateIsToldTrulyEverywhere(t *testing.T) {
	t.Parallel()
	root := start(t, newFleet(t)).URL()
	tab := browsertest.Start(t, root)
	for _, c := range states {
		tab.Run(c.name, func(t *testing.T) {
			tab.Open(root + "experiments/shop/" + c.name)
			c.check(t, tab)
			// These have every part that the others have.
			if browsertest.Screenshots() != "" || slices.Contains([]string{"harmed", "blind", "unattended"}, c.name) {
				tab.CheckLayouts(c.name)
			}
		})
	}
	checkNoFaults(t, tab)
}

func (c situation) check(t *testing.T, tab *browsertest.Tab) {
	corner := "Live"
	if c.name == "unattended" {
		corner = noController
	}
	tab.Await(`document.querySelector("#live").innerText == "` + corner + `"`)
	if got := tab.Text(`document.querySelector(".hero .badge").innerText`); got != c.state {
		t.Errorf("the state is %q, want %q", got, c.state)
	}
	if c.name == "blind" {
		tab.Await(`/^in \d/.test(document.querySelector("#deadline time").dataset.ago)`)
	}
	checkWords(t, "the page", tab.Text("document.body.innerText"), slices.Concat(c.says, c.page), c.never)
	var markdown, terminal strings.Builder
	r := c.report(t)
	noError(t, r.WriteMarkdown(&markdown))
	checkWords(t, "the Markdown", strings.ReplaceAll(markdown.String(), `\`, ""), c.says, c.never)
	noError(t, statusview.Print(&terminal, r.Experiment, r.ReadAt))
	checkWords(t, "the terminal", terminal.String(), c.says, c.never)
	terminal.Reset()
	noError(t, statusview.Print(&terminal, r.Experiment, r.ReadAt, "--context=prod"))
	commands := regexp.MustCompile(`gavel\s+[a-z]+\s+`+c.name).FindAllString(terminal.String(), -1)
	if strings.Count(terminal.String(), "--context=prod") < len(commands) {
		t.Errorf("a command would reach another cluster:\n%s", &terminal)
	}
}

func checkWords(t *testing.T, what, text string, wanted, unwanted []string) {
	t.Helper()
	flowed := " " + strings.Join(strings.Fields(text), " ")
	for _, words := range slices.Concat(wanted, unwanted) {
		// "0% wanted" is not in "30% wanted".
		found := regexp.MustCompile(`\W` + regexp.QuoteMeta(words)).MatchString(flowed)
		if found != slices.Contains(wanted, words) {
			t.Errorf("%s has %q: %t\n%s", what, words, found, text)
		}
	}
}
