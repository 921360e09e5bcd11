package main

import (
	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/prospect"
)

// subjectFlags say where a command that looks ahead at a rollout finds its objects and its policies.
type subjectFlags struct {
	objects  objectsFlag
	policies policyFlags
}

func (f *subjectFlags) bind(cmd *cobra.Command) {
	f.objects.bind(cmd)
	f.policies.bind(cmd)
}

func (f *subjectFlags) rollout(cmd *cobra.Command, g *globals, word string) (manifest.Rollout, error) {
	if f.policies.path == "-" && (word == "-" || f.objects.path == "-") {
		return manifest.Rollout{}, errTwoInputs
	}
	return f.objects.rollout(cmd, g, word)
}

// open returns the Experiment that a word stands for, or the next one of its AutoPromotion, under its policies,
// and the file of objects if there is one. Hidden says that the user may not read all the policies.
func (f *subjectFlags) open(
	cmd *cobra.Command, g *globals, word string,
) (p prospect.Prospect, file *offline.File, hidden bool, err error) {
	r, err := f.rollout(cmd, g, word)
	if err != nil {
		return p, nil, false, err
	}
	return f.prospectOf(cmd, g, r)
}

func (f *subjectFlags) prospectOf(
	cmd *cobra.Command, g *globals, r manifest.Rollout,
) (p prospect.Prospect, file *offline.File, hidden bool, err error) {
	var namespace *string
	if r.Experiment != nil {
		namespace = &r.Experiment.Namespace
	} else {
		namespace = &r.AutoPromotion.Namespace
	}
	objects, file, err := f.objects.reader(cmd, g, namespace)
	if err != nil {
		return p, nil, false, err
	}
	policies, hidden, err := f.policies.read(cmd, g, *namespace, file != nil)
	if err != nil {
		return p, nil, false, err
	}
	if p = (prospect.Prospect{Experiment: r.Experiment, Rules: r.Rules, Objects: objects}); r.Experiment == nil {
		checked, restore := autopromotion.ForChecks(r.AutoPromotion, policies)
		if p, err = prospect.Of(cmd.Context(), objects, checked); err != nil {
			return p, nil, false, err
		}
		restore(&p.Experiment.Spec)
	}
	return p.Under(policies), file, hidden, nil
}
