package autopromotion

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestAScheduleStartsTheNewestVersionOnTime(t *testing.T) {
	f := newFixture(t, nightly)
	f.deploy("v2", 1)
	f.deploy("v10", 1)
	f.deploy("v11", 0)
	f.want("Scheduled", "")
	f.wantMessage("v10 will be tried at 2020-03-27 02:00 CET")
	f.night()
	f.wait(-time.Hour)
	f.want("Scheduled", "")
	f.wait(time.Hour)
	f.want("Running", "1:v1>v10")
	if labels := f.experiment("model-1").Labels; labels["shard"] != "a" || labels[v1alpha1.AutoPromotionLabel] != "model" {
		t.Errorf("labels: %v", labels)
	}
	f.finish("model-1", v1alpha1.RolledBack)
	f.night()
	f.want("NoCandidate", "1:v1>v10")

	// A night on which nothing was new owes no run to a version that is ready later.
	f.deploy("v11", 1)
	f.want("Scheduled", "1:v1>v10")
}

func TestTheWinnerIsTheNextBaselineAndLosersAreClearedAway(t *testing.T) {
	f := newFixture(t, "historyLimit: 2, scaleDown: {after: 1h},")
	f.want("NoCandidate", "")
	f.deploy("v2", 1)
	f.want("Running", "1:v1>v2")
	f.finish("model-1", v1alpha1.Promoted)
	f.deploy("v3", 1)
	f.want("Running", "1:v1>v2 2:v2>v3")
	f.finish("model-2", v1alpha1.RolledBack)
	f.want("NoCandidate", "1:v1>v2 2:v2>v3")
	f.wantRoutes("v1 v2", "v1 v2", "v1 v2 v3")
	f.deploy("v4", 1)
	f.want("Running", "1:v1>v2 2:v2>v3 3:v2>v4")
	f.wait(time.Hour)
	f.finish("model-3", v1alpha1.Promoted)
	f.want("NoCandidate", "2:v2>v3 3:v2>v4")
	f.wantRoutes("v1 v4", "v1 v4", "v2 v4")
	f.wait(time.Hour)
	f.settle()
	f.wantRoutes("v1 v4", "v1 v4", "v4")
	if status := f.auto().Status; status.Serving != "v4" || len(status.Retiring) != 0 || !meta.IsStatusConditionTrue(status.Conditions, "Ready") {
		t.Errorf("got %+v", status)
	}
}

func TestTheSubsetOutlastsItsDestination(t *testing.T) {
	f := newFixture(t, "")
	f.deploy("v2", 1)
	f.settle()
	f.finish("model-1", v1alpha1.RolledBack)
	for _, want := range [][2]string{{"v1 v2", "v1 v2"}, {"v1", "v1 v2"}, {"v1", "v1"}} {
		for range 3 {
			_, err := f.pass()
			f.must(err)
		}
		f.wantRoutes(want[0], want[1], "v1 v2")
		f.wait(5 * time.Second)
	}
}

func TestARouteChangedByHandIsRespected(t *testing.T) {
	f := newFixture(t, "scaleDown: {after: 1h},")
	f.deploy("v2", 1)
	f.settle()
	f.finish("model-1", v1alpha1.Promoted)
	f.settle()
	f.shift("v1", "v2", 40)
	f.deploy("v3", 0)
	f.wait(2 * time.Hour)
	f.want("VersionsUnclear", "1:v1>v2")
	f.wantMessage("divides the traffic between v2 (40%) and v1 (60%)")
	f.shift("v1", "v2", 0)
	f.want("NoCandidate", "1:v1>v2")
	f.wantRoutes("v1 v2", "v1 v2", "v1 v2 v3")
	f.deploy("v3", 1)
	f.want("Running", "1:v1>v2 2:v1>v3")
	if timeline := f.auto().Status.Timeline; len(timeline) != 1 || !strings.Contains(timeline[0].Message, "v1 serves again, in place of v2") {
		t.Errorf("got %+v", timeline)
	}
}

func TestANewVersionInAnOldDeploymentIsNamed(t *testing.T) {
	f := newFixture(t, "")
	blue := func(version string) string {
		return strings.NewReplacer("model-"+version, "blue", "matchLabels: {app: model, version: "+version, "matchLabels: {app: model").Replace(deploymentText(version, 1))
	}
	f.apply(blue("v0"))
	f.must(server.Client.Delete(t.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "model-v1"}}))
	time.Sleep(time.Second) // Creation times are kept to the second.
	f.deploy("v1", 1)
	f.want("NoCandidate", "")
	f.wantMessage("no newer version")
	f.apply(blue("v2"))
	f.want("NoCandidate", "")
	f.wantMessage("v2 is ready and untried, but its Deployment was created before")
}

func TestATestersRoute(t *testing.T) {
	const tester = `{match: [{headers: {x-try: {exact: "yes"}}}], route: [{destination: {host: model, subset: v2}}]},`
	f := newFixture(t, "scaleDown: {after: 1s},")
	f.deploy("v2", 1)
	f.shift("v1", "v2", 0)
	f.route(tester + `{route: [{destination: {host: model, subset: v1}}]}`)
	f.want("Running", "1:v1>v2")
	f.finish("model-1", v1alpha1.RolledBack)
	f.want("NoCandidate", "1:v1>v2")
	f.wantRoutes("v2", "v1 v2", "v1 v2")
}

func TestVersionsWithARouteEachAreRefused(t *testing.T) {
	f := newFixture(t, "")
	f.deploy("v2", 1)
	f.shift("v1", "v2", 0)
	f.route(`{match: [{uri: {prefix: /new}}], route: [{destination: {host: model, subset: v2}}]},
    {route: [{destination: {host: model, subset: v1}}]}`)
	f.want("VersionsUnclear", "")
	f.wantMessage("each of v2 and v1 has a route to itself")
}

func TestARouteToEveryVersionIsRefused(t *testing.T) {
	f := newFixture(t, "")
	f.route(`{route: [{destination: {host: model}}]}`)
	f.deploy("v2", 1)
	f.want("VersionsUnclear", "")
	f.wantMessage("none of the running versions (v2 and v1)")
}

func TestMissedRuns(t *testing.T) {
	f := newFixture(t, nightly+"startingDeadline: 1h,")
	f.deploy("v2", 1)
	f.night()
	f.wait(61 * time.Minute)
	f.want("Scheduled", "")
	if event := <-f.events.Events; !strings.HasPrefix(event, "Warning Missed") {
		t.Errorf("got %q", event)
	}
	f.configure(nightly + "suspend: true,")
	f.night()
	f.want("Suspended", "")
	f.configure(nightly)
	f.want("Scheduled", "")
	f.wait(100 * time.Hour)
	f.want("Running", "1:v1>v2")
	f.deploy("v3", 1)
	f.finish("model-1", v1alpha1.RolledBack)
	f.want("Scheduled", "1:v1>v2")
}

func TestANewerCandidateWaitsOrReplaces(t *testing.T) {
	f := newFixture(t, "")
	f.deploy("v2", 1)
	f.settle()
	f.shift("v1", "v2", 30)
	f.deploy("v3", 1)
	f.want("Running", "1:v1>v2")
	f.wantMessage("v3 waits")
	if annotations := f.experiment("model-1").Annotations; len(annotations) > 0 {
		t.Fatalf("got %v", annotations)
	}
	f.configure("onNewerCandidate: Replace,")
	f.want("Replacing", "1:v1>v2")
	if abort := f.experiment("model-1").Annotations[v1alpha1.Abort.Annotation()]; !strings.Contains(abort, "v3 is newer") {
		t.Fatalf("got %q", abort)
	}
	draining := &v1alpha1.Run{Service: "model", Routing: f.experiment("model-1").Spec.Routing, Routes: []string{"held"}}
	draining.Baseline.Version.Version, draining.Canary.Version.Version = "v1", "v2"
	f.setStatus("model-1", v1alpha1.ExperimentStatus{Phase: v1alpha1.RolledBack, Run: draining})
	f.want("Replacing", "1:v1>v2")
	f.finish("model-1", v1alpha1.RolledBack)
	f.want("Running", "1:v1>v2 2:v1>v3")
	f.wantRoutes("v1", "v1", "v1 v2 v3")
}

func TestARejectedVersionIsTriedAgainOnlyWhenAsked(t *testing.T) {
	f := newFixture(t, nightly)
	f.deploy("v2", 1)
	f.annotate(v1alpha1.RunNowAnnotation, "true")
	f.want("Running", "1:v1>v2")
	f.must(server.Client.Delete(t.Context(), f.experiment("model-1")))
	f.night()
	f.want("NoCandidate", "")
	f.annotate(v1alpha1.RetryVersionAnnotation, "v2")
	f.want("Scheduled", "")
	f.night()
	f.want("Running", "2:v1>v2")
	f.finish("model-2", v1alpha1.RolledBack)
	f.night()
	f.want("NoCandidate", "2:v1>v2")

	// This is what `gavel retry` does to the Experiment.
	f.setStatus("model-2", v1alpha1.ExperimentStatus{Phase: v1alpha1.Pending})
	f.deploy("v3", 1)
	f.night()
	f.want("Running", "2:v1>v2")
	f.finish("model-2", v1alpha1.Promoted)
	f.want("Running", "2:v1>v2 3:v2>v3")
}

func TestAVersionThatWasNeverJudgedKeepsItsPodsAndItsChance(t *testing.T) {
	f := newFixture(t, nightly+"scaleDown: {after: 1s},")
	f.deploy("v2", 1)
	f.night()
	f.settle()
	f.finish("model-1", v1alpha1.Failed)
	f.want("NoCandidate", "1:v1>v2")
	f.wantRoutes("v1", "v1", "v1 v2")
	f.night()
	f.want("Running", "1:v1>v2 2:v1>v2")
	f.setStatus("model-2", v1alpha1.ExperimentStatus{Phase: v1alpha1.Failed, Reason: "GateFailed"})
	f.night()
	f.want("NoCandidate", "1:v1>v2 2:v1>v2")
	f.wantRoutes("v1", "v1", "v1")
}

func TestSomebodyElsesExperimentGoesFirst(t *testing.T) {
	f := newFixture(t, "historyLimit: 0,")
	f.deploy("v2", 1)
	f.deploy("v3", 1)
	f.apply(`{apiVersion: gavel.dev/v1alpha1, kind: Experiment, metadata: {name: model-1},
  spec: {service: model, baseline: {version: v1}, canary: {version: v2}, routing: {istio: {virtualService: model}}}}`)
	f.want("Waiting", "1:v1>v2")
	f.finish("model-1", v1alpha1.Promoted)
	f.want("Running", "1:v1>v2 2:v2>v3")
}

func TestAVersionThatSomebodyElseRejectedIsNotTried(t *testing.T) {
	f := newFixture(t, "scaleDown: {after: 1s},")
	f.deploy("v2", 1)
	f.apply(`{apiVersion: gavel.dev/v1alpha1, kind: Experiment, metadata: {name: by-hand},
  spec: {service: model, baseline: {version: v1}, canary: {version: v2}, routing: {istio: {virtualService: model}}}}`)
	f.finish("by-hand", v1alpha1.RolledBack)
	f.want("NoCandidate", "by-hand:v1>v2")
	f.wantRoutes("v1 v2", "v1 v2", "v1 v2")
	f.annotate(v1alpha1.RetryVersionAnnotation, "v2")
	f.want("Running", "by-hand:v1>v2 1:v1>v2")
}

func TestTheLoserKeepsItsPodsWhileTheWinnerIsNotReady(t *testing.T) {
	f := newFixture(t, "scaleDown: {after: 1h},")
	f.deploy("v2", 1)
	f.settle()
	f.finish("model-1", v1alpha1.Promoted)
	f.settle()
	f.deploy("v2", 0)
	f.wait(2 * time.Hour)
	f.settle()
	f.wantRoutes("v1 v2", "v1 v2", "v1 v2")
	f.deploy("v2", 1)
	f.settle()
	f.wantRoutes("v1 v2", "v1 v2", "v2")
}

func TestADeploymentThatOnlySharesTheLosersLabelsKeepsItsPods(t *testing.T) {
	f := newFixture(t, "scaleDown: {after: 1s},")
	f.apply(strings.NewReplacer("model-v1", "cache", "app: model, version", "app: cache, version").Replace(deploymentText("v1", 1)))
	f.deploy("v2", 1)
	f.settle()
	f.finish("model-1", v1alpha1.Promoted)
	f.settle()
	for name, want := range map[string]int32{"cache": 1, "model-v1": 0} {
		var d appsv1.Deployment
		if f.must(server.Client.Get(t.Context(), f.key(name), &d)); *d.Spec.Replicas != want {
			t.Errorf("%s has %d replicas, want %d", name, *d.Spec.Replicas, want)
		}
	}
}

// Each write in turn fails, either before it takes effect or with its answer lost.
func TestACrashAtAnyWriteNeitherLosesNorDoublesARun(t *testing.T) {
	direct, err := client.NewWithWatch(server.Config, client.Options{Scheme: server.Client.Scheme()})
	if err != nil {
		t.Fatal(err)
	}
	for cut := range 6 {
		t.Run(fmt.Sprint(cut), func(t *testing.T) {
			f := newFixture(t, nightly)
			f.deploy("v2", 1)
			f.night()
			writes := 0
			crash := func(write func() error) error {
				if writes++; writes != cut/2+1 {
					return write()
				} else if cut%2 == 1 {
					f.must(write())
				}
				return errors.New("crashed")
			}
			f.client = interceptor.NewClient(direct, interceptor.Funcs{
				Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
					return crash(func() error { return c.Create(ctx, o) })
				},
				SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, o client.Object, _ ...client.SubResourceUpdateOption) error {
					return crash(func() error { return c.Status().Update(ctx, o) })
				},
			})
			for range 3 {
				_, _ = f.pass()
			}
			if writes <= cut/2 {
				t.Fatalf("only %d writes", writes)
			}
			f.want("Running", "1:v1>v2")
			if status := f.auto().Status; status.DueSince != nil || status.Runs != 1 {
				t.Errorf("got %+v", status)
			}
		})
	}
}

func TestAnInvalidSpecNamesItsField(t *testing.T) {
	const route = "service: model, routing: {istio: {virtualService: model}}"
	f := newFixture(t, "")
	f.deploy("v2", 1)
	for fields, want := range map[string]string{
		`schedule: "0 0 30 2 *",`: `spec.schedule: "0 0 30 2 *" never fires`,
		"template: {spec: {service: model, routing: {emissary: {mapping: m}}}}": "routing.emissary: leave out",
		`schedule: "TZ=UTC",`:                                                   "spec.schedule: ",
		`schedule: "@daily", timeZone: Berlin,`:                                 "spec.timeZone: ",
		"template: {spec: {" + route + "}}":                                     "spec.candidates.deployments: required",
		"candidates: {deployments: {}}, template: {spec: {" + route + "}}":      "spec.candidates.deployments: empty",
		"template: {spec: {freezes: [{from: soon, to: later}], " + route + "}}": "spec.template.spec.freezes[0].from",
	} {
		f.configure(fields)
		f.want("InvalidSpec", "")
		f.wantMessage(want)
		if !meta.IsStatusConditionTrue(f.auto().Status.Conditions, "Stalled") {
			t.Errorf("%s: not stalled", fields)
		}
	}
}
