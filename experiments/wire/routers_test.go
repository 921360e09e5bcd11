package wire_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/routing"
)

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// Options reach a router by name, so a misspelt field would be dropped in silence.
func TestEachRouterOfTheAPIIsDescribedAndGetsEachOption(t *testing.T) {
	var keys []string
	for field := range reflect.TypeFor[v1alpha1.Routing]().Fields() {
		if field.Type.Kind() != reflect.Pointer {
			continue
		}
		keys = append(keys, keyOf(field))
		var spec v1alpha1.Routing
		options := reflect.New(field.Type.Elem())
		reflect.ValueOf(&spec).Elem().FieldByIndex(field.Index).Set(options)
		plain, err := wire.Router(spec, routing.Target{})
		if err != nil {
			t.Fatalf("%s: %v", field.Name, err)
		}
		d, _ := wire.Choose(spec)
		_, resolves := plain.(routing.Resolver)
		_, inspects := plain.(routing.Inspector)
		if resolves != d.Revisions || inspects == d.Revisions {
			t.Errorf("%s: Revisions is %t, but Resolver %t and Inspector %t", d.Name, d.Revisions, resolves, inspects)
		}
		named := slices.Concat(d.AtLeastOneOf, d.PerVersion)
		for option, value := range options.Elem().Fields() {
			named = slices.DeleteFunc(named, func(name string) bool { return name == keyOf(option) })
			if value.Kind() == reflect.Slice {
				value.Set(reflect.MakeSlice(value.Type(), 1, 1))
				value.Index(0).SetString("a")
			} else {
				value.SetString("Standard") // a mode, and as good as any other name
			}
			if router, err := wire.Router(spec, routing.Target{}); err != nil || reflect.DeepEqual(router, plain) {
				t.Errorf("%s ignores %s (error: %v)", d.Name, keyOf(option), err)
			}
			value.SetZero()
		}
		if len(named) > 0 {
			t.Errorf("%s describes options that the API lacks: %q", d.Name, named)
		}
	}
	if len(keys) != len(wire.Routers) {
		t.Errorf("the API has %q, and %d routers are described", keys, len(wire.Routers))
	}
}
