package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

const (
	// maxRows keeps the page quick in a cluster with thousands of ended Experiments.
	maxRows = 200
	// maxOutcomes is a week of nightly runs.
	maxOutcomes = 7
)

type overview struct {
	// Namespace is the one that the page is narrowed to, if any.
	Namespace      string
	Counts         []count
	Experiments    []experimentRow
	AutoPromotions []autoPromotionRow
	// Omitted counts the rows beyond maxRows.
	Omitted int
	Notices []notice
}

type count struct {
	badge
	Number int
}

type experimentRow struct {
	Namespace, Name, Link string
	Baseline, Canary      string
	Phase                 badge
	Weight                float64
	Sentence              string
	Changed               time.Time
	urgency               int
}

type autoPromotionRow struct {
	Namespace, Name string
	State           badge
	Serving         string
	// Template is where a workload's pod template stands, with its images.
	Template       string
	Schedule, Zone string
	Next           time.Time
	Sentence       string
	// Runs has the latest first, which may be running.
	Runs []runLink
}

type runLink struct {
	badge
	Outcome string
	// Link is empty once the Experiment has been deleted.
	Link string
}

func linkTo(namespace, name string) string {
	return "experiments/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

func overviewOf(namespace string, experiments []v1alpha1.Experiment, promotions []v1alpha1.AutoPromotion) *overview {
	o := &overview{Namespace: namespace}
	numbers, links := map[badge]int{}, map[string]bool{}
	for i := range experiments {
		if e := &experiments[i]; namespace == "" || e.Namespace == namespace {
			row := rowOf(e)
			o.Experiments, links[row.Link] = append(o.Experiments, row), true
			numbers[row.Phase]++
		}
	}
	for _, phase := range []v1alpha1.Phase{v1alpha1.Paused, v1alpha1.Progressing, v1alpha1.Pending, v1alpha1.Promoted, v1alpha1.RolledBack, v1alpha1.Failed} {
		if b := badgeOf(string(phase)); numbers[b] > 0 {
			o.Counts = append(o.Counts, count{b, numbers[b]})
		}
	}
	slices.SortFunc(o.Experiments, func(a, b experimentRow) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), b.Changed.Compare(a.Changed), cmp.Compare(a.Link, b.Link))
	})
	for i := range promotions {
		if a := &promotions[i]; namespace == "" || a.Namespace == namespace {
			o.AutoPromotions = append(o.AutoPromotions, autoPromotionOf(a, links))
		}
	}
	slices.SortFunc(o.AutoPromotions, func(a, b autoPromotionRow) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	o.Omitted = max(0, len(o.Experiments)-maxRows) + max(0, len(o.AutoPromotions)-maxRows)
	o.Experiments, o.AutoPromotions = o.Experiments[:min(len(o.Experiments), maxRows)], o.AutoPromotions[:min(len(o.AutoPromotions), maxRows)]
	return o
}

func rowOf(e *v1alpha1.Experiment) experimentRow {
	s := e.Status
	row := experimentRow{
		Namespace: e.Namespace, Name: e.Name, Link: linkTo(e.Namespace, e.Name), Phase: badgeOf(string(s.Phase)),
		Weight: s.Weight, Sentence: cmp.Or(s.Message, unseen), Changed: e.CreationTimestamp.Time,
		// Those that wait for a person come first, and those that have ended last.
		urgency: rank(s.Phase == v1alpha1.Paused) + rank(!s.Phase.Ended()),
	}
	row.Baseline, row.Canary = e.Versions()
	if n := len(s.Timeline); n > 0 {
		row.Changed = s.Timeline[n-1].Time.Time
	}
	return row
}

func autoPromotionOf(a *v1alpha1.AutoPromotion, links map[string]bool) autoPromotionRow {
	s := a.Status
	row := autoPromotionRow{
		Namespace: a.Namespace, Name: a.Name, State: stateOf(a), Serving: s.Serving,
		Schedule: a.Spec.Schedule, Zone: cmp.Or(a.Spec.TimeZone, "UTC"), Sentence: cmp.Or(s.Message, unseen),
	}
	if s.NextScheduleTime != nil && !a.Spec.Suspend {
		row.Next = s.NextScheduleTime.Time
	}
	add := func(version, outcome, experiment string) {
		b := badgeOf(outcome)
		run := runLink{badge: badge{version, b.Tone}, Outcome: b.Text}
		if link := linkTo(a.Namespace, experiment); links[link] {
			run.Link = link
		}
		row.Runs = append(row.Runs, run)
	}
	// A release stays active after its outcome, until its copy is cleared away.
	ended := func(t v1alpha1.TriedVersion) bool { return s.Workload != nil && t.Experiment == s.Active.Experiment }
	if s.Active != nil && !slices.ContainsFunc(s.Tried, ended) {
		add(s.Active.Canary, string(v1alpha1.Progressing), s.Active.Experiment)
	}
	if w := s.Workload; w != nil && w.Version != "" {
		row.Template = fmt.Sprintf("Template %s (%s): %s", w.Version, strings.Join(w.Images, ", "),
			statusview.TemplateState(w))
	}
	for _, tried := range slices.Backward(s.Tried[max(0, len(s.Tried)-maxOutcomes):]) {
		add(tried.Version, tried.Outcome, tried.Experiment)
	}
	return row
}

var templateTones = map[v1alpha1.TemplateState]string{
	v1alpha1.TemplateServing: "good", v1alpha1.TemplateRejected: "bad", v1alpha1.TemplateFailed: "bad",
	v1alpha1.TemplateJudging: "busy", v1alpha1.TemplateRolling: "busy", v1alpha1.TemplateReverting: "busy",
}

func stateOf(a *v1alpha1.AutoPromotion) badge {
	s := a.Status
	state := cmp.Or(s.Workload, &v1alpha1.WorkloadStatus{}).State
	tone := templateTones[state]
	switch {
	case s.Active != nil && s.Workload == nil:
		return badge{"Running", "busy"}
	case tone != "bad" && meta.IsStatusConditionTrue(s.Conditions, "Stalled"):
		return badge{"Stalled", "bad"}
	case s.Reverting != nil:
		return badge{"Reverting", "busy"}
	case a.Spec.Suspend && (tone == "" || tone == "good"):
		return badge{"Suspended", "held"}
	case tone != "":
		return badge{string(state), tone}
	}
	return badge{"Waiting", "idle"}
}
