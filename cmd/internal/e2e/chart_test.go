package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// installation is a release of the chart, named after its namespace. It has one shard, which is named after the world's.
type installation struct {
	*world
	home string
}

func (w *world) install(values string) installation {
	w.t.Helper()
	in := installation{w, w.kube.Namespace(w.t)}
	restricted := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`))
	noError(w.t, w.client.Patch(w.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: in.home}}, restricted))
	in.helm(values, "install", in.home, "../../../deploy", "--values=-", "--set=image.repository=example.com/gavel",
		"--set=prometheus.url="+w.prometheus.URL, "--set=shards={"+w.namespace+"}")
	return in
}

func (in installation) helm(stdin string, args ...string) {
	in.t.Helper()
	command := in.command("helm", append(args, "--namespace", in.home)...)
	command.Stdin, command.Env = strings.NewReader(stdin), append(command.Env, "HELM_CACHE_HOME="+in.t.TempDir())
	if output, err := command.CombinedOutput(); err != nil {
		in.t.Fatalf("helm %s: %v\n%s", args[0], err, output)
	}
}

// runPod does a kubelet's part for the shard's Deployment: it runs the program with the pod's
// arguments, environment, Secrets and service account, and waits for its probes.
func (in installation) runPod() *process {
	t := in.t
	var deployment appsv1.Deployment
	noError(t, in.client.Get(t.Context(), client.ObjectKey{Namespace: in.home, Name: in.home + "-" + in.namespace}, &deployment))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: in.home, Name: "gavel"}, Spec: deployment.Spec.Template.Spec}
	noError(t, in.client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll)) // Pod Security must admit it.

	container, root, addresses := pod.Spec.Containers[0], in.mount(pod), map[string]string{}
	local := []string{"=/etc/", "=" + root + "/etc/"}
	for _, port := range container.Ports {
		addresses[port.Name] = freeAddress(t).String()
		local = append(local, fmt.Sprintf("=:%d", port.ContainerPort), "="+addresses[port.Name])
	}
	command := in.command(gavelPath)
	for _, arg := range container.Args {
		command.Args = append(command.Args, strings.NewReplacer(local...).Replace(arg))
	}
	command.Args = append(command.Args, in.accountFlag(pod.Spec.ServiceAccountName), "--lease-namespace", in.home)
	for _, variable := range container.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.FieldRef.FieldPath == "metadata.namespace" {
			variable.Value = in.home
		}
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	p := startProcess(t, command)
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		awaitOK(t, addresses[probe.HTTPGet.Port.StrVal], probe.HTTPGet.Path, "")
	}
	awaitOK(t, addresses["metrics"], "/metrics", "gavel_leader")
	return p
}

// mount writes a pod's Secrets under a folder that stands for its root.
func (in installation) mount(pod *corev1.Pod) (root string) {
	root = in.t.TempDir()
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		var secret corev1.Secret
		noError(in.t, in.client.Get(in.t.Context(), client.ObjectKey{Namespace: in.home, Name: volume.Secret.SecretName}, &secret))
		noError(in.t, os.MkdirAll(filepath.Join(root, mount.MountPath), 0o700))
		for key, value := range secret.Data {
			noError(in.t, os.WriteFile(filepath.Join(root, mount.MountPath, key), value, 0o600))
		}
	}
	return root
}

// accountFlag returns a --kubeconfig whose only credential is a token of the service account.
func (in installation) accountFlag(name string) string {
	request := &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: in.home, Name: name}}
	noError(in.t, in.client.SubResource("token").Create(in.t.Context(), account, request))
	return in.kubeconfigFlag(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Token: request.Status.Token}
	})
}

// holderOf returns a --kubeconfig for someone with one of the chart's roles, in the world's namespace.
func (in installation) holderOf(kind, role string) string {
	in.apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[2]s, name: %[3]s-%[1]s}
subjects: [{kind: User, name: %[1]s}]`, role, kind, in.home))
	return in.kubeconfigFlag(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { user.Impersonate = role })
}

func (w *world) slackSecret(namespace, name string) *inbox {
	slack := newInbox(w.t)
	w.kube.Apply(w.t, namespace, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {url: %q}}", name, slack.url))
	return slack
}

func toSlack(secret v1alpha1.Name) []v1alpha1.Notification {
	return []v1alpha1.Notification{{Slack: &v1alpha1.SlackNotification{SecretRef: v1alpha1.SecretRef{Name: secret}}}}
}

// promoteAutomatically runs an Experiment through an AutoPromotion, which takes the most rights.
func (in installation) promoteAutomatically(e *v1alpha1.Experiment) (rollout, *history[*v1alpha1.AutoPromotion]) {
	auto := &v1alpha1.AutoPromotion{ObjectMeta: inShard(in.namespace, e).ObjectMeta}
	auto.Namespace, auto.Spec.Template.Spec = in.namespace, e.Spec.RolloutSpec
	auto.Spec.Candidates.Deployments = &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	auto.Spec.ScaleDown = &v1alpha1.ScaleDown{After: "1s"}
	noError(in.t, in.client.Create(in.t.Context(), auto))
	autos := record(in.world, &v1alpha1.AutoPromotionList{}, auto)
	var list v1alpha1.ExperimentList
	eventually(in.t, func() error {
		err := in.client.List(in.t.Context(), &list, client.InNamespace(in.namespace), client.HasLabels{v1alpha1.AutoPromotionLabel})
		if all := autos.all(); err != nil || len(list.Items) == 0 {
			return fmt.Errorf("no Experiment was made (%w): %s", err, all[len(all)-1].Status.Message)
		}
		return nil
	})
	return rollout{in.world, record(in.world, &v1alpha1.ExperimentList{}, &list.Items[0])}, autos
}

const chartValues = `
dashboard: {address: "", url: "https://gavel.example"}
webhooks: {allow: [127.0.0.1/32]}
prometheus: {config: {timeout: 25s}}
notifications: {shared: [{slack: {secretRef: {name: operators}}}]}
`

func TestChart(t *testing.T) {
	t.Parallel()
	for _, roleKind := range []string{"ClusterRole", "Role"} {
		t.Run(roleKind, func(t *testing.T) {
			w := shared.newWorld(t)
			values := chartValues
			if roleKind == "Role" {
				values += "namespaces: [" + w.namespace + "]"
			}
			in := w.install(values)
			viewer, steerer := in.holderOf(roleKind, "view"), in.holderOf(roleKind, "steer")
			team, operators := w.slackSecret(w.namespace, "slack"), w.slackSecret(in.home, "operators")
			pod := in.runPod()
			s := w.istioService(healthy)
			e := gated()
			e.Spec.Notifications = toSlack("slack")
			r, autos := in.promoteAutomatically(e)

			name := r.awaitReason("AwaitingApproval").Name
			w.says(0, "canary v2", "status", name, viewer)
			w.says(2, "patch", "pause", name, viewer)
			eventually(t, func() error { return w.command(gavelPath, "approve", name, "-n", w.namespace, steerer).Run() })
			w.checkEvents(r.endsAs(v1alpha1.Promoted), "Normal Promoted")
			w.awaitOnly(s.load, "v2")
			team.await(t, "approved by steer")
			team.await(t, "Promoted")
			team.await(t, "https://gavel.example/experiments/")
			operators.await(t, "Promoted")
			eventually(t, func() error {
				if replicas := w.get(deploymentKind, app+"-v1").Object["spec"].(map[string]any)["replicas"]; replicas != int64(0) {
					return fmt.Errorf("the old version has %v replicas", replicas)
				}
				return nil
			})
			checkHealth(t, autos.all(), "Progressing", "Healthy")
			in.checkOtherNamespaceIsOutOfReach()
			if refused := pod.log("forbidden"); refused != "" {
				t.Errorf("the controller lacks a right:\n%s", refused)
			}
			pod.kill()
			in.helm("", "uninstall", in.home)
		})
	}
}

// neighbour is another team's route. The usual VirtualService of a namespace can delegate to it.
const neighbour = `
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: theirs}
spec:
  http:
    - route:
        - {destination: {host: model.%[1]s.svc.cluster.local, subset: v1}, weight: 100}
        - {destination: {host: model.%[1]s.svc.cluster.local, subset: v2}, weight: 0}
`

func (in installation) checkOtherNamespaceIsOutOfReach() {
	t, other := in.t, *in.world
	other.namespace = in.kube.Namespace(t)
	other.apply(fmt.Sprintf(neighbour, in.namespace))
	before, theirs := other.get(virtualServiceKind, "theirs"), in.slackSecret(other.namespace, "theirs")
	in.apply(fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: delegating}
spec: {hosts: [model], http: [{delegate: {name: theirs, namespace: %s}}]}`, other.namespace))
	naming := func(route, secret string) *v1alpha1.Experiment {
		e := inShard(in.namespace, lingering())
		e.Name, e.Namespace = strings.ReplaceAll(route, "/", "-"), in.namespace
		e.Spec.Routing.Istio.VirtualService, e.Spec.Notifications = v1alpha1.Reference(route), toSlack(v1alpha1.Name(secret))
		return e
	}

	foreign := other.namespace + "/theirs"
	if err := in.client.Create(t.Context(), naming("ours", foreign)); err == nil || !strings.Contains(err.Error(), foreign) {
		t.Errorf("a Secret's name with a namespace gave %v", err)
	}
	for _, route := range []string{"theirs", foreign, "delegating"} {
		r := in.start(naming(route, "theirs"))
		r.endsAs(v1alpha1.Failed)
		r.awaitNow("a failed delivery", func(s v1alpha1.ExperimentStatus) bool {
			return slices.ContainsFunc(s.Deliveries, func(d v1alpha1.Delivery) bool { return strings.Contains(d.Error, "not found") })
		})
	}
	if theirs.has("") || other.get(virtualServiceKind, "theirs").GetResourceVersion() != before.GetResourceVersion() {
		t.Error("the other namespace's Secret or route was used")
	}
}

func TestPlainManifestsAreAccepted(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"namespace.yaml", "gavel.yaml"} {
		text, err := os.ReadFile("../../../deploy/manifests/" + path)
		noError(t, err)
		shared.kube.Apply(t, "", string(text))
	}
}
