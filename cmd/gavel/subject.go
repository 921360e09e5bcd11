package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/internal/steering"
)

// subject is an Experiment as it is written, or the next one of an AutoPromotion, under its policies.
type subject struct {
	prospect.Prospect
	// file is nil unless the objects come from one.
	file *offline.File
	// hidden says that the user may not read all the policies.
	hidden bool
}

// subjectFlags say where a command that looks ahead at a rollout finds its objects and its policies.
type subjectFlags struct {
	objects  objectsFlag
	policies policyFlags
}

func (f *subjectFlags) bind(cmd *cobra.Command) {
	f.objects.bind(cmd)
	f.policies.bind(cmd)
}

// rollout reads a file's Experiment or AutoPromotion. Where there is no such file,
// the word may name one in the cluster.
func (f *subjectFlags) rollout(cmd *cobra.Command, g *globals, word string) (manifest.Rollout, error) {
	if f.objects.path == "-" && word == "-" || f.policies.path == "-" && (word == "-" || f.objects.path == "-") {
		return manifest.Rollout{}, errTwoInputs
	}
	r, err := manifest.ReadRollout(word, cmd.InOrStdin(), autopromotion.Validate)
	kind, _ := steering.CutKind(word)
	// A service's chart or source is often in a folder of its name.
	absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR)
	if !absent || kind == "" && strings.ContainsAny(word, `./\`) {
		return r, err
	}
	switch n, notFound := g.find(cmd, word); {
	case notFound != nil && kind == "":
		return r, fmt.Errorf("%w, and %w", err, notFound)
	case notFound != nil:
		return r, notFound
	case n.auto != nil:
		r.AutoPromotion = n.auto.Latest
		return r, autopromotion.Validate(r.AutoPromotion.Spec)
	default:
		r.Experiment = n.experiment.Latest
		r.Rules, err = spec.Compile(r.Experiment.Spec)
		return r, err
	}
}

// open finds the subject that a word stands for.
func (f *subjectFlags) open(cmd *cobra.Command, g *globals, word string) (subject, error) {
	r, err := f.rollout(cmd, g, word)
	if err != nil {
		return subject{}, err
	}
	return f.subjectOf(cmd, g, r)
}

func (f *subjectFlags) subjectOf(cmd *cobra.Command, g *globals, r manifest.Rollout) (subject, error) {
	var namespace *string
	if r.Experiment != nil {
		namespace = &r.Experiment.Namespace
	} else {
		namespace = &r.AutoPromotion.Namespace
	}
	objects, file, err := f.objects.reader(cmd, g, namespace)
	if err != nil {
		return subject{}, err
	}
	policies, hidden, err := f.policies.read(cmd, g, *namespace, file != nil)
	if err != nil {
		return subject{}, err
	}
	p := prospect.Prospect{Experiment: r.Experiment, Rules: r.Rules, Objects: objects}
	if r.Experiment == nil {
		checked, restore := autopromotion.ForChecks(r.AutoPromotion, policies)
		if p, err = prospect.Of(cmd.Context(), objects, checked); err != nil {
			return subject{}, err
		}
		restore(&p.Experiment.Spec)
	}
	return subject{p.Under(policies), file, hidden}, nil
}
