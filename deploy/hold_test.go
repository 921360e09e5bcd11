package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/clustertest"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

// manifest takes a name and an image. It names a variable twice, which Kubernetes allows and a merge does not.
const manifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: web, image: %[2]s, env: [{name: A, value: "1"}, {name: A, value: "2"}]}]}
`

// The ways in which Gavel leaves a Deployment.
const (
	marks       = `"labels":{"gavel.dev/hold":"web"},"annotations":{"gavel.dev/held-by":"web"`
	unheld      = `{}`
	atRest      = `{"metadata":{` + marks + `}}}`
	heldPaused  = `{"metadata":{` + marks + `,"gavel.dev/paused":"true"}},"spec":{"paused":true}}`
	ownerPaused = `{"metadata":{` + marks + `}},"spec":{"paused":true}}`
)

// team is a namespace with a release of the chart for itself.
type team struct {
	*kubetest.Server
	namespace, gavel string
}

func newTeam(t *testing.T, server *kubetest.Server, values ...string) team {
	namespace := server.Namespace(t)
	config, err := clustertest.InstallChartFor(t.Context(), server, namespace, values...)
	if err != nil {
		t.Fatal(err)
	}
	return team{server, namespace, config.Impersonate.UserName}
}

func (tm team) run(t *testing.T, stdin, program string, args ...string) (string, error) {
	return clustertest.Run(t.Context(), tm.Server, stdin, program, append(args, "--namespace="+tm.namespace)...)
}

func (tm team) must(t *testing.T, stdin, program string, args ...string) {
	t.Helper()
	if _, err := tm.run(t, stdin, program, args...); err != nil {
		t.Fatal(err)
	}
}

// state lists what a Deployment has of the hold.
func (tm team) state(t *testing.T, name string) string {
	var d appsv1.Deployment
	if err := tm.Client.Get(t.Context(), client.ObjectKey{Namespace: tm.namespace, Name: name}, &d); err != nil {
		t.Fatal(err)
	}
	words := []string{d.Spec.Template.Spec.Containers[0].Image}
	for _, mark := range []struct {
		word string
		is   bool
	}{
		{"label", d.Labels[v1alpha1.HoldLabel] == "web"}, {"note", d.Annotations[v1alpha1.HeldByAnnotation] == "web"},
		{"paused", d.Spec.Paused}, {"marked", d.Annotations[v1alpha1.PausedAnnotation] != ""},
	} {
		if mark.is {
			words = append(words, mark.word)
		}
	}
	return strings.Join(words, " ")
}

func TestHold(t *testing.T) {
	t.Parallel()
	server := kubetest.StartFor(t, kubetest.Options{MutatingPolicies: true, Controllers: true, ModelServers: true})
	pausing, refusing := newTeam(t, server), newTeam(t, server, "admissionPolicy.mutating=false")
	t.Run("Kubectl", func(t *testing.T) { kubectlWrites(t, pausing, refusing) })
	t.Run("Undo", pausing.undoIsHeldToo)
	t.Run("Helm", func(t *testing.T) {
		pausing.helmUpgrades(t, atRest)
		refusing.helmUpgrades(t, heldPaused)
	})
	t.Run("GavelsReach", pausing.gavelsReach)
	t.Run("GavelsIngresses", pausing.gavelsIngresses)
	t.Run("WhoMayAdopt", pausing.whoMayAdopt)
}

// kubectlWrites wants a state, or the words of a refusal, with the mutating policy and without it.
func kubectlWrites(t *testing.T, pausing, refusing team) {
	const (
		held, heldNew = "v1 label note paused marked", "v2 label note paused marked"
		setImage      = "set image deployment/NAME web=v2"
		patch         = "patch deployment/NAME --type=merge --patch="
		newTemplate   = `"template":{"spec":{"containers":[{"name":"web","image":"v2"}]}}`
	)
	for i, try := range []struct{ from, command, mutated, validated string }{
		{unheld, setImage, "v2", "v2"},
		{atRest, setImage, heldNew, "Try again after `gavel wait web"},
		{heldPaused, setImage, heldNew, heldNew},
		{ownerPaused, setImage, "v2 label note paused", "v2 label note paused"},
		{heldPaused, "apply --filename=-", heldNew, heldNew},
		{atRest, "scale deployment/NAME --replicas=0", "v1 label note", "v1 label note"},
		{atRest, patch + `{"spec":{"paused":true,` + newTemplate + `}}`, "v2 label note paused", "v2 label note paused"},
		{atRest, "rollout pause deployment/NAME", "v1 label note paused", "v1 label note paused"},

		{heldPaused, "rollout resume deployment/NAME", held, "`gavel promote web"},
		{heldPaused, "annotate deployment/NAME gavel.dev/paused-", held, "keep the annotation"},
		{heldPaused, patch + `{"spec":{"paused":false,` + newTemplate + `}}`, heldNew, "Leave spec.paused out"},
		{ownerPaused, "rollout resume deployment/NAME", held, "To hand your pause over"},
		{ownerPaused, "annotate deployment/NAME gavel.dev/paused=true", held, held},

		{atRest, "replace --filename=-", heldNew, "instead of replacing"},
		{heldPaused, "replace --filename=-", heldNew, "instead of replacing"},
		{heldPaused, patch + `{"metadata":{"labels":null,"annotations":null}}`, held, "instead of replacing"},
		{heldPaused, patch + `{"metadata":{"labels":null},"spec":{` + newTemplate + `}}`, heldNew, "instead of replacing"},

		{heldPaused, "label deployment/NAME gavel.dev/hold-", "v1 note", "v1 note paused marked"},
		{ownerPaused, "label deployment/NAME gavel.dev/hold-", "v1 note paused", "v1 note paused"},

		{atRest, setImage + " --as=GAVEL", heldNew, "v2 label note"},
		{heldPaused, patch + `{"spec":{"paused":false,` + newTemplate + `}} --as=GAVEL`, heldNew, "v2 label note marked"},
		{heldPaused, "rollout resume deployment/NAME --as=GAVEL", "v1 label note marked", "v1 label note marked"},
		{heldPaused, patch + `{"metadata":{"labels":null,"annotations":{"gavel.dev/held-by":null}}} --as=GAVEL`,
			"v1 paused marked", "v1 paused marked"},
	} {
		for tm, want := range map[team]string{pausing: try.mutated, refusing: try.validated} {
			name := fmt.Sprint("web-", i)
			tm.deploy(t, name, try.from)
			args := strings.Fields(strings.NewReplacer("NAME", name, "GAVEL", tm.gavel).Replace(try.command))
			_, err := tm.run(t, fmt.Sprintf(manifest, name, "v2"), "kubectl", args...)
			if got := tm.state(t, name); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%d: kubectl %s gives %q and %v, want %q", i, try.command, got, err, want)
			}
		}
	}
}

func (tm team) deploy(t *testing.T, name, hold string) {
	t.Helper()
	d := kubetest.Parse(t, fmt.Sprintf(manifest, name, "v1"))[0]
	d.SetNamespace(tm.namespace)
	err := tm.Client.Create(t.Context(), d)
	if err == nil {
		err = tm.Client.Patch(t.Context(), d, rawPatch(hold))
	}
	if err != nil {
		t.Fatal(err)
	}
	tm.awaitObserved(t, name)
}

// awaitObserved keeps the Deployment's controller from writing between kubectl's read and its write.
func (tm team) awaitObserved(t *testing.T, name string) {
	t.Helper()
	eventually(t, func() error {
		var d appsv1.Deployment
		err := tm.Client.Get(t.Context(), client.ObjectKey{Namespace: tm.namespace, Name: name}, &d)
		if err == nil && (d.Status.ObservedGeneration < d.Generation || !d.Spec.Paused && d.Status.UpdatedReplicas == 0) {
			return fmt.Errorf("the status of %s is %+v", name, d.Status)
		}
		return err
	})
}

// undoIsHeldToo goes back to a ReplicaSet from before the adoption, whose annotations replace the Deployment's.
func (tm team) undoIsHeldToo(t *testing.T) {
	tm.deploy(t, "undone", unheld)
	tm.must(t, "", "kubectl", "set", "image", "deployment/undone", "web=v2")
	tm.awaitObserved(t, "undone")
	tm.must(t, "", "kubectl", "patch", "deployment/undone", "--patch="+atRest, "--as="+tm.gavel)
	tm.must(t, "", "kubectl", "rollout", "undo", "deployment/undone")
	if got := tm.state(t, "undone"); got != "v1 label note paused marked" {
		t.Errorf("the Deployment is %q", got)
	}
}

func (tm team) helmUpgrades(t *testing.T, from string) {
	chart := t.TempDir() + "/shop"
	tm.must(t, "", "helm", "create", chart)
	tm.must(t, "", "helm", "install", "shop", chart, "--set=image.tag=v1")
	tm.must(t, "", "kubectl", "patch", "deployment/shop", "--patch="+from, "--as="+tm.gavel)
	for _, step := range []struct{ command, image string }{
		{"upgrade shop CHART --set=image.tag=v2", "v2"},
		{"upgrade shop CHART --set=image.tag=v3 --server-side=false", "v3"},
		{"rollback shop 1 --server-side=false", "v1"},
	} {
		tm.must(t, "", "helm", strings.Fields(strings.Replace(step.command, "CHART", chart, 1))...)
		if got := tm.state(t, "shop"); got != "nginx:"+step.image+" label note paused marked" {
			t.Errorf("after helm %s the Deployment is %q", step.command, got)
		}
	}
}

func TestTheMutatingPolicyHasTheVersionThatIsServed(t *testing.T) {
	const group = "admissionregistration.k8s.io/"
	for served, want := range map[string]string{"v1alpha1": "", "v1beta1": "v1beta1", "v1beta1 v1": "v1"} {
		var args []string
		for version := range strings.FieldsSeq(served) {
			args = append(args, "--api-versions="+group+version+"/MutatingAdmissionPolicy")
		}
		got := ""
		for _, o := range objects(t, args...) {
			if o.Kind == "MutatingAdmissionPolicy" {
				got = strings.TrimPrefix(o.APIVersion, group)
			}
		}
		if got != want {
			t.Errorf("where %s is served, the policy is of %q", served, got)
		}
	}
}
