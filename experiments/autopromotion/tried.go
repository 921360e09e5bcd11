package autopromotion

import (
	"slices"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// maxTried bounds the status. A version that drops out is older than all that remain, and so no candidate.
const maxTried = 64

// entryOf returns an empty one for a version that has not been tried.
func entryOf(tried []v1alpha1.TriedVersion, version string) *v1alpha1.TriedVersion {
	for i := range tried {
		if tried[i].Version == version {
			return &tried[i]
		}
	}
	return &v1alpha1.TriedVersion{}
}

func outcomeOf(tried []v1alpha1.TriedVersion, version string) string {
	return entryOf(tried, version).Outcome
}

// mayTry is false for a promoted version too: if that no longer serves, somebody has taken it out.
func mayTry(outcome string) bool { return outcome == "" || outcome == v1alpha1.OutcomeRetry }

// beaten is false for a version that was never judged, or that may be tried again. Such a one keeps its pods.
func beaten(outcome string) bool {
	return outcome == string(v1alpha1.RolledBack) || outcome == v1alpha1.OutcomeGateFailed || outcome == v1alpha1.OutcomeSuperseded
}

func remember(status *v1alpha1.AutoPromotionStatus, entry v1alpha1.TriedVersion) {
	tried := slices.DeleteFunc(status.Tried, func(t v1alpha1.TriedVersion) bool { return t.Version == entry.Version })
	status.Tried = append(tried[max(0, len(tried)-maxTried+1):], entry)
}

// forgetFailures gives versions whose Experiment could not start another chance, since nothing was judged.
func forgetFailures(status *v1alpha1.AutoPromotionStatus) {
	status.Tried = slices.DeleteFunc(status.Tried, func(t v1alpha1.TriedVersion) bool { return t.Outcome == string(v1alpha1.Failed) })
}
