package seldon_test

import (
	"fmt"
	"testing"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
	"github.com/gavel-judge/gavel/routing/seldon"
)

var router = seldon.New(fixture.Target(), seldon.Options{})

func deployment(predictors string) string {
	return "{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: reviews}, spec: {predictors: [" + predictors + "]}}"
}

func TestAShadowKeepsTheTotalAt100AndEndsWithTheStep(t *testing.T) {
	store := fixture.Store(t, deployment("{name: v0, traffic: 20}, {name: v1, traffic: 80}, {name: v2}"))
	for _, step := range []struct {
		traffic routing.Traffic
		want    string
	}{
		{routing.Traffic{Mirror: 25}, "{name: v1, traffic: 80}, {name: v2, shadow: true, traffic: 25}"},
		{routing.Traffic{Weight: 25}, "{name: v1, traffic: 60}, {name: v2, traffic: 20}"},
		{routing.Traffic{Mirror: 100}, "{name: v1, traffic: 80}, {name: v2, shadow: true, traffic: 100}"},
		{routing.Traffic{}, "{name: v1, traffic: 80}, {name: v2, traffic: 0}"},
	} {
		fixture.Shift(t, router, store, step.traffic)
		fixture.Expect(t, store, deployment("{name: v0, traffic: 20}, "+step.want))
	}
}

func TestRollbackGivesALoneBaselineItsTraffic(t *testing.T) {
	store := fixture.Store(t, deployment("{name: v1}, {name: v2, shadow: true}"))
	fixture.Shift(t, router, store, routing.Traffic{})
	fixture.Expect(t, store, deployment("{name: v1, traffic: 100}, {name: v2, traffic: 0}"))
}

func TestRefusals(t *testing.T) {
	for predictors, code := range map[string]string{
		"{name: v1}":                           "CanaryNotFound",
		"{name: v2}":                           "BaselineNotFound",
		"{name: v1, shadow: true}, {name: v2}": "BaselineNotFound",
		"{name: v1}, {name: v2}":               "InvalidWeights",
		"{name: v1, traffic: 100}, {name: v2}, {name: v3, shadow: true}": "StepUnsupported",
	} {
		fixture.ExpectRefusal(t, router, fixture.Store(t, deployment(predictors)), routing.Traffic{Mirror: 10}, code)
	}
}

func TestCapacityFollowsTheOperatorsLabels(t *testing.T) {
	store := fixture.Store(t, deployment("{name: v1, traffic: 100, labels: {version: first}}, {name: v2}"),
		fixture.Pod("a", "seldon-deployment-id: reviews, version: first", true), fixture.Pod("b", "seldon-deployment-id: other, version: v2", true))
	got, err := router.(routing.Sizer).Capacity(t.Context(), store)
	if err != nil || !got.Known || got.Baseline != 1 || got.Canary != 0 {
		t.Errorf("got %+v, %v; want one baseline pod", got, err)
	}
	fixture.ExpectFindings(t, router, store, "Wait CanaryNotReady")
}

func TestACanaryThatIsGivenEverythingReadsAs100(t *testing.T) {
	for predictors, restorable := range map[string]bool{
		"{name: v1}, {name: v2, traffic: 100}":               true,
		"{name: v2, traffic: 100}":                           false,
		"{name: v2}":                                         false,
		"{name: v1, shadow: true}, {name: v2, traffic: 100}": false,
	} {
		for _, weight := range []float64{10, 0} {
			store := fixture.Store(t, deployment(predictors))
			if state, err := router.Read(t.Context(), store); err != nil || state.Weight != 100 {
				t.Errorf("%s: Read = %+v, %v; want 100", predictors, state, err)
			}
			if !restorable {
				fixture.ExpectRefusal(t, router, store, routing.Traffic{Weight: weight}, "BaselineNotFound")
				continue
			}
			fixture.Shift(t, router, store, routing.Traffic{Weight: weight})
			fixture.Expect(t, store, deployment(
				fmt.Sprintf("{name: v1, traffic: %g}, {name: v2, traffic: %g}", 100-weight, weight)))
		}
	}
}

func TestAHostInAnotherNamespaceIsNeverWritten(t *testing.T) {
	target, store := fixture.Target(), fixture.Store(t, deployment("{name: v1, traffic: 100}, {name: v2}"))
	target.Canary.Destination.Host = "reviews.billing.svc.cluster.local"
	fixture.Shift(t, seldon.New(target, seldon.Options{}), store, routing.Traffic{Weight: 10})
	fixture.Expect(t, store, deployment("{name: v1, traffic: 90}, {name: v2, traffic: 10}"))
}
