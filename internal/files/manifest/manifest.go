// Package manifest reads Kubernetes objects from the YAML or JSON files that users give to commands.
package manifest

import (
	"encoding/json"
	"fmt"
	"io"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/gavel-judge/gavel/internal/formats/textfile"
)

// maxMiB is the limit on one file: room for several objects of the largest size that the API server stores.
const maxMiB = 8

// document is one object, with the node that knows its lines.
type document struct {
	object *unstructured.Unstructured
	node   *yaml.Node
}

// read hands use the objects of a file, and puts the file's name in front of an error.
func read(path string, stdin io.Reader, use func([]document) error) error {
	return textfile.ReadYAML(path, stdin, maxMiB, func(nodes []*yaml.Node) error {
		documents, err := objectsOf(nodes)
		if err != nil {
			return err
		}
		return use(documents)
	})
}

// Objects reads every object of a file, or of stdin for the path "-". A List gives its items.
func Objects(path string, stdin io.Reader) (objects []*unstructured.Unstructured, err error) {
	err = read(path, stdin, func(documents []document) error {
		for _, d := range documents {
			objects = append(objects, d.object)
		}
		return nil
	})
	return objects, err
}

// tagAsJSON makes text of dates, keys and a << that is no key, as JSON has them.
func tagAsJSON(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if child.Kind == yaml.ScalarNode && (child.Tag == "!!timestamp" || isKey != (child.Tag == "!!merge")) {
			child.Tag = "!!str"
		}
		tagAsJSON(child)
	}
}

func objectsOf(nodes []*yaml.Node) (documents []document, err error) {
	for _, node := range nodes {
		has := func(name string) bool { key, _ := textfile.Member(node, name); return key != nil }
		switch _, items := textfile.Member(node, "items"); {
		case node.Tag == "!!null":
		case items != nil && !has("spec"):
			listed, err := objectsOf(items.Content)
			if err != nil {
				return nil, err
			}
			documents = append(documents, listed...)
		case !has("apiVersion") || !has("kind"):
			return nil, fmt.Errorf("line %d: not a Kubernetes object: it needs apiVersion and kind", node.Line)
		default:
			fields, err := fieldsOf(node)
			if err != nil {
				return nil, err
			}
			documents = append(documents, document{&unstructured.Unstructured{Object: fields}, node})
		}
	}
	return documents, nil
}

// fieldsOf decodes a mapping. The way through JSON gives numbers the types that unstructured objects need.
func fieldsOf(mapping *yaml.Node) (fields map[string]any, err error) {
	tagAsJSON(mapping)
	var decoded map[string]any
	// ReadYAML has checked the keys, which the library would do pair by pair.
	if err := mapping.Load(&decoded, yaml.WithUniqueKeys(false)); err != nil {
		return nil, textfile.AtLine(err)
	}
	data, err := json.Marshal(decoded)
	if err == nil {
		err = kjson.Unmarshal(data, &fields)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: the object has no JSON form: %w", mapping.Line, err)
	}
	return fields, nil
}
