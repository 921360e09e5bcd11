package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

type previewFlags struct {
	subjectFlags
	weight string
	step   int
}

// objectList is a Kubernetes List.
type objectList struct {
	APIVersion string                       `json:"apiVersion"`
	Kind       string                       `json:"kind"`
	Items      []*unstructured.Unstructured `json:"items"`
}

func newPreview(g *globals) *cobra.Command {
	flags := &previewFlags{}
	cmd := &cobra.Command{
		Use:   "preview EXPERIMENT --weight N",
		Short: "Show the routing objects as they would be at a weight",
		Long: `Preview shows what Gavel would write to give the canary a weight, or a step's traffic, and changes nothing.
It prints a diff, or with -o json a List of the whole objects that would change. It runs none of the checks.`,
		Example: "  gavel preview examples/seldon-canary/experiment.yaml --weight 30 --objects examples/seldon-canary/mended.yaml",
		Args:    cli.Args(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return runPreview(cmd, g, flags, args[0]) },
	}
	flags.bind(cmd)
	cmd.Flags().StringVar(&flags.weight, "weight", "", "the canary's `percentage`, from 0 to 100")
	cmd.Flags().IntVar(&flags.step, "step", 0, "in place of a weight, a step of the plan, counted from 1")
	return cmd
}

func runPreview(cmd *cobra.Command, g *globals, flags *previewFlags, path string) error {
	byStep := cmd.Flags().Changed("step")
	if byStep == cmd.Flags().Changed("weight") {
		return errors.New("pass either --weight or --step")
	}
	var want routing.Traffic
	if !byStep {
		weight, err := parseWeight(flags.weight)
		if err != nil {
			return err
		}
		want.Weight = weight
	}
	s, err := flags.open(cmd, g, path)
	if err == nil {
		err = s.policyFault(cmd)
	}
	if err != nil {
		return err
	} else if s.Alone {
		return fmt.Errorf("%s serves, and there is no candidate to give traffic to", s.Experiment.Spec.Baseline.Version)
	}
	var pick routing.Pick
	if byStep {
		if flags.step < 1 || flags.step > len(s.Rules.Steps) {
			return fmt.Errorf("--step %d is not one of the plan's %d steps", flags.step, len(s.Rules.Steps))
		}
		want, pick = s.Rules.Plan.Steps[flags.step-1].Traffic, s.Rules.Steps[flags.step-1].Pick
	}
	checker := preflight.Checker{Routers: wire.Router, Objects: s.Objects}
	router, err := checker.Begun(cmd.Context(), s.Experiment.Namespace, s.Rules, spec.NewRun(s.Experiment.Spec), pick)
	if err != nil {
		return err
	}
	changes, err := offline.Preview(cmd.Context(), router, s.Objects, want)
	if err != nil {
		return err
	}
	for _, change := range changes {
		if change.Before != nil {
			change.Before.SetManagedFields(nil)
		}
		change.After.SetManagedFields(nil)
	}
	if !g.output.JSON {
		return printDiff(cmd.OutOrStdout(), changes)
	}
	list := objectList{APIVersion: "v1", Kind: "List", Items: []*unstructured.Unstructured{}}
	for _, change := range changes {
		list.Items = append(list.Items, change.After)
	}
	return cli.WriteJSON(cmd.OutOrStdout(), list)
}

func parseWeight(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || math.IsNaN(percent) {
		return 0, fmt.Errorf("--weight %q is not a percentage from 0 to 100", text)
	}
	if err := steps.CheckWeight(percent); err != nil {
		return 0, fmt.Errorf("--weight %w", err)
	}
	return percent, nil
}

// yamlOf gives no text for the nil that stands before a new object.
func yamlOf(object *unstructured.Unstructured) ([]byte, error) {
	if object == nil {
		return nil, nil
	}
	return yaml.Marshal(object.Object)
}

func printDiff(w io.Writer, changes []routing.Change) error {
	if len(changes) == 0 {
		_, err := fmt.Fprintln(w, "Nothing would change.")
		return err
	}
	for _, change := range changes {
		before, err := yamlOf(change.Before)
		if err != nil {
			return err
		}
		after, err := yamlOf(change.After)
		if err != nil {
			return err
		}
		name := printable.Line(fmt.Sprintf("%s/%s/%s", change.After.GetKind(), change.After.GetNamespace(), change.After.GetName()))
		if _, err := io.WriteString(w, udiff.Unified("a/"+name, "b/"+name, string(before), string(after))); err != nil {
			return err
		}
	}
	return nil
}
