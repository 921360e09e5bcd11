package manifest

import (
	"errors"
	"fmt"
	"io"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
)

// Rollout is an Experiment with its rules, or else an AutoPromotion.
type Rollout struct {
	Experiment    *v1alpha1.Experiment
	Rules         *spec.Rules
	AutoPromotion *v1alpha1.AutoPromotion
}

// ReadRollout reads a file as Experiment does. If it holds no Experiment, it reads the one AutoPromotion,
// which must also pass the controller's check.
func ReadRollout(path string, stdin io.Reader, check func(v1alpha1.AutoPromotionSpec) error) (r Rollout, err error) {
	err = read(path, stdin, func(documents []document) error {
		d, err := only(documents, "Experiment", "AutoPromotion")
		if err != nil {
			return err
		}
		if d.object.GetKind() == "Experiment" {
			r.Experiment, r.Rules, err = experimentOf(d)
			return err
		}
		r.AutoPromotion = &v1alpha1.AutoPromotion{}
		if err = decode(d.object.Object, autoPromotionSchema(), r.AutoPromotion); err == nil {
			err = checkRules(r.AutoPromotion)
		}
		if err == nil {
			err = check(r.AutoPromotion.Spec)
		}
		return withLine(d.node, err)
	})
	return r, err
}

// checkRules stands for the CEL rules of an AutoPromotion.
func checkRules(auto *v1alpha1.AutoPromotion) error {
	switch s := auto.Spec; {
	case len(auto.Name) > v1alpha1.LongestAutoPromotionName:
		return fmt.Errorf("metadata.name: may have at most %d characters", v1alpha1.LongestAutoPromotionName)
	case s.Schedule == "" && (s.TimeZone != "" || s.StartingDeadline != ""):
		return errors.New("spec.schedule: required with timeZone and startingDeadline")
	case s.ScaleDown != nil && s.Candidates.Deployments == nil:
		return errors.New("spec.scaleDown: needs candidates.deployments")
	case s.Workload != nil && s.Candidates.Deployments != nil:
		return errors.New("spec.candidates: set workload or candidates, not both")
	case s.Workload == nil:
		return required("spec.template.spec", s.Template.Spec, true)
	}
	return nil
}
