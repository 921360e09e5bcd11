package peers

import (
	"net/url"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// mostAttempts is the schema's limit.
const mostAttempts = 1000

// flaggerWebhooks carries the hooks that hold a rollout, in the order in which Flagger calls them.
// A gate's request has the fields of theirs.
func (c *conversion) flaggerWebhooks(analysis *field) {
	var eachStep v1alpha1.Gates
	hooks := analysis.at("webhooks").items()
	failures, _ := as[int64](analysis.at("threshold"))
	for _, hook := range hooks {
		if hook.at("type").text() == "confirm-rollout" {
			c.addGate(&c.spec.Gates, hook, 0)
		}
	}
	for _, hook := range hooks {
		switch hook.at("type").text() {
		case "confirm-rollout":
		case "pre-rollout":
			c.addGate(&c.spec.Gates, hook, int(min(max(failures, 1), mostAttempts)))
		case "confirm-traffic-increase":
			c.addGate(&eachStep, hook, 0)
		case "confirm-promotion":
			c.addGate(&c.spec.Promotion.Gates, hook, 0)
		case "rollout", "":
			hook.leave("Gavel calls a gate before a step, not at each look. Make this a step's gate, " +
				"or run a load test for the whole release against the Deployment's own Service.")
		case "rollback":
			hook.leave("Gavel does not ask whether to roll back. Run `gavel abort`.")
		case "event", "post-rollout":
			hook.leave("Gavel's events have another form. " + notify)
		}
	}
	for i := range c.spec.Steps {
		c.spec.Steps[i].Gates = eachStep
	}
}

// addGate adds a gate that fails after so many checks, or that waits if they are 0.
func (c *conversion) addGate(gates *v1alpha1.Gates, hook *field, checks int) {
	gate := v1alpha1.Gate{Name: hook.at("name").text(), URL: hook.at("url").text(), Metadata: map[string]string{}}
	callsCanary := strings.Contains(gate.URL, c.canaryService)
	for _, entry := range hook.at("metadata").members() {
		if value, ok := as[string](entry); ok {
			carry(entry)
			gate.Metadata[entry.key], callsCanary = value, callsCanary || strings.Contains(value, c.canaryService)
		}
	}
	sameName := func(g v1alpha1.Gate) bool { return g.Name == gate.Name }
	address, err := url.Parse(gate.URL)
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https":
		hook.leave("A gate needs an http or https URL.")
	case address.User != nil || address.RawQuery != "":
		hook.leave("Its URL may hold a credential. Put the URL in a Secret, and write a gate with secretRef.")
	case callsCanary:
		hook.leave("It calls Flagger's canary Service, and so would test the old version. " + copyService +
			" Write a gate that takes VERSION from the request's field `canary`.")
	case len(*gates) == mostGates || slices.ContainsFunc(*gates, sameName):
		hook.leave("A list has up to 8 gates, each with a name of its own.")
	default:
		carry(hook.at("type"), hook.at("name"), hook.at("url"))
		hook.change("The request's name is now the Experiment's, such as " + c.auto.Name + "-1. " +
			"A Service of another namespace must be allowed by the operator (docs/gates.md).")
		gate.Timeout = duration(hook.at("timeout").takeDuration())
		retries, _ := hook.at("retries").takeCount(0, mostAttempts)
		if gate.Attempts = int32(min(checks*(retries+1), mostAttempts)); checks == 0 {
			gate.OnFailure = "Wait"
		}
		*gates = append(*gates, gate)
	}
}
