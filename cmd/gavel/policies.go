package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/policy"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/steering"
)

// policyFlags say where a command finds RolloutPolicies.
type policyFlags struct{ path, home string }

func bindHome(cmd *cobra.Command, home *string) {
	cmd.Flags().StringVar(home, "controller-namespace", "gavel-system",
		"the controller's namespace, whose RolloutPolicies cover the others")
}

func (f *policyFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "policies", "", "read the RolloutPolicies from this `file`, and not from the cluster")
	bindHome(cmd, &f.home)
}

// bindFile is for a command that reads no cluster.
func (f *policyFlags) bindFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "policies", "", "judge a recording under the RolloutPolicies in this `file`")
	bindHome(cmd, &f.home)
}

// policyFault is for a command that lists no findings. It says which policies it goes by, and fails on an invalid one.
func (s subject) policyFault(cmd *cobra.Command) error {
	for _, f := range s.Findings {
		if f.Code == rollout.ReasonInvalidPolicy {
			return errors.New(strings.TrimSuffix(f.Message, "."))
		}
	}
	if s.Policy != nil {
		remark(cmd, "Under RolloutPolicy "+strings.Join(s.Policy.Policies, " and ")+".")
	}
	if s.hidden {
		remark(cmd, "Not all of the cluster's RolloutPolicies could be read; --policies takes them from a file.")
	}
	return nil
}

// read returns the policies for a namespace. Hidden says that the user may not read them all.
func (f *policyFlags) read(
	cmd *cobra.Command, g *globals, namespace string, offline bool,
) (set policy.Set, hidden bool, err error) {
	if f.path == "" && cmd.Flags().Changed("policies") {
		return set, false, errors.New("--policies needs the name of a file")
	} else if f.path != "" {
		policies, err := manifest.Policies(f.path, cmd.InOrStdin())
		if err != nil {
			return set, false, err
		}
		for i := range policies {
			policies[i].Namespace = cmp.Or(policies[i].Namespace, namespace)
		}
		set = policy.NewSet(policies, f.home)
	}
	if offline {
		return set, false, nil
	}
	c, err := g.kube.Client()
	if err != nil {
		return set, false, err
	}
	if f.path == "" {
		policies, err := steering.Policies(cmd.Context(), c, namespace, f.home)
		if hidden = apierrors.IsForbidden(err); err != nil && !hidden {
			return set, false, err
		}
		set = policy.NewSet(policies, f.home)
	}
	var found corev1.Namespace
	known := c.Get(cmd.Context(), client.ObjectKey{Name: namespace}, &found) == nil
	set.NamespaceLabels = func(string) (map[string]string, bool) { return found.Labels, known }
	return set, hidden, nil
}
