package prometheus

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

// naming is how series name their Service. Istio writes three labels for it, and meshes drop some to save space.
type naming int

const (
	byNamespaceAndName naming = iota
	byHost
	byNameAlone
)

// namings are tried in this order, until one finds series.
var namings = []naming{byNamespaceAndName, byHost, byNameAlone}

type service struct{ namespace, name string }

// serviceAt reads a host as callers write it, such as reviews.shop.svc.cluster.local.
func serviceAt(host string) (service, bool) {
	parts := strings.Split(host, ".")
	if len(parts) == 2 || len(parts) > 2 && parts[2] == "svc" {
		return service{parts[1], parts[0]}, true
	}
	return service{}, false
}

// scope returns matchers that cover the series of the services.
func (n naming) scope(services []service) []promql.Matcher {
	var namespaces, names, hosts []string
	for _, s := range services {
		namespaces, names = append(namespaces, s.namespace), append(names, s.name)
		hosts = append(hosts, regexp.QuoteMeta(s.name+"."+s.namespace)+`(\.svc(\..+)?)?`)
	}
	switch n {
	case byHost:
		slices.Sort(hosts)
		return []promql.Matcher{{Label: hostLabel, Operator: promql.Match, Value: strings.Join(slices.Compact(hosts), "|")}}
	case byNameAlone:
		// A series that names a namespace in any way is another's, or an earlier naming would have found it.
		return []promql.Matcher{
			promql.OneOf(serviceLabel, names...), promql.Is(namespaceLabel, ""), {Label: hostLabel, Operator: promql.Match, Value: `[^.]*`},
		}
	}
	return []promql.Matcher{promql.OneOf(namespaceLabel, namespaces...), promql.OneOf(serviceLabel, names...)}
}

// labels returns those that service reads.
func (n naming) labels() []string {
	switch n {
	case byHost:
		return []string{hostLabel}
	case byNameAlone:
		return []string{serviceLabel, workloadNamespaceLabel}
	}
	return []string{namespaceLabel, serviceLabel}
}

// service returns the Service of a row. One that tells of no namespace is taken to be in the given one.
func (n naming) service(labels store.Labels, namespace string) service {
	switch n {
	case byHost:
		s, _ := serviceAt(labels.Get(hostLabel))
		return s
	case byNameAlone:
		if known := told(labels, workloadNamespaceLabel); known != "" {
			namespace = known
		}
		return service{namespace, labels.Get(serviceLabel)}
	}
	return service{labels.Get(namespaceLabel), labels.Get(serviceLabel)}
}
