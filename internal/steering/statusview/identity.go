package statusview

import (
	"slices"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// Label is one thing that is known of a rollout. An Address is a checked http or https one.
type Label struct{ Name, Value, Address string }

// Identity lists what the canary is built from and whose it is.
func Identity(about *v1alpha1.About) []Label {
	if about == nil {
		return nil
	}
	return slices.DeleteFunc([]Label{
		{"App version", about.AppVersion, ""}, {"Commit", about.Commit, ""}, {"Owner", about.Owner, ""}, {"Chat", about.Chat, ""},
		{"Source", about.Repository, about.Repository}, {"Runbook", about.Runbook, about.Runbook},
	}, func(l Label) bool { return l.Value == "" })
}
