package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/testserver/datadogtest"
)

// The counts are simulated, so that no request needs to be sent.
func TestDatadogShowsABadCanary(t *testing.T) {
	w := shared.newWorld(t)
	objects, err := mesh.Objects(
		w.deploy(mesh.Workload{App: app, Version: "v1", Behavior: healthy}),
		w.deploy(mesh.Workload{App: app, Version: "v2", Behavior: healthy}))
	noError(t, err)
	w.apply(objects)
	store := datadogtest.Start(t, time.Now)
	// The stand-in shows a point only once its time has come.
	serve := func(from time.Time, version, code string, perSecond float64) {
		for at := from; time.Until(at) < 2*patience; at = at.Add(time.Second) {
			store.Submit(datadogtest.Point{
				Metric: "istio.mesh.request.count", Type: datadogtest.Count, Time: at, Value: perSecond,
				Tags: []string{
					"reporter:destination", "destination_service_namespace:" + w.namespace, "destination_service_name:" + app,
					"destination_version:" + version, "pod_name:" + version, "response_code:" + code,
				},
			})
		}
	}
	serve(time.Now().Add(-5*time.Minute), "v1", "200", 100)

	config := filepath.Join(t.TempDir(), "datadog.yaml")
	noError(t, os.WriteFile(config, []byte("{url: '"+store.URL+"', delay: 1s}"), 0o600))
	command := w.command(gavelPath, "controller", "--datadog-config", config,
		"-n", w.namespace, "--shard", ownShard, "--dashboard-address=", "--log-level=debug")
	command.Env = append(command.Env, "DD_API_KEY="+datadogtest.APIKey, "DD_APP_KEY="+datadogtest.AppKey)
	controller := startProcess(t, command)

	e := inShard(ownShard, halved(experiment(errorRate)))
	e.Spec.Analysis.Interval, e.Spec.Analysis.MinStepDuration = "10s", "1m"
	route, r := w.record(w.get(virtualServiceKind, app)), w.start(e)
	awaitWeights(t, route, 0, 50)
	serve(time.Now(), "v2", "200", 60)
	serve(time.Now(), "v2", "503", 40)

	e = r.await("the rollback", func(s v1alpha1.ExperimentStatus) bool { return s.Phase.Ended() })
	if e.Status.Phase != v1alpha1.RolledBack || !slices.Equal(failedMetrics(e), []string{"errors"}) {
		t.Errorf("the rollout is %s: %s", e.Status.Phase, e.Status.Message)
	}
	awaitWeights(t, route, 0, 50, 0)
	if leaked := controller.log(datadogtest.APIKey) + controller.log(datadogtest.AppKey); leaked != "" {
		t.Errorf("the log shows a key: %s", leaked)
	}
}
