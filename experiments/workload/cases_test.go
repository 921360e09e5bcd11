package workload_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/clustertest"
)

func TestANewerTemplateReplacesTheRunningOne(t *testing.T) {
	w := adopted(t, waitsAtHalf)
	w.push("v2")
	first := w.awaitHalf("v2")
	w.push("v3")
	second := w.awaitHalf("v3")
	if s := get(w, first.Name, &v1alpha1.Experiment{}).Status; s.Phase != v1alpha1.RolledBack || !strings.Contains(s.Message, "is newer") {
		t.Errorf("the first run is %s: %s", s.Phase, s.Message)
	}
	if second.Name != "web-2" || second.Spec.Canary.Deployment == first.Spec.Canary.Deployment || second.Status.Run.Shifts[0].Weight != 50 {
		t.Errorf("the second run does not start afresh: %+v", second)
	}
	if copies := w.kubectl("", "get", "deployments", "--selector="+v1alpha1.CopyOfLabel, "--output=name"); strings.Count(copies, "\n") != 1 {
		t.Errorf("the copies are %s", copies)
	}

	// And the template goes back to the serving one.
	w.push("v1")
	w.awaitState(v1alpha1.TemplateServing, "v1")
	w.awaitCleared("v1")
	w.neverRolled("v2")
	w.neverRolled("v3")
	if d := w.deployment(); d.Spec.Paused {
		t.Error("the Deployment is still paused")
	}
}

func TestACopyThatNeverGetsReadyIsRolledBackWithItsReason(t *testing.T) {
	for reason, image := range map[string]clustertest.Image{
		"ImagePullBackOff": {Waiting: "ImagePullBackOff"},
		"CrashLoopBackOff": {Waiting: "CrashLoopBackOff", Restarts: 3, LastExit: "Error"},
		"no node has room": {Unschedulable: "no node has room"},
		"exceeded quota":   {},
	} {
		t.Run(reason, func(t *testing.T) {
			w := adopted(t, "")
			w.adopt("progressDeadline: 8s,", "")
			if w.kubelet.Set("v2", image); reason == "exceeded quota" {
				w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: 4}}}`)
				w.await("the quota", func() bool { return len(get(w, "pods", &corev1.ResourceQuota{}).Status.Used) > 0 })
			}
			w.push("v2")
			w.awaitReason("Rejected", reason)
			w.awaitCleared("v1")
		})
	}
}

func TestACanaryThatIsKilledForMemoryIsRolledBack(t *testing.T) {
	w := adopted(t, waitsAtHalf)
	w.push("v2")
	w.awaitHalf("v2")
	w.kubelet.Set("v2", clustertest.Image{Restarts: 1, LastExit: "OOMKilled"})
	w.awaitReason("Rejected", "OOMKilled", "gavel retry web")
	w.awaitCleared("v1")

	w.kubelet.Set("v2", clustertest.Image{})
	w.annotate(w.auto(), v1alpha1.RetryVersionAnnotation, w.auto().Status.Workload.Version)
	if e := w.awaitHalf("v2"); e.Name != "web-2" {
		t.Errorf("the retry is %s", e.Name)
	}
}

func TestWithNothingToProtectATemplateRollsUnjudged(t *testing.T) {
	t.Run("first deployment", func(t *testing.T) {
		w := newWorld(t)
		w.adopt("", "")
		w.awaitReason("DeploymentMissing")
		w.push("v1")
		if s := w.awaitState(v1alpha1.TemplateServing, "v1"); s.Workload.Judged || !strings.Contains(s.Message, "not judged") {
			t.Errorf("got %+v", s)
		}
	})
	t.Run("scaled to zero", func(t *testing.T) {
		w := adopted(t, "")
		w.kubectl("", "scale", "deployment/web", "--replicas=0")
		w.await("the pods to go", func() bool { return len(w.running()) == 0 })
		w.kubectl("", "set", "image", "deployment/web", "web=v2")
		w.told("NotJudged")
	})
	t.Run("another selector", func(t *testing.T) {
		w := adopted(t, waitsAtHalf)
		relabelled := strings.Replace(fmt.Sprintf(teamDeployment, "v2", "", ""), "{labels: {app: web}}", "{labels: {app: web, tier: a}}", 1)
		w.apply(relabelled, strings.Replace(teamService, "{app: web}", "{app: web, tier: a}", 1))
		w.awaitState(v1alpha1.TemplateServing, "v2")
		w.command(v1alpha1.Rollback)
		w.await("a reply", func() bool { return len(w.auto().Status.Commands) > 0 })
		if reply := w.auto().Status.Commands[0]; reply.Accepted || !strings.Contains(reply.Message, "Service web no longer selects") {
			t.Errorf("got %+v", reply)
		}
	})
	t.Run("no ready pod", func(t *testing.T) {
		w := adopted(t, "")
		w.kubelet.Set("v1", clustertest.Image{Unready: true})
		w.await("the pods to fail", func() bool { return w.deployment().Status.ReadyReplicas == 0 })
		w.push("v2")
		if s := w.awaitState(v1alpha1.TemplateServing, "v2"); s.Workload.Judged || s.Runs > 0 {
			t.Errorf("got %+v", s)
		}
		w.told("NotJudged")
	})
}

func TestAFixPassesAFailingBaseline(t *testing.T) {
	w := newWorld(t)
	w.push("bad")
	w.awaitPods("bad")
	w.adopt("", "")
	w.awaitState(v1alpha1.TemplateServing, "bad")
	w.push("fix")
	if s := w.awaitState(v1alpha1.TemplateServing, "fix"); !s.Workload.Judged {
		t.Errorf("got %+v", s)
	}
	w.awaitCleared("fix")

	// A person may promote even what was rejected.
	w.push("bad-too")
	w.awaitState(v1alpha1.TemplateRejected, "bad-too")
	w.neverRolled("bad-too")
	w.command(v1alpha1.Promote)
	if s := w.awaitState(v1alpha1.TemplateServing, "bad-too"); s.Workload.Judged || !s.Commands[0].Accepted {
		t.Errorf("got %+v", s)
	}
	w.awaitCleared("bad-too")
}

func TestTheCopyKeepsServingWhileTheDeploymentsRollStalls(t *testing.T) {
	w := adopted(t, "")
	// There is room for the copy, and none for the Deployment's own surge.
	w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: 8}}}`)
	w.await("the quota", func() bool { return len(get(w, "pods", &corev1.ResourceQuota{}).Status.Used) > 0 })
	w.apply(fmt.Sprintf(teamDeployment, "v2", "progressDeadlineSeconds: 5, strategy: {rollingUpdate: {maxUnavailable: 0}},", ""))
	w.awaitReason("RollStalled", "exceeded quota", "The copy keeps serving")
	w.told("RollStalled")
	if alerts := w.auto().Status.Alerts; len(alerts) != 1 || alerts[0].Name != v1alpha1.AlertReleaseStuck {
		t.Errorf("the alerts are %+v", alerts)
	}
	if about := w.auto().Status.About; about == nil || len(about.Images) != 1 || !strings.Contains(about.Images[0], "v2") {
		t.Errorf("the messages do not name the image: %+v", about)
	}
	if route := fmt.Sprint(w.route().Object["spec"]); !strings.Contains(route, "canary") || !strings.Contains(route, "weight:100") {
		t.Errorf("the route is %s", route)
	}

	// A template that is pushed now is judged too.
	w.push("bad")
	w.kubectl("", "delete", "resourcequota/pods")
	w.awaitState(v1alpha1.TemplateRejected, "bad")
	w.neverRolled("bad")
}

func TestConfiguration(t *testing.T) {
	const configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}`
	withConfig := func(name string) string {
		return fmt.Sprintf(teamDeployment, "v1", "", "volumes: [{name: config, configMap: {name: "+name+"}}],")
	}
	w := newWorld(t)
	w.apply(fmt.Sprintf(configMap, "settings"), withConfig("settings"))
	w.awaitPods("v1")
	w.adopt("", waitsAtHalf)
	found := w.awaitState(v1alpha1.TemplateServing, "v1").Workload.Findings
	if len(found) != 1 || found[0].Severity != "Warning" || !strings.Contains(found[0].Message, "settings") {
		t.Errorf("nothing says that an edit in place is not judged: %+v", found)
	}

	w.apply(fmt.Sprintf(configMap, "settings-7h5k2g9f4c"), withConfig("settings-7h5k2g9f4c"))
	w.kubectl("", "delete", "configmap/settings")
	w.awaitHalf("v1")
	w.told("ConfigMissing")
}

func TestWhatCannotRunTwiceIsRefusedAtAdoption(t *testing.T) {
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	for words, fields := range map[string][2]string{
		"Recreate":      {"strategy: {type: Recreate},", ""},
		"ReadWriteOnce": {"", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],"},
		"8080":          {"", "initContainers: [{name: proxy, image: proxy, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 8080}]}],"},
	} {
		t.Run(words, func(t *testing.T) {
			w := newWorld(t)
			w.apply(claim, fmt.Sprintf(teamDeployment, "v1", fields[0], fields[1]))
			w.adopt("", "")
			w.await("the refusal", func() bool { return strings.Contains(w.auto().Status.Message, words) })
			if d := w.deployment(); d.Spec.Paused || len(d.Labels) > 0 {
				t.Errorf("the Deployment is held: %+v", d.ObjectMeta)
			}
		})
	}
}

func TestASyncInMidReleaseMeetsNoConflict(t *testing.T) {
	const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {minReplicas: 2, maxReplicas: 8, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	w := adopted(t, waitsAtHalf)
	floor := func(want int32) {
		t.Helper()
		w.await("the floor", func() bool {
			a := get(w, "web", &autoscalingv2.HorizontalPodAutoscaler{})
			return *a.Spec.MinReplicas == want && (want > 2 || len(a.Annotations) == 0)
		})
	}
	w.apply(autoscaler)
	w.push("v2")
	e := w.awaitHalf("v2")
	floor(4)
	w.apply(teamService, teamRoute, autoscaler, fmt.Sprintf(teamDeployment, "v2", "", ""))
	floor(4)
	w.await("the weight to be back", func() bool { return strings.Contains(fmt.Sprint(w.route().Object["spec"]), "weight:50") })
	w.neverRolled("v2")

	w.annotate(e, v1alpha1.Approve.Annotation(), fmt.Sprintf(`{"id":"1","run":%q,"step":2}`, e.Status.Run.ID))
	w.awaitState(v1alpha1.TemplateServing, "v2")
	w.awaitCleared("v2")
	floor(2)
}

func TestARollbackSurvivesASyncAndLeavesNoConflict(t *testing.T) {
	w := adopted(t, "")
	w.push("v2")
	w.awaitState(v1alpha1.TemplateServing, "v2")
	w.command(v1alpha1.Rollback)
	w.await("the previous pods", func() bool { return slices.Contains(w.running(), "v1") })
	w.push("v2")
	w.awaitState(v1alpha1.TemplateRejected, "v2")
	w.push("v2")
	w.awaitCleared("v1")

	// Kubernetes would start the ReplicaSet that has the Deployment's template, paused or not.
	w.await("the ReplicaSet to go", func() bool { return strings.Count(w.kubectl("", "get", "replicasets", "--output=name"), "\n") == 1 })
	w.kubectl("", "scale", "deployment/web", "--replicas=0")
	w.await("the pods to go", func() bool { return len(w.running()) == 0 })
	w.kubectl("", "scale", "deployment/web", "--replicas=4")
	w.awaitPods("v1")

	w.push("v3")
	w.awaitState(v1alpha1.TemplateServing, "v3")
}

func TestDeletingTheAutoPromotionLeavesAnUnjudgedTemplatePaused(t *testing.T) {
	w := adopted(t, waitsAtHalf)
	w.push("v2")
	w.awaitHalf("v2")
	w.kubectl("", "delete", "autopromotion/web")
	w.awaitCleared("v1")
	w.awaitEvent("Deployment", "LeftPaused", "kubectl rollout resume deployment/web")
	w.neverRolled("v2")
	w.kubectl("", "rollout", "resume", "deployment/web")
	w.awaitPods("v2")
}

func TestOnlyRemovingTheLabelLiftsTheHold(t *testing.T) {
	w := adopted(t, waitsAtHalf)
	w.push("v2")
	w.awaitHalf("v2")
	w.kubectl("---\n"+fmt.Sprintf(teamDeployment, "v2", "paused: false,", ""), "replace", "--filename=-")
	if d := w.deployment(); !d.Spec.Paused || d.Labels[v1alpha1.HoldLabel] != "web" {
		t.Fatalf("the hold is lifted: %+v", d.ObjectMeta)
	}
	w.kubectl("", "label", "deployment/web", v1alpha1.HoldLabel+"-")
	w.awaitState(v1alpha1.TemplateServing, "v2")
	w.awaitCleared("v2")
	w.told("Overruled")
}

func TestAnOwnersPauseIsKept(t *testing.T) {
	w := adopted(t, waitsAtHalf)
	w.kubectl("", "rollout", "pause", "deployment/web")
	w.push("v2")
	w.awaitReason("PausedByOwner")
	w.kubectl("", "rollout", "resume", "deployment/web")
	w.awaitHalf("v2")
	w.neverRolled("v2")
}
