package steering

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// Outcome is how one version of an AutoPromotion has fared. The zero value is none yet.
type Outcome string

// The outcomes.
const (
	Serving  Outcome = "Serving"
	Rejected Outcome = "Rejected"
	Failed   Outcome = "Failed" // its Experiment could not start, or it never became ready
	// Superseded says that another version has taken its place.
	Superseded Outcome = "Superseded"
	// Stalled says that the AutoPromotion cannot go on without a person.
	Stalled Outcome = "Stalled"
)

// Standing is where one version stands.
type Standing struct {
	Version string  `json:"version,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	// Judged says that an Experiment has promoted it.
	Judged  bool   `json:"judged"`
	Message string `json:"message,omitempty"`
	// Experiment is the one that runs it, or ran it last.
	Experiment string `json:"experiment,omitempty"`
}

// standingOf reads from an AutoPromotion's status where a version stands, and never takes another's outcome for it.
func standingOf(auto *v1alpha1.AutoPromotion, version string) Standing {
	s := Standing{Version: version, Message: auto.Status.Message}
	if w := auto.Status.Workload; w != nil && w.Version == version {
		s.Outcome, s.Judged, s.Experiment = templateOutcomes[w.State], w.Judged, w.Experiment
	} else if auto.Spec.Workload == nil && version != "" {
		s.ofCandidate(auto.Status)
	}
	if run := auto.Status.Active; run != nil && run.Canary == version {
		s.Experiment = run.Experiment
	}
	if len(AutoCaveats(auto)) > 0 {
		s.Outcome = ""
	}
	return s
}

var templateOutcomes = map[v1alpha1.TemplateState]Outcome{
	v1alpha1.TemplateServing: Serving, v1alpha1.TemplateFailed: Failed,
	v1alpha1.TemplateRejected: Rejected, v1alpha1.TemplateReverting: Rejected,
}

var triedOutcomes = map[string]Outcome{
	string(v1alpha1.RolledBack): Rejected, v1alpha1.OutcomeGateFailed: Rejected, v1alpha1.OutcomeDeleted: Rejected,
	string(v1alpha1.Failed): Failed, string(v1alpha1.Promoted): Superseded, v1alpha1.OutcomeSuperseded: Superseded,
}

func (s *Standing) ofCandidate(status v1alpha1.AutoPromotionStatus) {
	var tried v1alpha1.TriedVersion
	if i := slices.IndexFunc(status.Tried,
		func(t v1alpha1.TriedVersion) bool { return t.Version == s.Version }); i >= 0 {
		tried = status.Tried[i]
	}
	s.Experiment, s.Judged = tried.Experiment, tried.Outcome == string(v1alpha1.Promoted)
	switch outcome := triedOutcomes[tried.Outcome]; {
	case status.Active != nil && status.Active.Canary == s.Version:
	case status.Reverting != nil && status.Reverting.From == s.Version:
		s.Outcome = Rejected
	case status.Reverting != nil && status.Reverting.To == s.Version:
	case status.Serving == s.Version && outcome != Rejected:
		s.Outcome = Serving
	case s.Judged && !routeWasRead(status): // status.serving is still from before the promotion
	case outcome == Superseded:
		s.Outcome, s.Message = outcome, fmt.Sprintf("%s serves in place of %s.", status.Serving, s.Version)
	case outcome != "":
		s.Outcome, s.Message = outcome, fmt.Sprintf("The run of %s ended as %s.", s.Version, tried.Outcome)
	}
}

func routeWasRead(status v1alpha1.AutoPromotionStatus) bool {
	unread := []string{v1alpha1.ReasonWaiting, v1alpha1.ReasonVersionsUnclear, v1alpha1.ReasonPinFailed, v1alpha1.ReasonInvalidSpec}
	return !slices.Contains(unread, status.Reason)
}

// Reverting reports whether the AutoPromotion is still at work on the rollback of a version.
func Reverting(auto *v1alpha1.AutoPromotion, version string) bool {
	if r := auto.Status.Reverting; r != nil {
		return r.From == version
	}
	w := auto.Status.Workload
	return w != nil && w.Version == version && w.State == v1alpha1.TemplateReverting
}

// Retriable returns the latest version that has lost and may be tried again if someone asks,
// or the given one if it may.
func Retriable(auto *v1alpha1.AutoPromotion, only string) (version string, found bool) {
	lost := func(o Outcome) bool { return o == Rejected || o == Failed }
	if w := auto.Status.Workload; w != nil {
		return w.Version, w.State == v1alpha1.TemplateRejected || w.State == v1alpha1.TemplateFailed
	}
	for _, t := range slices.Backward(auto.Status.Tried) {
		if (only == "" || only == t.Version) && lost(triedOutcomes[t.Outcome]) {
			return t.Version, true
		} else if only == "" {
			break // an older one has been overtaken, and must be asked for by name
		}
	}
	return "", false
}

// Names reports whether a user's word names a version: as it is, or by one of its images with or without the
// registry, or by a digest. A tag alone is the first image's, since a sidecar may happen to have the same.
func Names(word, version string, images []string) bool {
	for i, image := range images {
		tagged, digest, _ := strings.Cut(image, "@")
		_, tag, _ := strings.Cut(tagged[strings.LastIndex(tagged, "/")+1:], ":")
		ends := func(whole string) bool { return strings.HasSuffix("/"+whole, "/"+word) }
		if word != "" && (ends(image) || tag != "" && ends(tagged) || word == digest || i == 0 && word == tag) {
			return true
		}
	}
	return word == version
}
