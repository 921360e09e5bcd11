package spec

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// alertLabel is the form that every release of Alertmanager takes.
var alertLabel = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// ownAlertLabels say which page an alert is.
var ownAlertLabels = []string{"alertname", "namespace", "experiment", "autopromotion", "service"}

// CheckNotifications checks destinations that stand outside a spec. An error starts with the field's path.
func CheckNotifications(notifications []v1alpha1.Notification) error {
	c := &compiler{}
	if c.notifications(notifications); c.err != nil {
		return errors.New(strings.TrimPrefix(c.err.Error(), "spec."))
	}
	return nil
}

func (c *compiler) notifications(notifications []v1alpha1.Notification) {
	for i, n := range notifications {
		path := fmt.Sprintf("notifications[%d]", i)
		kinds := count(n.Slack != nil, n.Teams != nil, n.Discord != nil, n.Webhook != nil, n.Alertmanager != nil, n.PagerDuty != nil)
		c.refuseIf(kinds != 1, path, "set exactly one of slack, teams, discord, webhook, alertmanager and pagerDuty")
		path += "." + n.Kind()
		c.refuseIf(n.Address() != nil && *n.Address() == v1alpha1.WebhookNotification{}, path, "needs url or secretRef")
		if n.Alertmanager == nil {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(n.Alertmanager.Labels)) {
			c.refuseIf(!alertLabel.MatchString(name), path+".labels",
				fmt.Sprintf("%.64q may have only letters, digits and underscores, and no digit first", name))
			c.refuseIf(slices.Contains(ownAlertLabels, name), path+".labels", "Gavel sets "+name+" itself")
		}
	}
}
