package dashboard

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// autoView is all that a page shows of an AutoPromotion.
type autoView struct {
	headline
	Facts []fact
	// Pending is nil when nothing waits or is judged.
	Serving, Pending *versionView
	// Releases has the latest first.
	Releases []releaseView
	Timeline []v1alpha1.Event

	images statusview.Images
}

type versionView struct {
	Version, Note string
	Images        []string
	Facts         []fact
	// Run is its latest Experiment, if that is still there.
	Run     *releaseView
	Changes []v1alpha1.TemplateChange
}

type releaseView struct {
	// Name and Link are empty, and Began is zero, once the Experiment has been cleared away.
	Name, Link       string
	Version, Commit  string
	Images           []string
	State            statusview.State
	Reason, Sentence string
	Began            time.Time
}

func autoViewOf(auto *v1alpha1.AutoPromotion, experiments []v1alpha1.Experiment, from viewpoint) *autoView {
	s := &auto.Status
	runs := statusview.LatestRuns(experiments)[types.NamespacedName{Namespace: auto.Namespace, Name: auto.Name}]
	latest := statusview.Latest(runs)
	// A commit and an app version are one release's, and are shown with it.
	owners := *autoAbout(auto, latest)
	owners.AppVersion, owners.Commit = "", ""
	v := &autoView{images: statusview.ImagesOf(auto, runs...), Facts: append(autoFacts(auto), identityFacts(&owners)...)}
	v.Releases = releasesOf(auto, runs, v.images, from)
	v.headline = headline{
		Kind: steering.AutoPromotion, Namespace: auto.Namespace, Name: auto.Name,
		State:      statusview.AutoStateOf(auto, latest, from.now),
		Unattended: statusview.AutoUnattendedSince(auto, latest, from.now),
	}
	if v.Sentence, v.Next = autoSentences(auto, runs, from); latest != nil {
		v.Deadline = statusview.DeadlineOf(latest, v.Releases[0].State)
	}
	if from.steers() {
		v.Actions = statusview.AutoActions(auto, latest, v.State, from.flags...)
	}
	v.note(steering.AutoCaveats(auto), cmp.Or(s.Workload, &v1alpha1.WorkloadStatus{}).Findings)
	v.Timeline = timelineOf(s.Timeline, commandline.Target{Namespace: auto.Namespace, Name: auto.Name, Flags: from.flags})
	v.Serving = v.version(s, s.Serving)
	if v.Pending = v.version(s, pendingVersion(s)); v.Pending != nil && v.Pending.Run != nil && latest.Outcome() == "" &&
		latest.Name == v.Pending.Run.Name {
		v.Pending.Facts = liveFacts(&latest.Status, v.Pending.Run.State)
	}
	return v
}

// underWay reports whether an AutoPromotion's latest run, which may be nil, still bears on the traffic.
func underWay(latest *v1alpha1.Experiment) bool {
	return latest != nil && (latest.Outcome() == "" || latest.Status.Alarm)
}

// autoSentences leads with the sentence of the run if the state is the run's, since its own then says only that it is judging.
func autoSentences(auto *v1alpha1.AutoPromotion, runs []*v1alpha1.Experiment, from viewpoint) (lead, second string) {
	latest := statusview.Latest(runs)
	target := commandline.Target{Namespace: auto.Namespace, Name: auto.Name, Flags: from.flags}
	own := target.Complete(statusview.ImagesOf(auto, runs...).Explain(cmp.Or(auto.Status.Message, unseen)))
	if latest == nil {
		return own, ""
	}
	run, state := latest.Name+": "+sentenceOf(latest, from), statusview.StateOf(latest, from.now)
	switch {
	case state == statusview.AutoStateOf(auto, latest, from.now) && state != statusview.AutoStateOf(auto, nil, from.now):
		return run, own
	case underWay(latest):
		return own, run
	}
	return own, ""
}

// pendingVersion is the one that is judged or held, if there is one.
func pendingVersion(s *v1alpha1.AutoPromotionStatus) string {
	switch w := s.Workload; {
	case w != nil && w.Version != s.Serving:
		return w.Version
	case s.Reverting != nil:
		return s.Reverting.To
	case w == nil && s.Active != nil:
		return s.Active.Canary
	}
	return ""
}

func autoAbout(auto *v1alpha1.AutoPromotion, latest *v1alpha1.Experiment) *v1alpha1.About {
	if latest != nil {
		return aboutOf(latest)
	}
	return cmp.Or(auto.Status.About, &v1alpha1.About{})
}

func autoFacts(auto *v1alpha1.AutoPromotion) (facts []fact) {
	if w := auto.Spec.Workload; w != nil {
		facts = append(facts, fact{Label: "Deployment", Value: string(w.Deployment)})
	}
	facts = append(facts, fact{Label: "Service", Value: cmp.Or(string(auto.Service()), "none"), Note: "in " + auto.Namespace})
	if auto.Spec.Schedule == "" {
		return append(facts, fact{Label: "Schedule", Value: "each new version"})
	}
	facts = append(facts, fact{Label: "Schedule", Value: auto.Spec.Schedule, Note: cmp.Or(auto.Spec.TimeZone, "UTC")})
	if next := auto.Status.NextScheduleTime; next != nil && !auto.Spec.Suspend {
		facts = append(facts, fact{Label: "Next run", Time: next.Time})
	}
	return facts
}

func (v *autoView) version(s *v1alpha1.AutoPromotionStatus, version string) *versionView {
	if version == "" {
		return nil
	}
	view := &versionView{Version: version, Images: v.images[version]}
	if i := slices.IndexFunc(v.Releases, func(r releaseView) bool { return r.Version == version && r.Link != "" }); i >= 0 {
		view.Run = &v.Releases[i]
	}
	if w := s.Workload; w != nil && w.Version == version {
		view.Note, view.Changes = statusview.TemplateState(w), w.Changes
	}
	return view
}

// releasesOf goes by the Experiments. In status.tried, a version that has been superseded stands at the time
// of its successor, and under that one's Experiment, so it serves only for those that are gone.
func releasesOf(
	auto *v1alpha1.AutoPromotion, runs []*v1alpha1.Experiment, images statusview.Images, from viewpoint,
) (releases []releaseView) {
	for _, e := range runs {
		r := releaseView{
			Name: e.Name, Link: linkTo(steering.Experiment, e.Namespace, e.Name), Commit: aboutOf(e).Commit,
			State: releaseState(auto, e, from), Reason: e.Status.Reason, Began: e.CreationTimestamp.Time,
			Sentence: sentenceOf(e, from),
		}
		_, r.Version = e.Versions()
		r.Images = images[r.Version]
		releases = append(releases, r)
	}
	for _, tried := range slices.Backward(auto.Status.Tried) {
		if !slices.ContainsFunc(releases, func(r releaseView) bool { return r.Version == tried.Version }) {
			b := badgeOf(tried.Outcome)
			releases = append(releases, releaseView{
				Version: tried.Version, Images: images[tried.Version], State: statusview.State{Name: b.Text, Tone: b.Tone},
			})
		}
	}
	return releases
}

// releaseState knows of a `gavel rollback` after a workload's promotion, which its Experiment does not.
func releaseState(auto *v1alpha1.AutoPromotion, e *v1alpha1.Experiment, from viewpoint) statusview.State {
	undone := func(t v1alpha1.TriedVersion) bool {
		return t.Version == e.Spec.Canary.Version && t.Outcome == string(v1alpha1.RolledBack) &&
			(t.Experiment == "" || t.Experiment == e.Name)
	}
	if e.Status.Phase == v1alpha1.Promoted && slices.ContainsFunc(auto.Status.Tried, undone) {
		return statusview.State{Name: "Promoted, then undone", Group: statusview.Rejected, Tone: statusview.Bad}
	}
	return statusview.StateOf(e, from.now)
}
