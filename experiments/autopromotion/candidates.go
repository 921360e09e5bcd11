package autopromotion

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

var digits = regexp.MustCompile(`[0-9]+`)

// deployed is one version, with the Deployments that run it.
type deployed struct {
	version string
	created time.Time
	ready   bool
	// running holds its Deployments that are not scaled to zero.
	running []appsv1.Deployment
}

// releases returns the selected Deployments' versions, newest first.
func (p *pass) releases(ctx context.Context) ([]deployed, error) {
	objects, err := p.Objects.List(ctx, routing.DeploymentKind, p.auto.Namespace)
	if err != nil {
		return nil, fmt.Errorf("listing Deployments: %w", err)
	}
	var deployments []appsv1.Deployment
	for _, object := range objects {
		if !p.selector.Matches(labels.Set(object.GetLabels())) || object.GetDeletionTimestamp() != nil {
			continue
		}
		var d appsv1.Deployment
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &d); err != nil {
			return nil, fmt.Errorf("reading Deployment %s: %w", object.GetName(), err)
		}
		deployments = append(deployments, d)
	}
	return groupByVersion(deployments, p.versionLabel())
}

func (p *pass) versionLabel() string {
	return cmp.Or(p.auto.Spec.Template.Spec.Routing.PodLabel, "version")
}

func groupByVersion(deployments []appsv1.Deployment, label string) ([]deployed, error) {
	var all []deployed
	for _, d := range deployments {
		version := d.Spec.Template.Labels[label]
		if version == "" {
			return nil, fmt.Errorf("the pods of Deployment %s have no %q label; add it, or narrow candidates.deployments", d.Name, label)
		}
		i := slices.IndexFunc(all, func(r deployed) bool { return r.version == version })
		if i < 0 {
			i, all = len(all), append(all, deployed{version: version, created: d.CreationTimestamp.Time})
		}
		r := &all[i]
		if d.CreationTimestamp.Time.Before(r.created) {
			r.created = d.CreationTimestamp.Time
		}
		if ptr.Deref(d.Spec.Replicas, 1) > 0 {
			r.ready = (r.ready || len(r.running) == 0) && isReady(d)
			r.running = append(r.running, d)
		}
	}
	slices.SortFunc(all, func(a, b deployed) int {
		return cmp.Or(b.created.Compare(a.created), strings.Compare(padNumbers(b.version), padNumbers(a.version)))
	})
	return all, nil
}

// deployedAs returns the zero value for a version that has no Deployment.
func deployedAs(releases []deployed, version string) deployed {
	if i := slices.IndexFunc(releases, func(r deployed) bool { return r.version == version }); i >= 0 {
		return releases[i]
	}
	return deployed{}
}

// isReady holds while an autoscaler adds pods, but not while the pods are being replaced.
func isReady(d appsv1.Deployment) bool {
	s := d.Status
	available := slices.ContainsFunc(s.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionTrue
	})
	replacing := s.UpdatedReplicas > 0 && s.UpdatedReplicas < s.Replicas
	return s.ReadyReplicas > 0 && !replacing && (available || s.ReadyReplicas >= ptr.Deref(d.Spec.Replicas, 1))
}

// olderThan goes by creation time. That is kept only to the second, so within
// one second names that differ in nothing but their numbers go by those.
func (r deployed) olderThan(other deployed) bool {
	if !r.created.Equal(other.created) {
		return r.created.Before(other.created)
	}
	return digits.ReplaceAllString(r.version, "0") == digits.ReplaceAllString(other.version, "0") &&
		padNumbers(r.version) < padNumbers(other.version)
}

// padNumbers makes v9 sort before v10.
func padNumbers(name string) string {
	return digits.ReplaceAllStringFunc(name, func(number string) string { return fmt.Sprintf("%020s", number) })
}

// newest returns the newest ready version that has not been tried and is no older than the given ones, or "".
// It does not fall back to a version that a tried one has overtaken.
func newest(releases []deployed, tried []v1alpha1.TriedVersion, over ...string) string {
	for _, r := range releases {
		outcome := outcomeOf(tried, r.version)
		overtaken := slices.ContainsFunc(releases, func(other deployed) bool {
			return (slices.Contains(over, other.version) || outcome != v1alpha1.OutcomeRetry && outcomeOf(tried, other.version) != "") && r.olderThan(other)
		})
		if r.ready && mayTry(outcome) && !overtaken && !slices.Contains(over, r.version) {
			return r.version
		}
	}
	return ""
}

// untried returns a ready version that has had no run and whose Deployment has been edited, or "".
// A new version that is put into an old Deployment looks like that.
func untried(releases []deployed, tried []v1alpha1.TriedVersion, serving string) string {
	edited := func(d appsv1.Deployment) bool { return d.Generation > 1 }
	for _, r := range releases {
		if r.ready && r.version != serving && outcomeOf(tried, r.version) == "" && slices.ContainsFunc(r.running, edited) {
			return r.version
		}
	}
	return ""
}
