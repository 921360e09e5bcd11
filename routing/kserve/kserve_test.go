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
	for _, weight := range []float64{0, 10} {
		fixture.Shift(t, router, store, routing.Traffic{Weight: weight})
		if state, err := router.Read(t.Context(), store); err != nil || (state.Pending != "") != (weight > 0) {
			t.Errorf("at %g%%, Pending is %q, %v", weight, state.Pending, err)
		}
	}
}

// with adds a component whose first revision is t1.
func with(component, spec, status string) string {
	text := strings.Replace(sound, "Percent: 0}", "Percent: 0}, "+component+": {"+spec+"}", 1)
	return text + "    " + component + ": {" + status + "}\n"
}

const (
	unchanged = "latestReadyRevision: t1, latestRolledoutRevision: t1"
	waiting   = "latestReadyRevision: t2, latestRolledoutRevision: t1"
	wentLive  = "latestReadyRevision: t2, latestRolledoutRevision: t2, previousRolledoutRevision: t1"
)

func TestNoOtherComponentGoesLiveUnjudged(t *testing.T) {
	const held = "canaryTrafficPercent: 0"
	for _, component := range []string{"transformer", "explainer"} {
		live := fixture.Store(t, with(component, "", wentLive))
		fixture.ExpectFindings(t, router, live, "Error FollowsLatest")
		if _, err := router.Changes(t.Context(), live, routing.Traffic{Weight: 10}); err == nil ||
			!strings.Contains(err.Error(), component) {
			t.Errorf("got %v, want a refusal that names the %s", err, component)
		}
		if written := fixture.Shift(t, router, live, routing.Traffic{}); len(written) > 0 {
			t.Errorf("a rollback of the predictor sent the %s back to an earlier revision", component)
		}
		fixture.ExpectFindings(t, router, fixture.Store(t, with(component, "", waiting)), "Error FollowsLatest")
		fixture.ExpectFindings(t, router, fixture.Store(t, with(component, held, waiting)), "Warning RouteNotShifted")

		store := fixture.Store(t, with(component, "", unchanged))
		fixture.ExpectFindings(t, router, store)
		fixture.Shift(t, router, store, routing.Traffic{})
		fixture.Expect(t, store, with(component, held, unchanged))
	}
}

func TestARevisionThatWouldGoLiveOnceReadyIsNamed(t *testing.T) {
	starting := strings.NewReplacer("canaryTrafficPercent: 0", "", "ReadyRevision: v2",
		"ReadyRevision: v1").Replace(sound)
	fixture.ExpectFindings(t, router, fixture.Store(t, starting), "Wait FollowsLatest", "Wait CanaryNotReady")
}

func TestNoWeightIsPromisedWhenKServeHasForgottenTheBaseline(t *testing.T) {
	store := fixture.Store(t, strings.Replace(sound, "RolledoutRevision: v1", "RolledoutRevision: v2", 1))
	if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 100 {
		t.Errorf("Read = %+v, %v; want 100", state, err)
	}
	for _, weight := range []float64{10, 0} {
		fixture.ExpectRefusal(t, router, store, routing.Traffic{Weight: weight}, "BaselineNotFound")
	}
}

func TestPinningDoesNotAdoptATransformerThatCameWithTheCanary(t *testing.T) {
	store := fixture.Store(t, with("transformer", "", wentLive))
	pinner := kserve.New(routing.Target{Namespace: fixture.Namespace, Service: "reviews"}, kserve.Options{})
	fixture.Repeat(t, store, func() ([]routing.Change, error) {
		return pinner.(routing.Pinner).Pin(t.Context(), store)
	})
	fixture.ExpectFindings(t, router, store, "Error FollowsLatest")
}

func TestAHostInAnotherNamespaceIsNeverWritten(t *testing.T) {
	target, store := fixture.Target(), fixture.Store(t, sound)
	target.Canary.Destination.Host = "reviews.billing.svc.cluster.local"
	fixture.Shift(t, kserve.New(target, kserve.Options{}), store, routing.Traffic{Weight: 10})
	fixture.Expect(t, store, strings.Replace(sound, "Percent: 0", "Percent: 10", 1))
}
