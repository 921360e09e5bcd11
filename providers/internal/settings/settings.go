// Package settings reads the YAML file that says how to reach a store.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/config"
	"go.yaml.in/yaml/v4"

	"github.com/gavel-judge/gavel/internal/formats/suggest"
	"github.com/gavel-judge/gavel/internal/formats/textfile"
)

// maxMiB leaves room for a bundle of certificates given in place.
const maxMiB = 1

// Load reads a file into a struct. It refuses fields that it does not know, and its errors repeat no value.
func Load[T any](path string, into *T) error {
	return textfile.ReadYAML(path, strings.NewReader(""), maxMiB, func(documents []*yaml.Node) error {
		if len(documents) == 0 {
			return errors.New("the file holds no settings")
		} else if len(documents) > 1 {
			return errors.New("the file holds several YAML documents; keep one")
		}
		root := reflect.TypeFor[T]()
		if err := check(root, "the file", documents[0], root); err != nil {
			return err
		}
		return textfile.AtLine(documents[0].Decode(into))
	})
}

// check decodes one value at a time, to name the field at fault.
// It drops the decoder's errors, which repeat values, and those may be secrets.
func check(root reflect.Type, name string, node *yaml.Node, t reflect.Type) error {
	if t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			if err := check(root, "an item of "+name, item, t.Elem()); err != nil {
				return err
			}
		}
	}
	fields, members := fieldsOf(t), map[string]yaml.Node{}
	target := reflect.New(t).Interface()
	if len(fields) > 0 {
		target = &members
	}
	if node.Decode(target) != nil {
		return fmt.Errorf("line %d: expected %s for %.100s", node.Line, describeType(t), name)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value, field := members[name], cmp.Or(fields[name], fields[anyName])
		if field == nil {
			hint := suggest.Hint(name, slices.Collect(maps.Keys(fields)))
			if hasField(root, name) {
				hint = "it belongs at another level"
			}
			key, _ := textfile.Member(node, name)
			return fmt.Errorf("line %d: unknown field %.100q; %s", cmp.Or(key, &value).Line, name, hint)
		}
		if err := check(root, name, &value, field); err != nil {
			return err
		}
	}
	return nil
}

// anyName stands for the keys of a map, which the user chooses.
const anyName = ""

// fieldsOf returns the types of a mapping's values by their keys, or nothing for another kind of value.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	switch t.Kind() {
	case reflect.Pointer:
		return fieldsOf(t.Elem())
	case reflect.Map:
		fields[anyName] = t.Elem()
	case reflect.Struct:
		for field := range t.Fields() {
			if name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); option == "inline" {
				maps.Copy(fields, fieldsOf(field.Type))
			} else if name != "" && name != "-" {
				fields[name] = field.Type
			}
		}
	}
	return fields
}

// hasField looks at every level.
func hasField(t reflect.Type, name string) bool {
	for key, field := range fieldsOf(t) {
		if key == name || hasField(field, name) {
			return true
		}
	}
	return false
}

func describeType(t reflect.Type) string {
	if len(fieldsOf(t)) > 0 {
		return "fields (name: value)"
	}
	return cmp.Or(map[reflect.Type]string{
		reflect.TypeFor[time.Duration]():     "a duration with its unit, such as 30s,",
		reflect.TypeFor[config.URL]():        "a valid URL",
		reflect.TypeFor[config.TLSVersion](): "a version such as TLS12",
	}[t], map[reflect.Kind]string{
		reflect.Bool: "true or false", reflect.Slice: "a list",
		reflect.Int: "a whole number", reflect.Int64: "a whole number",
	}[t.Kind()], "text")
}
