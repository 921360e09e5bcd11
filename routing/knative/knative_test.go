package knative_test

import (
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/knative"
)

var router = knative.New(fixture.Target(), knative.Options{})

func service(traffic string) string {
	return "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: reviews, generation: 2}\nspec: {traffic: [" + traffic + "]}\n" +
		"status: {latestReadyRevisionName: v2, observedGeneration: 2, conditions: [{type: RoutesReady, status: 'True'}]}"
}

func entry(revision, percent string) string {
	return "{revisionName: " + revision + ", latestRevision: false, percent: " + percent + "}, "
}

func revision(name, ready string) string {
	return "{apiVersion: serving.knative.dev/v1, kind: Revision, metadata: {name: " + name + "}, status: {conditions: [{type: Ready, status: '" + ready + "'}]}}"
}

func TestVersions(t *testing.T) {
	for traffic, want := range map[string]string{
		"":                                    "v2",
		entry("v1", "100"):                    "v1",
		entry("v2", "50") + entry("v1", "50"): "v1",
		entry("v0", "10") + "{percent: 90}":   "v2",
	} {
		serving, latest, err := router.(routing.Resolver).Versions(t.Context(), fixture.Store(t, service(traffic)))
		if err != nil || serving != want || latest != "v2" {
			t.Errorf("[%s] gives %s, %s, %v; want %s, v2", traffic, serving, latest, err, want)
		}
	}
}

func TestVersionsWaitForARevisionThatIsStarting(t *testing.T) {
	for ready, waits := range map[string]bool{"Unknown": true, "'False'": false} {
		newer := "latestCreatedRevisionName: v3, conditions: [{type: ConfigurationsReady, status: " + ready + "}, "
		store := fixture.Store(t, strings.Replace(service(entry("v1", "100")), "conditions: [", newer, 1))
		if _, latest, err := router.(routing.Resolver).Versions(t.Context(), store); fault.Has(err, fault.CanaryNotReady) != waits || !waits && latest != "v2" {
			t.Errorf("with v3's readiness %s, the latest is %q, %v", ready, latest, err)
		}
	}
}

func TestAThirdRevisionKeepsItsPercentage(t *testing.T) {
	store := fixture.Store(t, service(entry("v0", "5")+entry("v1", "95")))
	fixture.Shift(t, router, store, routing.Traffic{Weight: 10})
	fixture.Expect(t, store, service(entry("v0", "5")+entry("v1", "85")+entry("v2", "10")))
	fixture.Shift(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, service(entry("v0", "5")+entry("v1", "95")+entry("v2", "0")))
	fixture.Repeat(t, store, func() ([]routing.Change, error) { return router.(routing.Retirer).Retire(t.Context(), store, "v2") })
	fixture.Expect(t, store, service(entry("v0", "5")+entry("v1", "95")))
}

func TestRollbackDropsARevisionThatWouldBlockTheRoute(t *testing.T) {
	for _, canary := range []string{revision("other", "True"), revision("v2", "False")} {
		store := fixture.Store(t, service(entry("v1", "70")+entry("v2", "30")), revision("v1", "True"), canary)
		fixture.Shift(t, router, store, routing.Traffic{})
		fixture.Expect(t, store, service(entry("v1", "100")))
	}
}

func TestPending(t *testing.T) {
	sound := service(entry("v1", "100"))
	for text, pending := range map[string]bool{
		sound: false,
		strings.Replace(sound, "observedGeneration: 2", "observedGeneration: 1", 1): true,
		strings.Replace(sound, "'True'", "Unknown", 1):                              true,
	} {
		if state, err := router.Read(t.Context(), fixture.Store(t, text)); err != nil || (state.Pending != "") != pending {
			t.Errorf("Pending is %q, %v for\n%s", state.Pending, err, text)
		}
	}
}

func TestCheck(t *testing.T) {
	sound, baseline := service(entry("v1", "100")), revision("v1", "True")
	owned := strings.Replace(sound, "generation: 2}", "ownerReferences: [{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, name: a, controller: true}]}", 1)
	fixture.ExpectFindings(t, router, fixture.Store(t, sound, baseline, revision("v2", "True")))
	for _, test := range [][]string{
		{"Warning FollowsLatest", service("")},
		{"Error FollowsLatest", strings.Replace(service(""), "RevisionName: v2", "RevisionName: v1", 1)},
		{"Error RouteOwned", owned},
		{"Error InvalidWeights", service(entry("v1", "90"))},
		{"Error BaselineNotFound", service(entry("v0", "100"))},
		{"Error BaselineNotFound", sound, revision("v2", "True")},
		{"Wait CanaryNotReady", sound, baseline},
		{"Wait CanaryNotReady", sound, baseline, revision("v2", "Unknown")},
	} {
		fixture.ExpectFindings(t, router, fixture.Store(t, test[1:]...), test[0])
	}
}

func TestTheBaselineIsPutBackIfItStillExists(t *testing.T) {
	for _, rewritten := range []string{service(entry("v2", "100")), service("")} {
		for weight, want := range map[float64]string{0: entry("v2", "0") + entry("v1", "100"),
			10: entry("v2", "10") + entry("v1", "90")} {
			store := fixture.Store(t, rewritten, revision("v1", "True"), revision("v2", "True"))
			if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 100 {
				t.Errorf("Read = %+v, %v; want 100", state, err)
			}
			fixture.Shift(t, router, store, routing.Traffic{Weight: weight})
			fixture.Expect(t, store, service(want))
			fixture.ExpectRefusal(t, router, fixture.Store(t, rewritten, revision("v2", "True")),
				routing.Traffic{Weight: weight}, "BaselineNotFound")
		}
	}
}

func TestOnlyARevisionIsAddedWhateverHostTheCanaryNames(t *testing.T) {
	target, store := fixture.Target(), fixture.Store(t, service(entry("v1", "100")))
	target.Canary.Destination.Host = "reviews.billing.svc.cluster.local"
	fixture.Shift(t, knative.New(target, knative.Options{}), store, routing.Traffic{Weight: 10})
	fixture.Expect(t, store, service(entry("v1", "90")+entry("v2", "10")))
}
