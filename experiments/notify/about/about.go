// Package about finds what a rollout's messages say of its service: the images, the commit, the owner and the runbook.
package about

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

const (
	// readTimeout is short, because a decision waits for these reads and stands without them.
	readTimeout = 2 * time.Second
	// These are above real use, and keep a status small.
	maxImages, maxText, maxLink = 8, 256, 900
)

// The keys, best first. Each may be an annotation or a label.
var (
	appVersionKeys = []string{"app.kubernetes.io/version", "org.opencontainers.image.version"}
	commitKeys     = []string{"org.opencontainers.image.revision"}
	ownerKeys      = []string{"a8r.io/owner", "owner", "team"}
	chatKeys       = []string{"a8r.io/chat"}
	repositoryKeys = []string{"a8r.io/repository", "org.opencontainers.image.source"}
	runbookKeys    = []string{"a8r.io/runbook", "runbook_url"}
)

// Reader reads each object when it is asked, since Gavel's caches hold no pod specs.
// What it cannot read is left out of its answer.
type Reader struct{ Cluster client.Reader }

// Experiment describes a rollout whose canary's pods come from these Deployments.
// The answer is not complete if asking again may find more.
func (r Reader) Experiment(
	ctx context.Context, e *v1alpha1.Experiment, deployments []string,
) (about *v1alpha1.About, complete bool) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	s := &search{Reader: r, namespace: e.Namespace}
	s.takeVersion(e)
	for _, name := range deployments {
		s.takeWorkload(s.get(ctx, "apps/v1", "Deployment", name))
	}
	if routing := e.Spec.Routing; len(deployments) == 0 && (routing.Knative != nil || routing.KServe != nil) {
		_, canary := e.Versions()
		s.takeWorkload(s.get(ctx, "serving.knative.dev/v1", "Revision", canary))
	}
	if e.Spec.Release != nil {
		// The copy lacks the annotations of the team's Deployment, whose template is the new one.
		s.takeVersion(s.get(ctx, "apps/v1", "Deployment", string(e.Spec.Baseline.Deployment)))
	}
	s.takeTeam(s.get(ctx, v1alpha1.GroupVersion.String(), "AutoPromotion", e.Labels[v1alpha1.AutoPromotionLabel]))
	s.takeTeam(s.get(ctx, "v1", "Service", string(e.Spec.Service)))
	return s.result(e.Status.About), !s.unanswered
}

// AutoPromotion describes an AutoPromotion, with the template that its Deployment has now.
func (r Reader) AutoPromotion(ctx context.Context, auto *v1alpha1.AutoPromotion) *v1alpha1.About {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	s := &search{Reader: r, namespace: auto.Namespace}
	template := auto.Spec.Template.Metadata
	s.takeVersion(&metav1.ObjectMeta{Labels: template.Labels, Annotations: template.Annotations})
	if w := auto.Spec.Workload; w != nil {
		s.takeWorkload(s.get(ctx, "apps/v1", "Deployment", string(w.Deployment)))
	}
	s.takeTeam(auto)
	s.takeTeam(s.get(ctx, "v1", "Service", string(auto.Service())))
	return s.result(auto.Status.About)
}

// search keeps the first value that it finds for each field.
type search struct {
	Reader
	namespace string
	found     v1alpha1.About
	// unanswered says that a read has failed for a cause that may pass, such as a busy API server.
	unanswered bool
}

// result keeps what was known of the team if a read has failed. What was known of the version may be another one's.
func (s *search) result(known *v1alpha1.About) *v1alpha1.About {
	if f := &s.found; s.unanswered && known != nil {
		f.Owner, f.Chat = cmp.Or(f.Owner, known.Owner), cmp.Or(f.Chat, known.Chat)
		f.Repository, f.Runbook = cmp.Or(f.Repository, known.Repository), cmp.Or(f.Runbook, known.Runbook)
	}
	if reflect.ValueOf(s.found).IsZero() {
		return nil
	}
	return new(s.found)
}

// get returns an empty object for one that cannot be read.
func (s *search) get(ctx context.Context, apiVersion, kind, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	if name == "" {
		return object
	}
	if err := s.Cluster.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, object); err != nil {
		lasts := apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || meta.IsNoMatchError(err)
		s.unanswered = s.unanswered || !lasts
		return &unstructured.Unstructured{}
	}
	return object
}

// takeWorkload takes a Deployment, or a Knative Revision, which is its own pod template.
func (s *search) takeWorkload(workload *unstructured.Unstructured) {
	pod := workload
	if template, found, _ := unstructured.NestedMap(workload.Object, "spec", "template"); found {
		pod = &unstructured.Unstructured{Object: template}
	}
	s.takeVersion(pod)
	s.takeVersion(workload)
	containers, _, _ := unstructured.NestedSlice(pod.Object, "spec", "containers")
	for _, container := range containers {
		fields, _ := container.(map[string]any)
		image, _ := fields["image"].(string)
		if image = text(image); image != "" && len(s.found.Images) < maxImages && !slices.Contains(s.found.Images, image) {
			s.found.Images = append(s.found.Images, image)
		}
	}
}

// takeVersion takes an object that belongs to the new version.
func (s *search) takeVersion(object metav1.Object) {
	f := &s.found
	f.AppVersion = cmp.Or(f.AppVersion, first(object, appVersionKeys, text))
	f.Commit = cmp.Or(f.Commit, first(object, commitKeys, text))
	s.takeTeam(object)
}

// takeTeam takes an object that outlasts the versions, and so may name another one's commit.
func (s *search) takeTeam(object metav1.Object) {
	f := &s.found
	f.Owner, f.Chat = cmp.Or(f.Owner, first(object, ownerKeys, text)), cmp.Or(f.Chat, first(object, chatKeys, text))
	f.Repository = cmp.Or(f.Repository, first(object, repositoryKeys, link))
	f.Runbook = cmp.Or(f.Runbook, first(object, runbookKeys, link))
}

func first(object metav1.Object, keys []string, clean func(string) string) string {
	annotations, labels := object.GetAnnotations(), object.GetLabels()
	for _, key := range keys {
		if value := cmp.Or(clean(annotations[key]), clean(labels[key])); value != "" {
			return value
		}
	}
	return ""
}

func text(value string) string {
	return fmt.Sprintf("%.*s", maxText, strings.TrimSpace(printable.Line(value)))
}

// linkEscape has the characters that would end a link in a chat service's markup or in HTML.
var linkEscape = strings.NewReplacer(" ", "%20", "<", "%3C", ">", "%3E", "|", "%7C", `"`, "%22", "`", "%60",
	"(", "%28", ")", "%29", "[", "%5B", "]", "%5D", `\`, "%5C")

// link returns an http or https address without its credentials, and nothing for any other text.
func link(value string) string {
	address, err := url.Parse(strings.TrimSpace(printable.Line(value)))
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return ""
	}
	address.User = nil
	if escaped := linkEscape.Replace(address.String()); len(escaped) <= maxLink {
		return escaped
	}
	return ""
}
