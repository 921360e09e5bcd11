package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// says runs the built program, and requires an exit status and some words in what it prints.
func (w *world) says(status int, words string, args ...string) {
	w.t.Helper()
	command := w.command(gavelPath, append([]string{"-n", w.namespace}, args...)...)
	output, err := command.CombinedOutput()
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		noError(w.t, err)
	}
	if got := command.ProcessState.ExitCode(); got != status || !strings.Contains(string(output), words) {
		w.t.Fatalf("gavel %s exits %d; want %d and %q in:\n%s", strings.Join(args, " "), got, status, words, output)
	}
}

// stored reads the usual Experiment from the API server, which a watch may trail.
func (w *world) stored() *v1alpha1.Experiment {
	w.t.Helper()
	e := &v1alpha1.Experiment{}
	noError(w.t, w.client.Get(w.t.Context(), client.ObjectKey{Namespace: w.namespace, Name: app}, e))
	return e
}

// reaches waits until the usual Experiment is, now, in a phase at a weight.
func (w *world) reaches(phase v1alpha1.Phase, weight float64) {
	w.t.Helper()
	eventually(w.t, func() error {
		if s := w.stored().Status; s.Phase != phase || s.Weight != weight {
			return fmt.Errorf("the rollout is %s at %g%%, want %s at %g%%: %s", s.Phase, s.Weight, phase, weight, s.Message)
		}
		return nil
	})
}

func (w *world) mergeIntoExperiment(patch string) {
	w.t.Helper()
	noError(w.t, w.client.Patch(w.t.Context(), w.stored(), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// routeGives requires the canary's weight to be in the VirtualService at this moment.
func (w *world) routeGives(want int64) {
	w.t.Helper()
	if got := canaryWeights(w.t, w.get(virtualServiceKind, app)); got[0] != want {
		w.t.Fatalf("the route gives the canary %d%%, want %d%%", got[0], want)
	}
}

// lingering stays at 50% until someone steers it.
func lingering() *v1alpha1.Experiment {
	e := halved(experiment(errorRate))
	e.Spec.Steps[0].MinDuration, e.Spec.Steps[0].MaxDuration = "1h", "2h"
	return e
}

// refusesAfterTheEnd tries the commands that need a rollout in progress.
func (w *world) refusesAfterTheEnd(phase v1alpha1.Phase) {
	w.t.Helper()
	for _, verb := range []string{"approve", "pause", "resume", "promote"} {
		w.says(2, fmt.Sprintf("cannot %s model: the rollout has ended: it is %s", verb, phase), verb, app)
	}
}

func TestApprovalsLeadToPromotion(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	e := lingering()
	e.Spec.Steps[0].Approval, e.Spec.Steps[1].Approval = "Required", "Required"
	w.start(e)

	w.reaches(v1alpha1.Paused, 0)
	w.says(2, "use `gavel approve`", "resume", app)
	w.says(2, "has not started yet", "promote", app)
	w.says(2, "only one that is RolledBack or Failed", "retry", app)
	w.says(2, `its canary is "v2", not "v3"`, "approve", app, "--canary", "v3")
	w.says(3, "no outcome after 1s", "wait", app, "--timeout", "1s")
	w.says(0, "the step to 50% was approved by admin (looks fine)", "approve", app, "--canary", "v2", "-m", "looks fine")

	w.reaches(v1alpha1.Progressing, 50)
	w.says(2, "no step waits for an approval", "approve", app)
	w.says(2, "is not paused", "resume", app)
	w.says(2, "only one that is RolledBack or Failed", "retry", app)
	w.says(0, "▸ 50%", "status", "gexp/"+app)
	w.says(0, "Paused at 50%: paused by admin", "pause", app)
	w.says(2, "paused already", "pause", app)
	w.says(2, "no step waits for an approval", "approve", app)
	w.says(0, "Resumed at 50%: resumed by admin", "resume", app)

	w.mergeIntoExperiment(`{"spec":{"steps":[{"weight":50,"approval":"Required"},{"weight":100,"approval":"Required"}]}}`)
	w.reaches(v1alpha1.Paused, 50)
	w.says(0, "the step to 100% was approved", "approve", app)
	w.says(0, "Promoted", "status", app, "--watch")
	w.routeGives(100)

	w.refusesAfterTheEnd(v1alpha1.Promoted)
	w.says(2, "only one that is RolledBack or Failed", "retry", app)
	w.says(2, "keeps its traffic", "abort", app)
	w.says(0, `"settled": true`, "wait", app, "-o", "json")
	w.routeGives(100)
	steered := slices.DeleteFunc(w.stored().Status.Timeline, func(e v1alpha1.Event) bool { return !strings.Contains(e.Message, " by admin") })
	if got := eventNames(v1alpha1.ExperimentStatus{Timeline: steered}); !slices.Equal(got, []string{"Approved", "Paused", "Resumed", "Approved"}) {
		t.Errorf("the timeline records the commands as %v", got)
	}

	w.says(0, "v1 was put back by admin (too slow)", "rollback", app, "-m", "too slow")
	w.routeGives(0)
	w.says(1, "Rolled back after the promotion", "wait", app)
	w.says(2, "only one that is Promoted", "rollback", app)
}

func TestAbortRetryAndPromote(t *testing.T) {
	for _, phase := range []v1alpha1.Phase{v1alpha1.Progressing, v1alpha1.Paused} {
		t.Run(string(phase), func(t *testing.T) {
			w := shared.newWorld(t)
			w.istioService(healthy)
			w.start(lingering())
			arrive := func() {
				if w.reaches(v1alpha1.Progressing, 50); phase == v1alpha1.Paused {
					w.says(0, "Paused at 50%", "pause", app)
				}
			}
			arrive()
			w.says(0, "Rolled back at 50%: aborted by admin", "abort", app)
			w.routeGives(0)
			w.says(1, "aborted by admin", "wait", app)
			w.says(0, "RolledBack", "status", app)
			w.refusesAfterTheEnd(v1alpha1.RolledBack)
			w.says(2, "no traffic to take back", "abort", app)
			earlier := w.stored().Status.Run.ID

			w.says(0, "retried by admin", "retry", app)
			arrive()
			w.mergeIntoExperiment(fmt.Sprintf(`{"metadata":{"annotations":{"gavel.dev/promote":%q}}}`, `{"id":"late","run":"`+earlier+`"}`))
			w.says(3, "no outcome", "wait", app, "--timeout", "2s")
			w.says(0, `"result": "Accepted"`, "promote", app, "-o", "json")
			w.routeGives(100)
			w.says(0, "Promoted: promoted by admin", "wait", app)
		})
	}
}

func TestSteeringBeforeTheStart(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	e := lingering()
	e.Spec.Freezes = []v1alpha1.Freeze{{Name: "always", From: "2000-01-01", To: "2200-01-01"}}
	w.start(e).await("the freeze", func(s v1alpha1.ExperimentStatus) bool { return s.Reason == "Frozen" })

	w.says(2, "no step waits for an approval", "approve", app)
	w.says(2, "has not started yet", "promote", app)
	w.says(2, "is not paused", "resume", app)
	w.says(2, "the rollout is Pending", "retry", app)
	w.says(0, "Paused at 0%", "pause", app)
	w.says(0, "Resumed at 0%", "resume", app)
	w.reaches(v1alpha1.Pending, 0)
	w.says(0, "Rolled back at 0%", "abort", app)
	w.routeGives(0)
}

// unstartable has a query that is the same for both versions.
func unstartable() *v1alpha1.Experiment {
	m := accuracy
	m.Events = "model_feedback_total"
	return experiment(m)
}

func TestSteeringAFailedRollout(t *testing.T) {
	w := shared.newWorld(t)
	w.says(0, "there are no Experiments or AutoPromotions in namespace", "status")
	w.istioService(healthy)
	w.start(unstartable())

	w.says(1, "Could not start", "wait", app)
	w.refusesAfterTheEnd(v1alpha1.Failed)
	w.says(2, `"result": "Refused"`, "abort", app, "-o", "json")
	w.says(0, "retried by admin", "retry", app)
	w.says(1, "Could not start", "status", app, "-w")

	w.says(0, "model   v1         v2       Failed   0%", "status")
	w.says(0, w.namespace, "status", "-A")
	w.says(0, "model\tFailed\n", "__complete", "abort", "mo")
	w.says(2, `did you mean "model"?`, "abort", "modl")
	w.says(2, "give the namespace with -n", "wait", "shop/model")
	output, _ := w.gavel("", "status", app, "-o", "json")
	var got v1alpha1.ExperimentStatus
	if err := json.Unmarshal([]byte(output), &got); err != nil || got.Phase != v1alpha1.Failed || got.Checkpoint != nil {
		t.Errorf("%v in the status:\n%s", err, output)
	}
}

func TestCommandsThatNeedNoCluster(t *testing.T) {
	w := shared.newWorld(t)
	w.says(0, `"go": "go1.`, "version", "-o", "json")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		w.says(0, "__complete", "completion", shell)
	}
	w.says(2, "usage: gavel abort NAME", "abort")
	w.says(2, "--watch needs a rollout's name", "status", "--watch")
	w.says(2, "--timeout must not be negative", "wait", app, "--timeout=-1s")
	w.says(2, "at most 256 characters", "pause", app, "--note", strings.Repeat("é", 257))
	w.says(2, "--canary is empty", "promote", app, "--canary=")
}
