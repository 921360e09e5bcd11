package workload

import (
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// DNSLabel turns a version such as V1.2 into a name such as v1-2.
func DNSLabel(version string) string {
	label := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(version))
	return strings.Trim(label[:min(len(label), 63)], "-")
}

// Picks reports whether a version names its destination, so that its own name is not used to find it.
func Picks(version routing.Version) bool {
	d := version.Destination
	return d.Host != "" || d.Subset != "" || d.Port != 0 || len(d.Headers) > 0
}

// Host is a Service's name and namespace. For a host outside the cluster, it is the whole name and no namespace.
type Host struct{ Name, Namespace string }

// ParseHost reads a short name, or a full one such as reviews.shop.svc.cluster.local.
func ParseHost(host, namespace string) Host {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	switch parts := strings.Split(host, "."); {
	case len(parts) == 1:
		return Host{host, namespace}
	case len(parts) > 3 && parts[2] == "svc":
		return Host{parts[0], parts[1]}
	}
	return Host{Name: host}
}

// ParseAddress reads what a resolver would: also name.namespace, a scheme and a port.
func ParseAddress(address, namespace string) (Host, int32) {
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	address, portText, _ := strings.Cut(address, ":")
	port, _ := strconv.ParseUint(portText, 10, 16) // none is 0
	if parts := strings.Split(strings.ToLower(address), "."); len(parts) == 2 || len(parts) == 3 && parts[2] == "svc" {
		return Host{parts[0], parts[1]}, int32(port)
	}
	return ParseHost(address, namespace), int32(port)
}

// Local returns the Service's name if it is in the given namespace, or else nothing.
func (h Host) Local(namespace string) string {
	if h.Namespace != namespace {
		return ""
	}
	return h.Name
}

// Side says whose a destination is, given a test of whether it holds a version.
func Side(target routing.Target, holds func(routing.Version) bool) split.Side {
	baseline, canary := holds(target.Baseline), holds(target.Canary)
	switch {
	case baseline && canary && Picks(target.Canary) && !Picks(target.Baseline):
		return split.Canary // what the user picked outranks what a name suggests
	case baseline:
		return split.Baseline
	case canary:
		return split.Canary
	}
	return split.Other
}

// Retiring returns the target with the named version in the canary's place.
func Retiring(target routing.Target, version string) routing.Target {
	if version == target.Baseline.Name {
		target.Baseline, target.Canary = target.Canary, target.Baseline
	} else if version != target.Canary.Name {
		target.Canary = routing.Version{Name: version}
	}
	return target
}
