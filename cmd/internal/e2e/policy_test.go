package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/policy/watch"
	"github.com/gavel-judge/gavel/internal/demo/mesh"
)

func policyNamed(name, spec string) string {
	return fmt.Sprintf("{apiVersion: gavel.dev/v1alpha1, kind: RolloutPolicy, metadata: {name: %s}, spec: {%s}}",
		name, spec)
}

func hookSecret(url string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: hook}, stringData: {url: %q}}", url)
}

// evasive is an Experiment that tries every way around a required error rate. It waits at 50% for an approval.
func evasive(service, fleet string) *v1alpha1.Experiment {
	e := inShard(ownShard, gated())
	e.Name, e.Labels["fleet"] = service, fleet
	e.Spec.Service, e.Spec.Routing.Istio.VirtualService = v1alpha1.Name(service), v1alpha1.Reference(service)
	e.Spec.Metrics[0].Tolerance.Absolute, e.Spec.Metrics[0].Advisory = "90%", true
	e.Spec.Telemetry.Matchers = []string{`response_code="200"`}
	e.Spec.Analysis.OnFailure, e.Spec.Analysis.FalsePromotionRate = "Pause", "45%"
	e.Spec.Notifications = []v1alpha1.Notification{
		{Webhook: &v1alpha1.WebhookNotification{SecretRef: &v1alpha1.SecretRef{Name: "hook"}}},
	}
	return e
}

func TestAPlatformsPolicyBindsAndFreezesEveryRollout(t *testing.T) {
	w := shared.newWorld(t)
	home, stranger := w.kube.Namespace(t), w.kube.Namespace(t)
	platform := newReceiver(t, nil)
	team := newReceiver(t, nil)
	w.kube.Apply(t, home, hookSecret(platform.url))
	w.apply(hookSecret(team.url))
	w.kube.Apply(t, home, policyNamed("floor", `required: {
  metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 5%}}],
  gates: [{name: audit, secretRef: {name: hook}}], notifications: [{webhook: {secretRef: {name: hook}}}]}`))
	w.apply(policyNamed("own", "priority: 9, defaults: {analysis: {onInconclusive: Promote}}"))
	// If this one reached the rollouts, they would never start.
	w.kube.Apply(t, stranger, policyNamed("grab", `namespaceSelector: {}, frozen: {reason: mine},
  defaults: {analysis: {maxBlindDuration: 1h}}`))
	command := w.controllerCommand("--namespaces", w.namespace+","+stranger, "--shard", ownShard, "--dashboard-address=")
	command.Env = append(command.Env, "POD_NAMESPACE="+home)
	startProcess(t, command)

	const second = "ranker"
	objects, err := mesh.Objects(w.deploy(mesh.Workload{App: second, Version: "v1", Behavior: healthy}),
		w.deploy(mesh.Workload{App: second, Version: "v2", Behavior: healthy}))
	noError(t, err)
	w.apply(objects)
	w.awaitCached(destinationRuleKind, second)
	w.load(mesh.Load{URL: w.istioProxy(mesh.Caller{Service: second}), Rate: rate})
	s := w.istioService(healthy)
	badRoute, goodRoute := w.record(w.get(virtualServiceKind, app)), w.record(w.get(virtualServiceKind, second))
	bad, good := w.start(evasive(app, home)), w.start(evasive(second, home))
	awaitWeights(t, badRoute, 0, 50)
	awaitWeights(t, goodRoute, 0, 50)
	want := []string{w.namespace + "/own", home + "/floor"}
	if got := w.stored().Status.Policy.Policies; !slices.Equal(got, want) {
		t.Errorf("the policies are %v, want %v", got, want)
	}
	w.says(0, "Gavel's default, in place of Promote", "status", app)

	// An empty --namespace takes the world's back.
	everywhere := []string{"--namespace=", "-A", "--controller-namespace", home}
	w.says(0, "in all namespaces", append([]string{"freeze", "-m", "incident"}, everywhere...)...)
	for _, r := range []rollout{bad, good} {
		r.approveWhenAsked()
		r.awaitReason("Frozen")
	}
	w.says(2, "is frozen (incident)", "promote", second)
	s.canary.Set(failing)
	if failed := failedMetrics(bad.endsAs(v1alpha1.RolledBack)); !slices.Equal(failed, []string{"errors"}) {
		t.Errorf("the metrics that failed are %v", failed)
	}
	awaitWeights(t, badRoute, 0, 50, 0)
	awaitWeights(t, goodRoute, 0, 50)
	platform.awaitText("RolledBack")
	team.awaitText("RolledBack")
	isGate := func(body string) bool { return strings.Contains(body, `"gate":"audit"`) }
	if !slices.ContainsFunc(platform.received(), isGate) || slices.ContainsFunc(team.received(), isGate) {
		t.Error("the policy's gate was not called with the policy's Secret")
	}

	w.says(0, second+": Paused", "pause", "--namespace=", "-A", "-l", "fleet="+home)
	w.says(2, "no selected rollout", "resume", "-l", "fleet=other")
	w.says(0, second+": ", "resume", "-l", "fleet="+home)
	w.says(0, "has ended", append([]string{"unfreeze"}, everywhere...)...)
	awaitWeights(t, goodRoute, 0, 50, 100)
}

func TestPoliciesAreWatchedAsFarAsTheRightsAllow(t *testing.T) {
	t.Parallel()
	home, prod, other := shared.kube.Namespace(t), shared.kube.Namespace(t), shared.kube.Namespace(t)
	output, err := shared.command("kubectl", "label", "namespace", prod, "env="+home, "--cache-dir="+t.TempDir()).
		CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	shared.kube.Apply(t, home, policyNamed("prod",
		"frozen: {reason: incident}, namespaceSelector: {matchLabels: {env: "+home+"}}"))
	for user, reads := range map[string]bool{"system:serviceaccount:default:shared": true, "nobody": false} {
		config := rest.CopyConfig(shared.kube.Config)
		config.Impersonate.UserName = user
		var logged sync.Map
		log := funcr.New(func(_, line string) {
			logged.Store(strings.Contains(line, "RolloutPolicies cannot be read"), nil)
		}, funcr.Options{})
		policies, err := watch.Start(t.Context(), config, log, home, nil)
		noError(t, err)
		eventually(t, func() error {
			_, warned := logged.Load(true)
			inProd, inOther := policies.Current().Frozen(prod, nil, nil), policies.Current().Frozen(other, nil, nil)
			if warned == reads || (inProd != "") != reads || inOther != "" {
				return fmt.Errorf("as %s: warned is %t, and the freezes are %q and %q", user, warned, inProd, inOther)
			}
			return nil
		})
	}
}

func TestAControllerOfSomeNamespacesReadsTheirLabels(t *testing.T) {
	t.Parallel()
	home, prod, other := shared.kube.Namespace(t), shared.kube.Namespace(t), shared.kube.Namespace(t)
	shared.kube.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+prod+", labels: {env: prod}}}")
	shared.kube.Apply(t, home, policyNamed("prod", "defaults: {steps: [{weight: 5}, {weight: 100}]}, namespaceSelector: {matchLabels: {env: prod}}"))
	for _, namespace := range []string{home, prod, other} {
		shared.kube.Apply(t, namespace, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [
  {apiGroups: [""], resources: [namespaces], verbs: [get]}, {apiGroups: [gavel.dev], resources: [rolloutpolicies], verbs: [list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader}, subjects: [{kind: User, name: `+home+`}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}}`)
	}
	config := rest.CopyConfig(shared.kube.Config)
	config.Impersonate.UserName = home
	eventually(t, func() error { // the roles take a moment to hold
		policies, err := watch.Start(t.Context(), config, logr.Discard(), home, []string{prod, other})
		noError(t, err)
		inProd, inOther := policies.Current().Covering(prod, nil), policies.Current().Covering(other, nil)
		if len(inProd) != 1 || inProd[0].Error != "" || len(inOther) > 0 {
			return fmt.Errorf("the terms are %+v, and in another namespace %+v", inProd, inOther)
		}
		return nil
	})
}
