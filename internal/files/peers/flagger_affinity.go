package peers

import (
	"regexp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

// cookieName must admit no more than the markers of v1alpha1.Affinity.Cookie do.
var cookieName = regexp.MustCompile(`^[A-Za-z0-9][-\w.]{0,39}$`)

// flaggerAffinity gives every weight below 100 the cookie.
func (c *conversion) flaggerAffinity(affinity *field) {
	name := affinity.at("cookieName")
	pick := routing.Pick{Affinity: routing.Affinity{Cookie: name.text()}}
	if !cookieName.MatchString(name.text()) || !c.supports(pick, routing.Traffic{Weight: 1}) {
		affinity.leave("Affinity needs Istio or an HTTPRoute, and a plain cookieName.")
		return
	}
	for _, setting := range affinity.members() {
		if setting != name {
			setting.leave("Gavel's one cookie names either version, and lasts for one step.")
		}
	}
	name.change("Each step draws the users again. With few users, take affinity off the last weight below 100 " +
		"(docs/experiments.md).")
	for i, step := range c.spec.Steps {
		if step.Weight > 0 && step.Weight < 100 {
			c.spec.Steps[i].Affinity = v1alpha1.Affinity(pick.Affinity)
		}
	}
}
