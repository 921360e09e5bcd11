package emissary

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

var hostKind = routing.MappingKind.GroupVersion().WithKind("Host")

// groupFields are those on which the Mappings of a group must agree, or Emissary drops the one that it reads second.
var groupFields = []string{
	"bypass_auth", "circuit_breakers", "cluster_idle_timeout_ms", "cluster_max_connection_lifetime_ms",
	"connect_timeout_ms", "host_redirect", "host_regex", "keepalive", "labels", "load_balancer", "method_regex",
	"prefix_exact", "prefix_regex",
}

// emissaries returns the IDs of the installations that read an object.
func emissaries(raw *unstructured.Unstructured) []string {
	ids, _, _ := unstructured.NestedStringSlice(raw.Object, "spec", "ambassador_id")
	if len(ids) == 0 {
		return []string{cmp.Or(object.String(raw.Object, "spec", "ambassador_id"), "default")}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func (m mapping) sharesEmissary(other *unstructured.Unstructured) bool {
	theirs := emissaries(other)
	return slices.ContainsFunc(emissaries(m.raw), func(id string) bool { return slices.Contains(theirs, id) })
}

func (m mapping) hostname() string {
	return cmp.Or(object.String(m.spec, "hostname"), object.String(m.spec, "host"),
		object.String(m.spec, "headers", ":authority"))
}

// groupedByLabels reports whether the labels by which Hosts select the Mapping decide its group,
// as they do from Emissary 3.8.
func (m mapping) groupedByLabels() bool {
	return m.hostname() == "" || object.Bool(m.spec, "host_regex") && m.spec["hostname"] == nil
}

// selectors returns those of the Hosts' selectors that decide the Mapping's group.
func (m mapping) selectors(hosts []unstructured.Unstructured) []string {
	if !m.groupedByLabels() {
		return nil
	}
	var matching []string
	for i, host := range hosts {
		selector := object.Map(host.Object, "spec", "mappingSelector")
		if len(selector) == 0 {
			selector = object.Map(host.Object, "spec", "selector") // its older name
		}
		wanted := labels.Set(object.Strings(selector, "matchLabels"))
		if len(wanted) > 0 && m.sharesEmissary(&hosts[i]) &&
			wanted.AsSelectorPreValidated().Matches(labels.Set(m.raw.GetLabels())) {
			matching = append(matching, wanted.String())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(matching)))
}

// trait is one of the things that put a Mapping in its group.
type trait struct{ name, value string }

// traits are equal for the Mappings of a group. Maps print in order of key.
func (m mapping) traits(hosts []unstructured.Unstructured) []trait {
	headers := maps.Clone(object.Map(m.spec, "headers"))
	delete(headers, ":authority")
	traits := []trait{
		{"ambassador_id", fmt.Sprint(emissaries(m.raw))},
		{"hostname", m.hostname()},
		{"prefix", object.String(m.spec, "prefix")},
		{"method", object.String(m.spec, "method")},
		{"precedence", fmt.Sprint(m.precedence())},
		{"headers", fmt.Sprintf("%q", headers)},
	}
	for _, field := range []string{"regex_headers", "query_parameters", "regex_query_parameters"} {
		traits = append(traits, trait{field, fmt.Sprintf("%q", object.Map(m.spec, field))})
	}
	return append(traits, trait{"the labels by which Hosts select them", fmt.Sprint(m.selectors(hosts))})
}

// refuseApart names what keeps two groups from being one.
func refuseApart(baseline, canary mapping, hosts []unstructured.Unstructured) error {
	ours, theirs := baseline.traits(hosts), canary.traits(hosts)
	i := slices.IndexFunc(ours, func(t trait) bool { return !slices.Contains(theirs, t) })
	return fault.Errorf(fault.SplitIgnored,
		"Mappings %s and %s differ in %s (%q and %q), "+
			"so each is alone and gets all of its requests whatever its weight; make them the same",
		baseline.raw.GetName(), canary.raw.GetName(), ours[i].name, ours[i].value, theirs[i].value)
}

// checkAgreement refuses a group from which Emissary may drop a Mapping.
// That depends on the order in which it reads them.
func (g *group) checkAgreement() error {
	first := g.mappings[0]
	for _, m := range g.mappings[1:] {
		for _, field := range groupFields {
			if !reflect.DeepEqual(first.spec[field], m.spec[field]) {
				return fault.Errorf(fault.SplitIgnored,
					"Mappings %s and %s differ in %s, so Emissary may drop one and give the other all the requests; "+
						"give both the same %[3]s",
					first.raw.GetName(), m.raw.GetName(), field)
			}
		}
	}
	return nil
}
