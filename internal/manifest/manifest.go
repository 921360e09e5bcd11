// Package manifest reads Kubernetes objects from the YAML or JSON files that users give to commands.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/gavel-judge/gavel/internal/textfile"
)

// Limits on one file.
const (
	maxBytes  = 8 << 20
	maxDepth  = 64
	maxValues = 1 << 20 // with aliases expanded
)

// document is one object, with the node that knows its lines.
type document struct {
	object *unstructured.Unstructured
	node   *yaml.Node
}

// Objects reads every object of a file, or of stdin for the path "-". A List gives its items.
func Objects(path string, stdin io.Reader) ([]*unstructured.Unstructured, error) {
	file, err := textfile.Open(path, stdin)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	documents, err := parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	objects := make([]*unstructured.Unstructured, len(documents))
	for i, d := range documents {
		objects[i] = d.object
	}
	return objects, nil
}

func parse(r io.Reader) ([]document, error) {
	nodes, err := parseNodes(r)
	var documents []document
	for i := 0; err == nil && i < len(nodes); i++ {
		documents, err = appendObjects(documents, nodes[i])
	}
	return documents, err
}

// parseNodes returns the YAML documents of a file.
func parseNodes(r io.Reader) ([]*yaml.Node, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxBytes:
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", maxBytes>>20)
	}
	var nodes []*yaml.Node
	budget := maxValues
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, err
		}
		if err := prepare(&root, 0, &budget); err != nil {
			return nil, err
		}
		nodes = append(nodes, root.Content...)
	}
}

// prepare enforces the limits, and makes dates and keys text, as JSON has them.
func prepare(node *yaml.Node, depth int, budget *int) error {
	*budget--
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: nested deeper than the limit of %d levels", node.Line, maxDepth)
	case *budget < 0:
		return fmt.Errorf("line %d: more than the limit of %d values, with aliases expanded", node.Line, maxValues)
	case node.Kind == yaml.AliasNode:
		return prepare(node.Alias, depth+1, budget)
	}
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if child.Kind == yaml.ScalarNode && (child.Tag == "!!timestamp" || isKey && child.Tag != "!!merge") {
			child.Tag = "!!str"
		}
		if err := prepare(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func appendObjects(documents []document, node *yaml.Node) ([]document, error) {
	if node.Tag == "!!null" {
		return documents, nil
	}
	if items := child(node, "items"); items != nil && child(node, "spec") == nil {
		for _, item := range items.Content {
			var err error
			if documents, err = appendObjects(documents, item); err != nil {
				return nil, err
			}
		}
		return documents, nil
	}
	if child(node, "apiVersion") == nil || child(node, "kind") == nil {
		return nil, fmt.Errorf("line %d: not a Kubernetes object: it needs apiVersion and kind", node.Line)
	}
	var fields map[string]any
	if err := node.Decode(&fields); err != nil {
		return nil, err
	}
	// The way through JSON gives numbers the types that unstructured objects need.
	object := &unstructured.Unstructured{}
	data, err := json.Marshal(fields)
	if err == nil {
		err = kjson.Unmarshal(data, &object.Object)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: the object has no JSON form: %w", node.Line, err)
	}
	return append(documents, document{object, node}), nil
}

// child returns the value of a mapping's key, or nil.
func child(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}
