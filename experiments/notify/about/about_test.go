package about

import (
	"context"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
)

const objects = `
apiVersion: v1
kind: Service
metadata:
  name: reviews
  labels: {app.kubernetes.io/version: "1.0"}
  annotations: {a8r.io/owner: "@sam", a8r.io/chat: "#reviews", a8r.io/runbook: "https://wiki.example/reviews"}
spec: {clusterIP: None}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviews
  annotations: {org.opencontainers.image.revision: 9f8d111, runbook_url: "javascript:alert(1)"}
spec:
  selector: {matchLabels: {app: reviews}}
  template:
    metadata: {labels: {app: reviews, team: shop}}
    spec: {containers: [{name: app, image: "reviews:2.1"}, {name: proxy, image: "proxy:7"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: copy}
spec:
  selector: {matchLabels: {app: copy}}
  template:
    metadata:
      labels: {app: copy, app.kubernetes.io/version: "2.1"}
      annotations: {org.opencontainers.image.source: "https://ci:hunter2@git.example/shop/reviews"}
    spec: {containers: [{name: app, image: "reviews:2.1"}]}
`

func TestTheNearestObjectHasTheWord(t *testing.T) {
	server := kubetest.StartFor(t, kubetest.Options{})
	namespace := server.Namespace(t)
	server.Apply(t, namespace, objects)
	reader := Reader{server.Client}
	check := func(got, want *v1alpha1.About) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	e := &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	describe := func(deployments []string) *v1alpha1.About {
		t.Helper()
		about, complete := reader.Experiment(t.Context(), e, deployments)
		if !complete {
			t.Errorf("the cluster has answered, and %+v is not complete", about)
		}
		return about
	}
	check(describe([]string{"absent"}), nil)

	// Neither the Service nor the baseline names the canary's version.
	e.Spec.Service, e.Spec.Baseline.Deployment = "reviews", "reviews"
	want := &v1alpha1.About{Owner: "@sam", Chat: "#reviews", Runbook: "https://wiki.example/reviews"}
	check(describe(nil), want)

	e.Spec.Release, e.Annotations = &v1alpha1.Release{}, map[string]string{"owner": "on\ncall"}
	want.Images, want.AppVersion, want.Commit, want.Owner = []string{"reviews:2.1"}, "2.1", "9f8d111", "on call"
	want.Repository = "https://git.example/shop/reviews"
	check(describe([]string{"copy"}), want)

	auto := &v1alpha1.AutoPromotion{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	auto.Spec.Workload = &v1alpha1.Workload{Deployment: "reviews"}
	auto.Annotations = map[string]string{"runbook_url": "https://wiki.example/a b"}
	check(reader.AutoPromotion(t.Context(), auto), &v1alpha1.About{
		Images: []string{"reviews:2.1", "proxy:7"}, Commit: "9f8d111", Owner: "shop", Runbook: "https://wiki.example/a%20b",
	})
}

// busy is a cluster that answers nothing in time.
type busy struct{ client.Reader }

func (busy) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return context.DeadlineExceeded
}

func TestABusyClusterLosesNothingOfTheTeam(t *testing.T) {
	want := &v1alpha1.About{Owner: "@sam", Chat: "#shop", Repository: "https://a.example", Runbook: "https://b.example"}
	known := want.DeepCopy()
	known.Images, known.AppVersion, known.Commit = []string{"reviews:2.0"}, "2.0", "9f8d111"

	e := &v1alpha1.Experiment{}
	e.Spec.Service, e.Status.About = "reviews", known
	got, complete := Reader{busy{}}.Experiment(t.Context(), e, nil)
	if diff := cmp.Diff(want, got); diff != "" || complete {
		t.Errorf("complete is %t: %s", complete, diff)
	}

	auto := &v1alpha1.AutoPromotion{}
	auto.Spec.Template.Spec.Service, auto.Status.About = "reviews", known
	if diff := cmp.Diff(want, Reader{busy{}}.AutoPromotion(t.Context(), auto)); diff != "" {
		t.Error(diff)
	}
}

func FuzzALinkIsAWebAddressThatEndsNoMarkup(f *testing.F) {
	for _, seed := range []string{
		"https://a.example/x?y=>|<!channel>", "HTTP://a.example/)[b](https://c", "//a.example", "data:text/html,x",
		"https://a.example/?\u202e\n\"", "https://a.example/" + strings.Repeat("x", 2000),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		got := link(value)
		web := strings.HasPrefix(got, "http://") || strings.HasPrefix(got, "https://")
		if got != "" && !web || len(got) > maxLink || strings.ContainsAny(got, ` <>|"()`) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("%q gives %q", value, got)
		}
	})
}
