package manifest

import (
	"errors"
	"io"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/policy"
)

// Policies reads the RolloutPolicies of a file, or of stdin for the path "-". Other kinds are passed over.
// An error in a policy names its line.
func Policies(path string, stdin io.Reader) (policies []v1alpha1.RolloutPolicy, err error) {
	err = read(path, stdin, func(documents []document) error {
		for _, d := range documents {
			if d.object.GroupVersionKind() != v1alpha1.GroupVersion.WithKind("RolloutPolicy") {
				continue
			}
			var p v1alpha1.RolloutPolicy
			err := decode(d.object.Object, policySchema(), &p)
			if err == nil {
				err = policy.Validate(p.Spec)
			}
			if err != nil {
				return withLine(d.node, err)
			}
			policies = append(policies, p)
		}
		if len(policies) == 0 {
			return errors.New("the file holds no RolloutPolicy of " + v1alpha1.GroupVersion.String())
		}
		return nil
	})
	return policies, err
}
