package dashboard

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// maxChips is a week of nightly runs.
const maxChips = 7

// row is an Experiment or an AutoPromotion in the list.
type row struct {
	Kind                  steering.Kind
	Namespace, Name, Link string
	State                 statusview.State
	// From is the version that serves, and To the one that is tried.
	From, To string
	// Traffic is empty for an AutoPromotion with no run.
	Traffic  statusview.Traffic
	Sentence string
	// Detail is the canary's images, or where a workload's template stands.
	Detail string
	// Command is the likeliest one, for a row that needs a person.
	Command string
	Changed time.Time
	Runs    []chip

	// underWay says that a controller has promised to store its status again.
	underWay, unattended bool
	urgency              int
	// order is the time by which equally urgent rows are sorted. A step does not change it, so that rows stay put.
	order time.Time
	// words is what a search looks at, in lower case.
	words string
}

// chip is one of an AutoPromotion's runs.
type chip struct {
	Version, Link string
	State         statusview.State
	Began         time.Time
}

func linkTo(kind steering.Kind, namespace, name string) string {
	return strings.ToLower(string(kind)) + "s/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

func experimentRow(e *v1alpha1.Experiment, state statusview.State, from viewpoint) row {
	s := &e.Status
	r := row{
		Kind: steering.Experiment, Namespace: e.Namespace, Name: e.Name, State: state, Traffic: statusview.TrafficOf(s, state),
		Sentence: sentenceOf(e, from),
		Changed:  lastChange(e), order: e.CreationTimestamp.Time,
		underWay:   s.Heartbeat != nil && s.Heartbeat.NextBy != nil,
		unattended: !statusview.UnattendedSince(e, from.now).IsZero(),
	}
	if r.From, r.To = e.Versions(); s.Phase.Ended() {
		r.order = r.Changed
	}
	if state.Group == statusview.Attention && from.steers() {
		r.Command = likeliest(statusview.Actions(e, state, from.flags...))
	}
	r.Detail = strings.Join(aboutOf(e).Images, ", ")
	return r.indexed(aboutOf(e), string(e.Spec.Service), s.Reason, string(s.Phase))
}

func lastChange(e *v1alpha1.Experiment) time.Time {
	if n := len(e.Status.Timeline); n > 0 {
		return e.Status.Timeline[n-1].Time.Time
	}
	return e.CreationTimestamp.Time
}

// likeliest is the first action's command, if there is one.
func likeliest(actions []statusview.Action) string { return cmp.Or(actions...).Command }

// autoRow takes the runs with the latest first.
func autoRow(auto *v1alpha1.AutoPromotion, runs []*v1alpha1.Experiment, from viewpoint) row {
	s, latest := &auto.Status, statusview.Latest(runs)
	r := row{
		Kind: steering.AutoPromotion, Namespace: auto.Namespace, Name: auto.Name,
		State: statusview.AutoStateOf(auto, latest, from.now), From: s.Serving, To: pendingVersion(s),
		order:      auto.CreationTimestamp.Time,
		unattended: !statusview.AutoUnattendedSince(auto, nil, from.now).IsZero(),
	}
	if ready := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady); ready != nil {
		r.order = ready.LastTransitionTime.Time
	}
	if r.Sentence, _ = autoSentences(auto, runs, from); underWay(latest) {
		r.Traffic = statusview.TrafficOf(&latest.Status, r.State)
	}
	if w := s.Workload; w != nil && w.Version != "" {
		r.Detail = "Template " + w.Version + " (" + strings.Join(w.Images, ", ") + "): " + statusview.TemplateState(w)
	}
	if r.State.Group == statusview.Attention && from.steers() {
		r.Command = likeliest(statusview.AutoActions(auto, latest, r.State, from.flags...))
	}
	for _, e := range runs[:min(len(runs), maxChips)] {
		_, canary := e.Versions()
		link := linkTo(steering.Experiment, e.Namespace, e.Name)
		r.Runs = append(r.Runs, chip{canary, link, releaseState(auto, e, from), e.CreationTimestamp.Time})
	}
	return r.indexed(autoAbout(auto, latest), string(auto.Service()), s.Reason)
}

func (r row) indexed(about *v1alpha1.About, more ...string) row {
	r.Link, r.urgency = linkTo(r.Kind, r.Namespace, r.Name), r.State.Urgency()
	words := append(more, r.Namespace+"/"+r.Name, r.State.Name, r.From, r.To, r.Sentence, r.Detail,
		about.AppVersion, about.Commit, about.Owner)
	r.words = strings.ToLower(strings.Join(words, " "))
	return r
}
