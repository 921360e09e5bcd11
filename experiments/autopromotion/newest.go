package autopromotion

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
)

// What the command line asks about an AutoPromotion, without a controller.

// Validate says why the controller would refuse a spec. An error starts with the field's path.
func Validate(s v1alpha1.AutoPromotionSpec) error {
	check := compile
	if s.Workload != nil {
		check = compileWorkload
	}
	_, err := check(s)
	return err
}

// Deployed is a version, with its containers' images if it is a workload's.
type Deployed struct {
	Version string
	Images  []string
}

func (d Deployed) String() string {
	if len(d.Images) == 0 {
		return d.Version
	}
	return fmt.Sprintf("%s (%s)", d.Version, strings.Join(d.Images, ", "))
}

// readOnly lets a pass survey objects that cannot be written.
type readOnly struct{ routing.Reader }

func (readOnly) Write(context.Context, routing.Change) (*unstructured.Unstructured, error) {
	return nil, errors.ErrUnsupported
}

// List takes a file's Deployments for all that there are.
func (r readOnly) List(
	ctx context.Context, kind schema.GroupVersionKind, namespace string,
) ([]unstructured.Unstructured, error) {
	objects, err := r.Reader.List(ctx, kind, namespace)
	if kind == routing.DeploymentKind && errors.Is(err, routing.ErrNotCovered) {
		err = nil
	}
	return objects, err
}

func onlooker(routers preflight.Routers, objects routing.Reader, auto *v1alpha1.AutoPromotion) (*pass, error) {
	settings, err := compile(auto.Spec)
	r := &reconciler{Options: Options{Routers: routers, Objects: readOnly{objects}}}
	return &pass{reconciler: r, settings: settings, auto: auto, status: auto.Status.DeepCopy()}, err
}

// Next returns the versions of the run in progress, or else of the next one, of an AutoPromotion without a workload.
// The candidate need not be ready yet. It is empty if there is none.
func Next(
	ctx context.Context, routers preflight.Routers, objects routing.Reader, auto *v1alpha1.AutoPromotion,
) (serving, candidate string, err error) {
	if run := auto.Status.Active; run != nil {
		return run.Baseline, run.Canary, nil
	}
	p, err := onlooker(routers, objects, auto)
	if err != nil {
		return "", "", err
	}
	if serving, candidate, err = p.survey(ctx); err != nil || candidate != "" || p.selector == nil {
		return serving, candidate, err
	}
	releases, err := p.releases(ctx)
	for i := range releases {
		releases[i].ready = len(releases[i].running) > 0
	}
	return serving, newest(releases, p.status.Tried, serving), err
}

// Newest returns the version that was deployed last, ready or not, whether or not the controller has seen it.
// A Wait finding says that it has no name yet. An Error finding beside a version says that it will never be ready.
func Newest(
	ctx context.Context, routers preflight.Routers, objects routing.Reader, auto *v1alpha1.AutoPromotion,
) (Deployed, error) {
	if w := auto.Spec.Workload; w != nil {
		deployment, err := objects.Get(ctx, routing.DeploymentKind, auto.Namespace, string(w.Deployment))
		if err != nil {
			return Deployed{}, err
		}
		return Deployed{workload.VersionOf(deployment), workload.ImagesOf(deployment)}, nil
	}
	p, err := onlooker(routers, objects, auto)
	if err != nil {
		return Deployed{}, err
	}
	newest := p.newestDeployment
	if p.selector == nil {
		newest = p.newestRevision
	}
	version, err := newest(ctx)
	return Deployed{Version: version}, err
}

func (p *pass) newestDeployment(ctx context.Context) (string, error) {
	releases, err := p.releases(ctx)
	if err != nil {
		return "", err
	} else if len(releases) == 0 {
		return "", errors.New("no Deployment matches candidates.deployments")
	}
	// The newest Deployment's outcome is an earlier one if the release went into an older Deployment.
	newest := releases[0].version
	if edited := untried(releases[1:], p.status.Tried, p.status.Serving); edited != "" &&
		(newest == p.status.Serving || !mayTry(outcomeOf(p.status.Tried, newest))) {
		return "", fmt.Errorf("%s is untried and is no candidate, as its Deployment is older than that of %s; "+
			"give each release a new Deployment, or name a version with --version", edited, newest)
	}
	return newest, nil
}

func (p *pass) newestRevision(ctx context.Context) (string, error) {
	router, err := p.partToTry(ctx)
	creator, creates := router.(routing.Creator)
	if err != nil {
		return "", err
	} else if !creates {
		return "", errors.New("this router cannot find versions by itself; set candidates.deployments")
	}
	revision, err := creator.Created(ctx, p.Objects)
	if err != nil || p.status.Active != nil {
		return revision, err
	}
	return revision, p.checkUnedited(ctx, router, revision)
}

// checkUnedited finds an edit of the template that has come after the last run, and has no revision yet.
func (p *pass) checkUnedited(ctx context.Context, router routing.Router, revision string) error {
	name := fmt.Sprintf("%s-%d", p.auto.Name, p.status.Runs)
	last, err := p.Objects.Get(ctx, v1alpha1.GroupVersion.WithKind("Experiment"), p.auto.Namespace, name)
	templated, hasTemplate := router.(routing.Templated)
	if err != nil || !hasTemplate {
		return client.IgnoreNotFound(err)
	}
	canary, _, _ := unstructured.NestedString(last.Object, "status", "run", "canary", "version")
	judged, _, _ := unstructured.NestedString(last.Object, "status", "run", "template")
	template, err := templated.Template(ctx, p.Objects)
	if err == nil && canary == revision && judged != "" && judged != template {
		return finding.Finding{
			Code: "CanaryNotReady", Severity: finding.Wait,
			Message: fmt.Sprintf("the template has changed since %s was judged, and has no revision yet", revision),
		}
	}
	return err
}
