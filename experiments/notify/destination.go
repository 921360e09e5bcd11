package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// destination is a Notification with the means to reach it.
type destination struct {
	service
	secretKey
	minSeverity v1alpha1.Severity
	// id stays the same when the list is reordered or the filter changes.
	id, kind string
	channel  string
	// pages says that it is told of alerts, and not of events.
	pages bool
}

// secretKey names a Secret and whose it is. Its namespace is also the one whose Services may be called.
type secretKey struct {
	namespace, secret string
	shared            bool
}

func (d *Dispatcher) destinations(exp *v1alpha1.Experiment) []destination {
	var all []destination
	add := func(notifications []v1alpha1.Notification, namespace string, shared bool) {
		for _, n := range notifications {
			to := newDestination(n, namespace, shared)
			if i := slices.IndexFunc(all, func(other destination) bool { return other.id == to.id }); i >= 0 {
				if rank[to.minSeverity] < rank[all[i].minSeverity] {
					all[i] = to
				}
			} else if to.service != nil {
				all = append(all, to)
			}
		}
	}
	add(exp.Spec.Notifications, exp.Namespace, false)
	add(d.options.Shared.Notifications, d.options.Shared.Namespace, true)
	return all
}

func newDestination(n v1alpha1.Notification, namespace string, shared bool) destination {
	to := destination{kind: n.Kind(), minSeverity: n.Threshold(), pages: n.Pages()}
	to.namespace, to.shared = cmp.Or(n.Origin, namespace), shared
	var address string
	switch hook := n.Address(); {
	case n.Slack != nil:
		to.secret, to.channel, to.service = string(n.Slack.SecretRef.Name), n.Slack.Channel, slack{n.Slack.Channel}
	case n.Teams != nil:
		to.secret, to.service = string(n.Teams.SecretRef.Name), teams{}
	case n.Discord != nil:
		to.secret, to.service = string(n.Discord.SecretRef.Name), discord{}
	case n.PagerDuty != nil:
		to.secret, to.service = string(n.PagerDuty.SecretRef.Name), pagerDuty{}
	case hook != nil && hook.URL != v1alpha1.Withheld:
		plain := webhook{url: hook.URL, operators: shared}
		if address, to.service = hook.URL, plain; n.Alertmanager != nil {
			// Alertmanager knows an alert by its labels, so other labels make another destination.
			address, to.service = fmt.Sprint(hook.URL, n.Alertmanager.Labels), alertmanager{plain, n.Alertmanager.Labels}
		}
		if hook.SecretRef != nil {
			to.secret = string(hook.SecretRef.Name)
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", to.secret, to.channel, address))
	to.id = fmt.Sprintf("%s-%x", to.kind, sum[:5])
	if shared {
		to.id = "controller-" + to.id
	} else if n.Origin != "" {
		to.id = "policy-" + to.id // a team's Secret of the same name is another destination
	}
	return to
}

// isChat reports whether people read it, message by message.
func (to destination) isChat() bool { return !to.pages && to.kind != "webhook" }

// rank orders the severities. Info has none.
var rank = map[v1alpha1.Severity]int32{v1alpha1.SeverityWarning: 1, v1alpha1.SeverityError: 2}
