package emissary

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

var (
	moduleKind         = routing.MappingKind.GroupVersion().WithKind("Module")
	consulResolverKind = routing.MappingKind.GroupVersion().WithKind("ConsulResolver")

	builtInConsulResolvers = []string{"consul", "consul-endpoint"}
	notInStatsName         = regexp.MustCompile(`[^0-9A-Za-z_]`)
)

// installation is what, beside a Mapping, decides the name of its Envoy cluster in statistics.
type installation struct {
	// local says that Emissary runs in the Mappings' namespace.
	local                    bool
	modules, consulResolvers []unstructured.Unstructured
}

func readInstallation(ctx context.Context, objects routing.Reader, namespace string) (in installation, err error) {
	services, err := listVisible(ctx, objects, routing.ServiceKind, namespace)
	if err != nil {
		return in, err
	}
	// Emissary finds its own Service by this label.
	in.local = slices.ContainsFunc(services, func(service unstructured.Unstructured) bool {
		return strings.EqualFold(service.GetLabels()["app.kubernetes.io/component"], "ambassador-service")
	})
	if in.modules, err = listVisible(ctx, objects, moduleKind, ""); err != nil {
		return in, err
	}
	in.consulResolvers, err = listVisible(ctx, objects, consulResolverKind, "")
	return in, err
}

// listVisible takes a kind that is not installed, or that the reader may not see, to have no further objects.
func listVisible(
	ctx context.Context, objects routing.Reader, kind schema.GroupVersionKind, namespace string,
) ([]unstructured.Unstructured, error) {
	list, err := objects.List(ctx, kind, namespace)
	if err != nil && !object.Hidden(err) && !object.Absent(err) {
		return nil, fmt.Errorf("listing %ss: %w", kind.Kind, err)
	}
	return list, nil
}

// qualifies reports whether Emissary appends the Mapping's namespace to a host name that has no dot.
func (in installation) qualifies(m mapping) bool {
	var config object.Fields
	if module := findFor(m, in.modules, "ambassador"); module != nil {
		config = object.Map(module.Object, "spec", "config")
	}
	resolver := cmp.Or(object.String(m.spec, "resolver"), object.String(config, "resolver"))
	consul := slices.Contains(builtInConsulResolvers, resolver) || findFor(m, in.consulResolvers, resolver) != nil
	return !in.local && !consul && !object.Bool(config, "use_ambassador_namespace_for_service_resolution")
}

// findFor returns the object of this name that the Mapping's Emissary reads, or nil.
func findFor(m mapping, list []unstructured.Unstructured, name string) *unstructured.Unstructured {
	for i := range list {
		if list[i].GetName() == name && m.sharesEmissary(&list[i]) {
			return &list[i]
		}
	}
	return nil
}

// upstream returns a Mapping's service as Emissary normalises it: a host in lower case, and any port.
func (in installation) upstream(m mapping) (scheme, address string) {
	service := object.String(m.spec, "service")
	if !strings.Contains(service, "://") {
		service = "//" + strings.TrimPrefix(service, "//")
	}
	parsed, err := url.Parse(service)
	if err != nil {
		return "", object.String(m.spec, "service")
	}
	host := strings.ToLower(parsed.Hostname())
	switch {
	case strings.Contains(host, ":"):
		host = "[" + host + "]"
	case !strings.Contains(host, ".") && host != "localhost" && in.qualifies(m):
		host += "." + m.raw.GetNamespace()
	}
	if port := strings.TrimLeft(parsed.Port(), "0"); port != "" {
		host += ":" + port
	}
	return parsed.Scheme, host
}

// statsName is the cluster's alt_stat_name. Unlike the cluster's own name it is never shortened,
// and has no cluster_tag.
func (in installation) statsName(m mapping) string {
	_, address := in.upstream(m)
	return cmp.Or(object.String(m.spec, "stats_name"), notInStatsName.ReplaceAllString(address, "_"))
}

// clusterKey is equal for Mappings to which Emissary gives one cluster. Maps print in order of key.
func (in installation) clusterKey(m mapping) string {
	scheme, address := in.upstream(m)
	key := fmt.Sprintf("%q %q", scheme, address)
	fields := []string{"cluster_tag", "tls", "circuit_breakers", "load_balancer"}
	if scheme == "https" || m.spec["tls"] != nil {
		fields = append(fields, "host_rewrite")
	}
	for _, field := range fields {
		key += fmt.Sprintf(" %v", m.spec[field])
	}
	return key
}

func (in installation) backend(m mapping) routing.Backend {
	return routing.Backend{Service: m.Host.Name, Namespace: m.Host.Namespace, Port: m.Port, Cluster: in.statsName(m)}
}

// checkStats refuses groups whose requests Envoy would not count under one name for each version.
func (in installation) checkStats(groups []*group, all []mapping) error {
	baseline, canary := groups[0].of(split.Baseline), groups[0].of(split.Canary)
	if name := in.statsName(baseline); name == in.statsName(canary) {
		return fault.Errorf(fault.SameVersion,
			"Mappings %s and %s both count their requests under the cluster %s, "+
				"so metrics cannot tell the versions apart; give each its own service and stats_name",
			baseline.raw.GetName(), canary.raw.GetName(), name)
	}
	for _, side := range []split.Side{split.Baseline, split.Canary} {
		first := groups[0].of(side)
		for _, g := range groups {
			m := g.of(side)
			name, key := in.statsName(m), in.clusterKey(m)
			if name != in.statsName(first) {
				return fault.Errorf(fault.AmbiguousDestination,
					"Mappings %s and %s count one version's requests under two clusters, "+
						"and only %s would be judged; give both the same stats_name",
					first.raw.GetName(), m.raw.GetName(), in.statsName(first))
			}
			clashes := func(other mapping) bool { return in.clusterKey(other) == key && in.statsName(other) != name }
			if i := slices.IndexFunc(all, clashes); i >= 0 {
				return fault.Errorf(fault.AmbiguousDestination,
					"Mappings %s and %s share a cluster, "+
						"which takes the stats_name of whichever Emissary reads first; give each its own cluster_tag",
					m.raw.GetName(), all[i].raw.GetName())
			}
		}
	}
	return nil
}
