package manifest

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/formats/textfile"
)

// Experiment reads the one Experiment of a file, or of stdin for the path "-", and compiles it.
// It refuses what the API server or the controller would, and names the line. Other kinds are passed over.
func Experiment(path string, stdin io.Reader) (experiment *v1alpha1.Experiment, rules *spec.Rules, err error) {
	err = read(path, stdin, func(documents []document) error {
		d, err := only(documents, "Experiment")
		if err == nil {
			experiment, rules, err = experimentOf(d)
		}
		return err
	})
	return experiment, rules, err
}

func experimentOf(d document) (*v1alpha1.Experiment, *spec.Rules, error) {
	experiment := &v1alpha1.Experiment{}
	err := decode(d.object.Object, experimentSchema(), experiment)
	if err == nil {
		err = required("spec", experiment.Spec.RolloutSpec, experiment.Spec.Release == nil)
	}
	if err != nil {
		return nil, nil, withLine(d.node, err)
	}
	rules, err := spec.Compile(experiment.Spec)
	if err != nil {
		return nil, nil, withLine(d.node, err)
	}
	return experiment, rules, nil
}

// required stands for the CEL rules that ask for a service and a router.
func required(path string, s v1alpha1.RolloutSpec, service bool) error {
	switch {
	case s.Routing == v1alpha1.Routing{}:
		return fmt.Errorf("%s.routing: required", path)
	case service && s.Service == "":
		return fmt.Errorf("%s.service: required", path)
	}
	return nil
}

// only returns the one object of the first of these kinds that the file has, without its status.
func only(documents []document, kinds ...string) (document, error) {
	for _, kind := range kinds {
		found := slices.DeleteFunc(slices.Clone(documents), func(d document) bool {
			return d.object.GroupVersionKind() != v1alpha1.GroupVersion.WithKind(kind)
		})
		if len(found) > 1 {
			return document{}, fmt.Errorf("lines %d and %d each start an %s; give a file with one",
				found[0].node.Line, found[1].node.Line, kind)
		} else if len(found) == 1 {
			delete(found[0].object.Object, "status") // as the API server does on apply
			return found[0], nil
		}
	}
	wanted := strings.Join(kinds, " or ")
	if len(documents) == 0 {
		return document{}, fmt.Errorf("the file holds no %s: it is empty", wanted)
	}
	var others []string
	for _, d := range documents[:min(len(documents), 3)] {
		others = append(others,
			fmt.Sprintf("kind %s of %s on line %d", d.object.GetKind(), d.object.GetAPIVersion(), d.node.Line))
	}
	return document{},
		fmt.Errorf("the file holds no %s of %s; found %s", wanted, v1alpha1.GroupVersion, strings.Join(others, ", "))
}

// withLine puts the line in front of an error that starts with a field's path, or the nearest parent's line.
func withLine(node *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	path, _, _ := strings.Cut(err.Error(), ": ")
	line := node.Line
	for _, name := range strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		index, notIndex := strconv.ParseUint(name, 10, 31)
		if key, value := textfile.Member(node, name); key != nil {
			node, line = value, key.Line
		} else if notIndex == nil && node.Kind == yaml.SequenceNode && int(index) < len(node.Content) {
			node, line = node.Content[index], node.Content[index].Line
		} else {
			break
		}
	}
	return fmt.Errorf("line %d: %w", line, err)
}
