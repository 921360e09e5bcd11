package workload

import (
	"k8s.io/apimachinery/pkg/labels"
)

// ReachesCanary reports whether a selector is known to pick the canary's pods, alone or among others.
// It is false where a port or a header tells the versions apart, since their pods may then be the same.
func (s Services) ReachesCanary(selector labels.Set) bool {
	pick, version := s.target.Canary.Destination, VersionIn(s.target, selector)
	anotherVersion := version != "" && version != s.target.Canary.Name
	if len(selector) == 0 || pick.Port != 0 || len(pick.Headers) > 0 || anotherVersion {
		return false
	}
	for _, known := range s.canaryLabels() {
		if selector.AsSelectorPreValidated().Matches(known) {
			return true
		}
	}
	return false
}

// findCanaryLabels returns what the Services say of the labels of the canary's pods.
func (s Services) findCanaryLabels() []labels.Set {
	canary := s.target.Canary
	if host := canary.Destination.Host; host != "" {
		picked, _ := ParseAddress(host, s.target.Namespace)
		return []labels.Set{s.Selector(picked.Local(s.target.Namespace))}
	}
	var own []labels.Set
	for name := range s.byName {
		if s.Holds(name, canary.Name) && s.Related(name) {
			own = append(own, s.Selector(name))
		}
	}
	if len(own) > 0 {
		return own
	}
	return []labels.Set{labels.Merge(s.Selector(s.target.Service), labels.Set{Label(s.target): canary.Name})}
}
