package notify

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

const (
	// routingKey is the key of the Secret that holds the integration's.
	routingKey      = "routingKey"
	pagerDutyEvents = "https://events.pagerduty.com/v2/enqueue"
	// maxPagerDutySummary is the service's own limit.
	maxPagerDutySummary = 1024
)

// pagerDuty posts by the Events API v2.
type pagerDuty struct{}

type pagerDutyEvent struct {
	RoutingKey string           `json:"routing_key"`
	Action     string           `json:"event_action"`
	DedupKey   string           `json:"dedup_key"`
	Payload    pagerDutyPayload `json:"payload,omitzero"`
	Client     string           `json:"client,omitempty"`
	ClientURL  string           `json:"client_url,omitempty"`
	Links      []link           `json:"links,omitempty"`
}

type pagerDutyPayload struct {
	Summary   string    `json:"summary"`
	Source    string    `json:"source"`
	Severity  string    `json:"severity"`
	Timestamp time.Time `json:"timestamp"`
	Component string    `json:"component,omitempty"`
	Group     string    `json:"group"`
	Class     string    `json:"class"`
	Details   details   `json:"custom_details"`
}

func (pagerDuty) request(m message, secret outbound.Secret, _ string) (outbound.Request, error) {
	event := pagerDutyEvent{RoutingKey: secret.Text(routingKey), Action: "resolve", DedupKey: "gavel-" + m.id}
	if event.RoutingKey == "" {
		return outbound.Request{}, errors.New("the PagerDuty Secret has no " + routingKey)
	}
	if !m.resolved {
		event.Action, event.Client, event.ClientURL, event.Links = "trigger", "Gavel", m.URL, m.links()
		event.Payload = pagerDutyPayload{
			Summary: fit(m.summary(), maxPagerDutySummary, verbatim), Source: cmp.Or(m.Cluster, m.path()),
			Severity: m.pageSeverity(), Timestamp: m.Time.UTC(),
			Component: string(m.Service), Group: m.Namespace, Class: m.Name, Details: m.details(),
		}
	}
	data, err := json.Marshal(event)
	return outbound.Request{To: outbound.Endpoint{URL: cmp.Or(secret.Text("url"), pagerDutyEvents)}, Body: data}, err
}

func (pagerDuty) read(reply outbound.Reply) receipt { return readStatus(reply) }
