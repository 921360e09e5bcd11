package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
)

// objectsFlag names a file of routing objects to read in place of a cluster.
type objectsFlag struct{ path string }

func (o *objectsFlag) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.path, "objects", "", `read the routing objects from this file, "-" for standard input, and not from the cluster`)
}

// rollout reads a file's Experiment or AutoPromotion. Where there is no such file,
// the word may name one in the cluster.
func (o *objectsFlag) rollout(cmd *cobra.Command, g *globals, word string) (manifest.Rollout, error) {
	if o.path == "-" && word == "-" {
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

// reader opens the file or the cluster, and settles the namespace. Where nothing else names one,
// the file's objects may.
func (o *objectsFlag) reader(
	cmd *cobra.Command, g *globals, namespace *string,
) (_ routing.Reader, file *offline.File, err error) {
	var objects []*unstructured.Unstructured
	if o.path == "" && cmd.Flags().Changed("objects") {
		return nil, nil, errors.New("--objects needs the name of a file")
	} else if o.path != "" {
		if objects, err = manifest.Objects(o.path, cmd.InOrStdin()); err != nil {
			return nil, nil, err
		}
	}
	if *namespace == "" && g.kube.Namespace == "" {
		*namespace = offline.Namespace(objects)
	}
	if *namespace, err = g.kube.NamespaceOr(*namespace); err != nil {
		return nil, nil, err
	}
	if o.path != "" {
		if file, err = offline.NewFile(objects, *namespace); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", o.path, err)
		}
		return file, file, nil
	}
	client, err := g.kube.Client()
	if err != nil {
		return nil, nil, fmt.Errorf("%w, or give the routing objects with --objects", err)
	}
	return cluster.NewStore(client, client), nil, nil
}
