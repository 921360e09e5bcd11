package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
)

// objectsFlag names a file of routing objects to read in place of a cluster.
type objectsFlag struct{ path string }

func (o *objectsFlag) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.path, "objects", "", `read the routing objects from this file, "-" for standard input, and not from the cluster`)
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
