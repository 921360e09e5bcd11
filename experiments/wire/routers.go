// Package wire is the one place that turns the names in an Experiment into routers.
package wire

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
	"github.com/gavel-judge/gavel/routing/istio"
	"github.com/gavel-judge/gavel/routing/knative"
	"github.com/gavel-judge/gavel/routing/kserve"
	"github.com/gavel-judge/gavel/routing/replicas"
	"github.com/gavel-judge/gavel/routing/seldon"
)

// Routers has one line for each router, in the order in which messages name them.
var Routers = []routing.Description{
	istio.Description,
	gatewayapi.Description,
	knative.Description,
	kserve.Description,
	seldon.Description,
	emissary.Description,
	ingressnginx.Description,
	replicas.Description,
}

// Choice is the router that a spec names, with its options.
type Choice struct {
	routing.Description
	options json.RawMessage
}

// Choose finds the one router that a spec names. An error starts with the field's path.
func Choose(r v1alpha1.Routing) (Choice, error) {
	text, _ := json.Marshal(r) // it came from JSON
	options := fieldsOf(text)
	var names []string
	var chosen []Choice
	for _, d := range Routers {
		if names = append(names, d.Name); options[d.Name] != nil {
			chosen = append(chosen, Choice{d, options[d.Name]})
		}
	}
	if len(chosen) != 1 {
		return Choice{}, fmt.Errorf("spec.routing: set exactly one of %s", printable.Series(names))
	}
	if r.KServe != nil && r.KServe.Mode == "Standard" {
		chosen[0].Preset = gatewayapi.Description.Preset // KServe's own HTTPRoute divides the requests
	}
	return chosen[0], nil
}

// Router returns the router that a spec names.
func Router(r v1alpha1.Routing, target routing.Target) (routing.Router, error) {
	c, err := Choose(r)
	if err != nil {
		return nil, err
	}
	return c.New(target, c.options)
}

// Check refuses options that are missing.
func (c Choice) Check() error {
	if c.AtLeastOneOf != nil && c.countSet(c.AtLeastOneOf) == 0 {
		return fmt.Errorf("spec.routing.%s.%s: required", c.Name, c.AtLeastOneOf[0])
	}
	return nil
}

// CheckTemplate refuses the options that cannot hold for every version to come.
func (c Choice) CheckTemplate() error {
	if c.countSet(c.PerVersion) > 0 {
		return fmt.Errorf("spec.routing.%s: leave out %s, which change with each version", c.Name, printable.Series(c.PerVersion))
	}
	return nil
}

func (c Choice) countSet(names []string) int {
	options := fieldsOf(c.options)
	return len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return options[name] == nil }))
}

func fieldsOf(object json.RawMessage) (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(object, &fields) // it came from a struct
	return fields
}

// WithRevisions names the routers whose versions are revisions, for a message.
func WithRevisions() string {
	var titles []string
	for _, d := range Routers {
		if d.Revisions {
			titles = append(titles, d.Title)
		}
	}
	return printable.Series(titles)
}
