package workload

import (
	"maps"
	"strings"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// Destination is one of the places to which a route sends requests.
type Destination struct {
	// Title names it in messages.
	Title string
	// Fields is its entry in the route, and Home the route's namespace.
	Fields object.Fields
	Home   string
	Host   Host
	// Service is the host's name if that is a Service of the target's namespace, or else nothing.
	Service string
	Subset  string
	Port    int32
	// Headers are the request headers that it sets, by lower-case name.
	Headers map[string]string
}

func (d Destination) String() string { return d.Title }

// Backend names the destination as telemetry does.
func (d Destination) Backend() routing.Backend {
	return routing.Backend{Service: d.Host.Name, Namespace: d.Host.Namespace, Port: d.Port}
}

// SameCluster reports whether two destinations reach the same pods and port.
func (d Destination) SameCluster(other Destination) bool {
	return d.Host == other.Host && d.Subset == other.Subset && d.Port == other.Port
}

// Is reports whether two destinations are the same, whatever their weights.
func (d Destination) Is(other Destination) bool {
	return d.SameCluster(other) && maps.Equal(d.Headers, other.Headers)
}

// Meets reports whether the destination has all that a version picks. The host is the pick's, as the router reads it.
func (d Destination) Meets(pick routing.Destination, host Host) bool {
	for name, value := range pick.Headers {
		if set, ok := d.Headers[strings.ToLower(name)]; !ok || set != value {
			return false
		}
	}
	return (pick.Host == "" || host == d.Host) && (pick.Subset == "" || pick.Subset == d.Subset) &&
		(pick.Port == 0 || pick.Port == d.Port)
}

// Leads reports whether a destination is a version's, in an API that has no subsets.
// With anyService, its Service need not be Related.
func (s Services) Leads(d Destination, version routing.Version, anyService bool) bool {
	related, pick := anyService || d.Service != "" && s.Related(d.Service), version.Destination
	if !Picks(version) {
		return d.Service != "" && related && s.Holds(d.Service, version.Name)
	}
	host, _ := ParseAddress(pick.Host, s.target.Namespace)
	return d.Meets(pick, host) && (related || pick.Host != "" || len(pick.Headers) > 0)
}
