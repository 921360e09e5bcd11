package autopromotion

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// backUp removes objects from the cluster. Creating them again drops their status, as a restore does.
func (f *fixture) backUp(objects ...client.Object) {
	f.t.Helper()
	for _, object := range objects {
		f.must(server.Client.Delete(f.t.Context(), object))
		object.SetResourceVersion("")
		object.SetUID("")
	}
}

func (f *fixture) create(object client.Object) {
	f.t.Helper()
	f.must(server.Client.Create(f.t.Context(), object))
}

func TestARestoredAutoPromotionDoesNotTryARejectedVersionAgain(t *testing.T) {
	f := newFixture(t, "historyLimit: 0, scaleDown: {after: 1h},")
	f.deploy("v2", 1)
	f.settle()
	f.finish("model-1", v1alpha1.RolledBack)
	f.want("NoCandidate", "")
	auto := f.auto()
	f.backUp(auto)
	f.create(auto)
	f.want("NoCandidate", "")
	f.wait(time.Hour)
	f.settle()
	f.wantRoutes("v1", "v1", "v1")
	f.deploy("v3", 1)
	f.want("Running", "2:v1>v3")
}

func TestARestoredRunKeepsItsPauseAndItsSuspension(t *testing.T) {
	for name, keepsOwner := range map[string]bool{"with a stale owner": true, "with no owner": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			f.deploy("v2", 1)
			f.settle()
			f.shift("v1", "v2", 30)
			f.configure("suspend: true,")
			f.deploy("v3", 1)
			f.settle()
			auto, e := f.auto(), f.experiment("model-1")
			if f.backUp(auto, e); !keepsOwner {
				e.OwnerReferences = nil
			}
			f.create(auto)
			f.want("Waiting", "")
			f.create(e)
			f.setStatus(e.Name, v1alpha1.ExperimentStatus{Phase: v1alpha1.Paused})
			f.wait(time.Hour)
			f.want("Running", "1:v1>v2")
			if state, err := f.readRoute("v1", "v2"); err != nil || state.Weight != 30 {
				t.Errorf("the paused run has %g%%, %v", state.Weight, err)
			}
			if !metav1.IsControlledBy(f.experiment(e.Name), f.auto()) {
				t.Errorf("the owners are %v", f.experiment(e.Name).OwnerReferences)
			}
			f.finish(e.Name, v1alpha1.RolledBack)
			f.want("Suspended", "1:v1>v2")
		})
	}
}

func TestACanaryWhoseExperimentIsNotRestoredLosesItsTraffic(t *testing.T) {
	f := newFixture(t, "")
	f.deploy("v2", 1)
	f.settle()
	f.shift("v1", "v2", 100)
	auto := f.auto()
	f.backUp(auto, f.experiment("model-1"))
	f.create(auto)
	f.want("Waiting", "")
	f.wait(restoreGrace)
	f.want("NoCandidate", "")
	f.wantRoutes("v1", "v1", "v1 v2")
}

func TestARestoredExperimentTellsOfARejectionThatNoRecordHolds(t *testing.T) {
	f := newFixture(t, "")
	f.deploy("v2", 1)
	f.settle()
	f.finish("model-1", v1alpha1.RolledBack)
	f.settle()
	auto, e := f.auto(), f.experiment("model-1")
	f.backUp(auto, e)
	auto.Annotations = nil
	f.create(e)
	f.create(auto)
	f.want("Waiting", "1:v1>v2")
	f.setStatus(e.Name, v1alpha1.ExperimentStatus{Phase: v1alpha1.RolledBack})
	f.want("NoCandidate", "1:v1>v2")
}

func TestARecordThatIsDamagedHoldsAndAnothersIsIgnored(t *testing.T) {
	f := newFixture(t, "")
	f.deploy("v2", 1)
	f.annotate(v1alpha1.RecordAnnotation, `{"name": "model", "tri`)
	f.want("RecordUnreadable", "")
	f.annotate(v1alpha1.RecordAnnotation,
		`{"name": "other", "service": "model", "runs": 4, "tried": [{"version": "v2", "outcome": "RolledBack"}]}`)
	f.want("Running", "1:v1>v2")
}
