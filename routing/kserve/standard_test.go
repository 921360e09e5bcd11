package kserve_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/kserve"
)

const withCanary = `{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService,
  metadata: {name: reviews, uid: live, annotations: {serving.kserve.io/deploymentMode: Standard}},
  spec: {predictor: {name: v1}, canary: [{trafficPercent: 0, predictor: {name: v2, minReplicas: 2}}]},
  status: {canaryStatuses: [{name: v2, ready: true}]}}`

var standard = kserve.New(fixture.Target(), kserve.Options{Mode: "Standard"})

// kserveRoute is what KServe writes: the stable predictor, and then any canary.
func kserveRoute(more string) string {
	return fmt.Sprintf("{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: reviews}, "+
		"spec: {rules: [{backendRefs: [{name: reviews-v1-predictor%s}]}]}}", more)
}

var weighted = kserveRoute(", weight: 100}, {name: reviews-v2-predictor, weight: 0")

func TestOnlyKServesRouteShowsThatAStandardCanaryWorks(t *testing.T) {
	fixture.ExpectFindings(t, standard, fixture.Store(t, withCanary, kserveRoute("")), "Error SplitIgnored")
	fixture.ExpectFindings(t, standard, fixture.Store(t, withCanary), "Error SplitIgnored")
	starting := strings.Replace(withCanary, "ready: true", "ready: false", 1)
	fixture.ExpectFindings(t, standard, fixture.Store(t, starting, kserveRoute("")), "Wait CanaryNotReady")
	fixture.ExpectFindings(t, standard, fixture.Store(t, strings.Replace(withCanary, "uid: live, ", "", 1)), "Warning NotChecked")

	store := fixture.Store(t, withCanary, weighted, fixture.Pod("a", "app: isvc.reviews-v2-predictor, version: v2", true))
	fixture.ExpectFindings(t, standard, store)
	for _, weight := range []float64{0, 10} {
		fixture.Shift(t, standard, store, routing.Traffic{Weight: weight})
		state, err := standard.Read(t.Context(), store)
		if err != nil || (state.Pending != "") != (weight > 0) || state.Canary.Service != "reviews-v2-predictor" {
			t.Errorf("at %g%%, Read = %+v, %v", weight, state, err)
		}
	}
	if pods, err := standard.(routing.Sizer).Capacity(t.Context(), store); err != nil || pods.Canary != 1 {
		t.Errorf("Capacity = %+v, %v", pods, err)
	}
}

func TestAStandardCanaryThatCannotRiseIsStillRolledBack(t *testing.T) {
	for code, edit := range map[string][2]string{
		"SplitIgnored":         {"spec: {", "spec: {transformer: {}, "},
		"InvalidRoute":         {", minReplicas: 2", ""},
		"BaselineNotFound":     {"name: v1", "name: v0"},
		"AmbiguousDestination": {"canary: [", "canary: [{trafficPercent: 5, predictor: {name: v3}}, "},
	} {
		service := strings.NewReplacer(edit[0], edit[1]).Replace(withCanary)
		store := fixture.Store(t, strings.Replace(service, "trafficPercent: 0", "trafficPercent: 10", 1))
		fixture.ExpectRefusal(t, standard, store, routing.Traffic{Weight: 30}, code)
		fixture.Withdraw(t, standard, store, routing.Traffic{})
		fixture.Expect(t, store, service)
	}
}

func TestTheVersionsOfStandardModeAreThePredictors(t *testing.T) {
	for want, service := range map[string]string{
		"v1 v2":     withCanary,
		"stable v2": strings.Replace(withCanary, "{name: v1}", "{}", 1),
		"v2 v2":     strings.Replace(withCanary, "trafficPercent: 0", "trafficPercent: 100", 1),
	} {
		serving, latest, err := standard.(routing.Resolver).Versions(t.Context(), fixture.Store(t, service))
		if got := serving + " " + latest; err != nil || got != want {
			t.Errorf("the versions are %s, %v; want %s", got, err, want)
		}
	}
	moved := fixture.Store(t, strings.NewReplacer("{name: v1}", "{name: v2}", "canary: [", "former: [").Replace(withCanary))
	fixture.Shift(t, standard, moved, routing.Traffic{Weight: 100})
	fixture.ExpectRefusal(t, standard, moved, routing.Traffic{}, "BaselineNotFound")
}
