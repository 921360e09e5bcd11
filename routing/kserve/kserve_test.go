package kserve_test

import (
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/kserve"
)

var router = kserve.New(fixture.Target(), kserve.Options{})

const sound = `
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: reviews, annotations: {serving.kserve.io/deploymentMode: Knative}}
spec: {predictor: {canaryTrafficPercent: 0}}
status:
  components:
    predictor:
      latestCreatedRevision: v2
      latestReadyRevision: v2
      latestRolledoutRevision: v1
      traffic: [{revisionName: v1, percent: 100}]
`

func TestCheck(t *testing.T) {
	fixture.ExpectFindings(t, router, fixture.Store(t, sound))
	for _, test := range []struct{ old, new, want string }{
		{"Mode: Knative", "Mode: Standard", "Error SplitIgnored"},
		{"Mode: Knative", "Mode: RawDeployment", "Error SplitIgnored"},
		{"status:", "status:\n  deploymentMode: Standard", "Error SplitIgnored"},
		{"canaryTrafficPercent: 0", "", "Warning FollowsLatest"},
		{"Percent: 0", "Percent: 120", "Error InvalidWeights"},
		{"CreatedRevision: v2", "CreatedRevision: v3", "Error CanaryReplaced"},
		{"ReadyRevision: v2", "ReadyRevision: v1", "Wait CanaryNotReady"},
		{"RolledoutRevision: v1", "RolledoutRevision: v0", "Error BaselineNotFound"},
		{"RolledoutRevision: v1", "RolledoutRevision: v2", "Error BaselineNotFound"},
	} {
		fixture.ExpectFindings(t, router, fixture.Store(t, strings.Replace(sound, test.old, test.new, 1)), test.want)
	}
}

func TestRollbackSetsAnUnsetPercentageToZero(t *testing.T) {
	store := fixture.Store(t, strings.Replace(sound, "canaryTrafficPercent: 0", "", 1))
	fixture.Shift(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, sound)
}

func TestStandardModeIsNeverWritten(t *testing.T) {
	store := fixture.Store(t, strings.NewReplacer("Mode: Knative", "Mode: Standard", "canaryTrafficPercent: 0", "").Replace(sound))
	fixture.ExpectRefusal(t, router, store, routing.Traffic{Weight: 10}, "SplitIgnored")
	if written := fixture.Shift(t, router, store, routing.Traffic{}); len(written) > 0 {
		t.Errorf("a rollback wrote %v", written)
	}
}

func TestAShiftIsPendingUntilTheStatusShowsIt(t *testing.T) {
	store := fixture.Store(t, sound)
	for _, weight := range []int{0, 10} {
		fixture.Shift(t, router, store, routing.Traffic{Weight: weight})
		if state, err := router.Read(t.Context(), store); err != nil || (state.Pending != "") != (weight > 0) {
			t.Errorf("at %d%%, Pending is %q, %v", weight, state.Pending, err)
		}
	}
}
