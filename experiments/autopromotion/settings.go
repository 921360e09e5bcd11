package autopromotion

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/schedule"
	"github.com/gavel-judge/gavel/experiments/spec"
)

const (
	defaultScaleDownAfter = "10m"
	defaultHistoryLimit   = 7
)

// settings is a compiled spec.
type settings struct {
	// times is nil without a schedule, and selector when the router finds the versions.
	times    *schedule.Schedule
	selector labels.Selector

	deadline, settle, scaleDownAfter time.Duration
}

// compile checks the template too, so that a fault in it shows at once and not in the night.
func compile(s v1alpha1.AutoPromotionSpec) (settings, error) {
	var c settings
	rules, err := spec.Compile(v1alpha1.ExperimentSpec{
		Baseline: v1alpha1.Version{Version: "baseline"}, Canary: v1alpha1.Version{Version: "canary"}, RolloutSpec: s.Template.Spec,
	})
	if err != nil {
		return c, fmt.Errorf("spec.template.%w", err)
	}
	c.settle = rules.Plan.Settle
	switch routing := s.Template.Spec.Routing; {
	case routing.Emissary != nil && *routing.Emissary != v1alpha1.EmissaryRouting{}:
		return c, errors.New("spec.template.spec.routing.emissary: leave out mapping and canaryMapping, which change with each version")
	case routing.Seldon != nil && s.ScaleDown != nil:
		return c, errors.New("spec.scaleDown: Seldon's operator would scale its Deployments up again; remove the predictor instead")
	}
	if s.Schedule != "" {
		times, err := schedule.Parse(s.Schedule, s.TimeZone)
		if err != nil {
			return c, fmt.Errorf("spec.%w", err)
		}
		c.times = &times
	}
	if c.deadline, err = time.ParseDuration(string(cmp.Or(s.StartingDeadline, "0s"))); err != nil {
		return c, fmt.Errorf("spec.startingDeadline: %w", err)
	}
	if s.ScaleDown != nil {
		if c.scaleDownAfter, err = time.ParseDuration(string(cmp.Or(s.ScaleDown.After, defaultScaleDownAfter))); err != nil {
			return c, fmt.Errorf("spec.scaleDown.after: %w", err)
		}
	}
	if c.selector, err = compileSelector(s); err != nil {
		return c, fmt.Errorf("spec.candidates.deployments: %w", err)
	}
	return c, nil
}

func compileSelector(s v1alpha1.AutoPromotionSpec) (labels.Selector, error) {
	routing, deployments := s.Template.Spec.Routing, s.Candidates.Deployments
	switch revisions := routing.Knative != nil || routing.KServe != nil; {
	case revisions && deployments != nil:
		return nil, errors.New("leave it out with Knative and KServe, whose revisions are the versions")
	case revisions:
		return nil, nil
	case deployments == nil:
		return nil, errors.New("required, except with Knative and KServe")
	}
	selector, err := metav1.LabelSelectorAsSelector(deployments)
	if err == nil && selector.Empty() {
		err = errors.New("empty, so it would select every Deployment of the namespace")
	}
	return selector, err
}
