package autopromotion

import (
	"maps"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/policy"
)

// InstanceLabel is not passed on, since a GitOps tool that tracks its objects by it would prune the Experiment.
const InstanceLabel = "app.kubernetes.io/instance"

// ExperimentLabels are those of an AutoPromotion's Experiments. Policies select it by them too.
func ExperimentLabels(auto *v1alpha1.AutoPromotion) map[string]string {
	// The AutoPromotion's labels keep its Experiments in its own controller's shard.
	labels := map[string]string{}
	maps.Copy(labels, auto.Labels)
	delete(labels, InstanceLabel)
	maps.Copy(labels, auto.Spec.Template.Metadata.Labels)
	labels[v1alpha1.AutoPromotionLabel] = auto.Name
	return labels
}

// underPolicies gives the template its effective spec, so that a policy's destinations hear of what rolls unjudged.
// The result shares its memory with the AutoPromotion.
func underPolicies(auto *v1alpha1.AutoPromotion, policies policy.Set) *v1alpha1.AutoPromotion {
	effective := *auto
	terms := policies.Covering(auto.Namespace, ExperimentLabels(auto))
	own := v1alpha1.ExperimentSpec{RolloutSpec: auto.Spec.Template.Spec}
	effective.Spec.Template.Spec = policy.Apply(auto.Namespace, own, terms).Spec.RolloutSpec
	return &effective
}

// ForChecks gives the template the telemetry that it will be judged with, on which the checks of a workload depend.
// Restore takes that out of a spec that was made from the result, since an Experiment applies its policies itself.
func ForChecks(
	auto *v1alpha1.AutoPromotion, policies policy.Set,
) (checked *v1alpha1.AutoPromotion, restore func(*v1alpha1.ExperimentSpec)) {
	own, effective := auto.Spec.Template.Spec.Telemetry, underPolicies(auto, policies).Spec.Template.Spec.Telemetry
	checked = new(*auto)
	checked.Spec.Template.Spec.Telemetry = effective
	return checked, func(made *v1alpha1.ExperimentSpec) {
		found := made.Telemetry.Preset
		if made.Telemetry = own; effective.Preset == "" {
			made.Telemetry.Preset = found
		}
	}
}
