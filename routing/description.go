package routing

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Description is what the rest of Gavel knows of a router. Each router's package exports one.
// What a router can do with a route, such as mirror or count pods, shows in the optional interfaces that it has.
type Description struct {
	// Name is the router's key in spec.routing and in the chart's rbac.routers. Title names it in messages.
	Name, Title string
	// Preset is the default of telemetry.preset.
	Preset string

	// Patches, PatchesStatus and Reads are the kinds that it uses besides Services, Deployments and pods.
	// The chart grants these rights and no others.
	Patches, PatchesStatus, Reads []schema.GroupVersionKind

	// Revisions says that the versions are revisions, which the router finds as a Resolver. Any other is an Inspector.
	Revisions bool
	// OwnsReplicas says that an operator sets the replicas of the versions' Deployments.
	OwnsReplicas bool

	// AtLeastOneOf names the options of which a spec must set one.
	AtLeastOneOf []string
	// PerVersion names the options that hold for one pair of versions, and so have no place in a template.
	PerVersion []string

	// New builds a router from its part of spec.routing.
	New func(target Target, options json.RawMessage) (Router, error)
}

// FromJSON makes a Description's New of a constructor whose options have the field names of the API type.
func FromJSON[Options any](build func(Target, Options) Router) func(Target, json.RawMessage) (Router, error) {
	return func(target Target, text json.RawMessage) (Router, error) {
		var options Options
		if err := json.Unmarshal(text, &options); err != nil {
			return nil, err
		}
		return build(target, options), nil
	}
}
