package release

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// weightsKey is the annotation that holds, by Service, the weights that the team wrote.
const weightsKey = "gavel.dev/weights"

// Borrowed reports whether a release has changed a route's weights.
func Borrowed(route *unstructured.Unstructured) bool { return route.GetAnnotations()[weightsKey] != "" }

// Lent reports whether the release of one Service has.
func Lent(route *unstructured.Unstructured, service string) bool {
	return len(takeRecords(route.DeepCopy(), service)) > 0
}

// record is what the team wrote in one rule. Its place and the digest of its matches each find it after an edit.
type record struct {
	Rule    int    `json:"rule"`
	Matches string `json:"matches"`
	// Weights are null where the team wrote none.
	Weights []*int64 `json:"weights"`
	// Empty says that the team wrote an empty list where a mirror goes, as charts do.
	Empty bool `json:"empty,omitempty"`
}

// swapRecords stores a Service's records in a route, and returns those that it had.
func swapRecords(route *unstructured.Unstructured, service string, records []record) []record {
	annotations := route.GetAnnotations()
	text, annotated := annotations[weightsKey]
	if !annotated && len(records) == 0 {
		return nil
	}
	var all map[string][]record
	if json.Unmarshal([]byte(text), &all) != nil || all == nil {
		all = map[string][]record{} // without the records the shares still come back, in other numbers
	}
	former := all[service]
	if all[service] = records; len(records) == 0 {
		delete(all, service)
	}
	encoded, _ := json.Marshal(all) // numbers and strings
	object.Annotate(route, weightsKey, string(encoded), len(all) > 0)
	return former
}

func takeRecords(route *unstructured.Unstructured, service string) []record {
	return swapRecords(route, service, nil)
}

func (f Format) key(rule object.Fields) string { return object.Key("", object.Items(rule, f.Matches)) }

// record notes, in a shifted route, what the team wrote in the rules that have changed.
func (f Format) record(original, shifted *unstructured.Unstructured) {
	var records []record
	after := f.Rules(shifted)
	for i, rule := range f.Rules(original) {
		if object.Equal(rule, after[i]) {
			continue
		}
		mirrors, listed := rule[f.Mirrors].([]any)
		r := record{Rule: i, Matches: f.key(rule), Empty: listed && len(mirrors) == 0}
		for _, destination := range object.Items(rule, f.Destinations) {
			var written *int64
			if weight, ok := object.Int(destination, "weight"); ok {
				written = &weight
			}
			r.Weights = append(r.Weights, written)
		}
		records = append(records, r)
	}
	swapRecords(shifted, f.Target.Service, records)
}

// restore gives the canary's weight in a rule to the baseline. If the shares are then those of the record, so are
// the numbers. Otherwise the team has changed them, and they stay.
func (f Format) restore(rule object.Fields, ordinal int, records []record) {
	shares, destinations := f.shares(rule), object.Items(rule, f.Destinations)
	if !shares.Has(split.Canary) {
		return
	}
	if i := shares.Index(split.Canary); !shares.Has(split.Baseline) {
		f.Redirect(destinations[i], f.Target.Baseline.Destination.Host)
		shares[i].Side = split.Baseline
	}
	for i, share := range shares {
		if share.Side == split.Canary && share.Weight > 0 {
			to := partner(shares, i)
			shares[to].Weight = max(shares[to].Weight, 0) + share.Weight
			destinations[to]["weight"] = shares[to].Weight
		}
	}
	destinations, shares = split.Without(destinations, shares, split.Canary), split.Without(shares, shares, split.Canary)
	object.SetItems(rule, f.Destinations, destinations)

	key := f.key(rule)
	for _, finds := range []func(record) bool{
		func(r record) bool { return r.Matches == key && r.Rule == ordinal },
		func(r record) bool { return r.Matches == key },
		func(r record) bool { return r.Rule == ordinal },
	} {
		if i := slices.IndexFunc(records, func(r record) bool { return finds(r) && f.agrees(r, shares) }); i >= 0 {
			records[i].write(destinations)
			return
		}
	}
}

func (r record) write(destinations []object.Fields) {
	for i, weight := range r.Weights {
		if delete(destinations[i], "weight"); weight != nil {
			destinations[i]["weight"] = *weight
		}
	}
}

// agrees reports whether a record's weights divide requests just as the shares do.
func (f Format) agrees(r record, shares split.Split) bool {
	if len(r.Weights) != len(shares) {
		return false
	}
	recorded := make(split.Split, len(shares))
	for i, weight := range r.Weights {
		if recorded[i].Weight = f.Absent; weight != nil {
			recorded[i].Weight = *weight
		}
	}
	if len(shares) == 1 && f.Absent == 0 {
		return !recorded.Negative() // a lone destination gets everything
	}
	for i := range shares {
		if recorded[i].Weight*shares.Total() != shares[i].Weight*recorded.Total() {
			return false
		}
	}
	return (recorded.Total() > 0) == (shares.Total() > 0)
}
