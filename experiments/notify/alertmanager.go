package notify

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

const (
	alertsPath = "/api/v2/alerts"
	// alertLife is how long Alertmanager keeps an alert that is not sent again. A controller that is down must not
	// make its pages look resolved, and a page whose end was lost must not last for ever.
	alertLife = time.Hour
	// clockSkew dates an end back. One that lies in Alertmanager's future would lose against the later end that it holds.
	clockSkew = 30 * time.Second
)

// alertmanager posts to one replica, by the API v2.
type alertmanager struct {
	webhook
	labels map[string]string
}

type postableAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations struct {
		Summary string `json:"summary"`
		details
	} `json:"annotations"`
	StartsAt     time.Time `json:"startsAt"`
	EndsAt       time.Time `json:"endsAt"`
	GeneratorURL string    `json:"generatorURL,omitempty"`
}

func (a alertmanager) request(m message, secret outbound.Secret, _ string) (outbound.Request, error) {
	to, err := a.endpoint(secret)
	if err != nil {
		return outbound.Request{}, err
	}
	if address, err := url.Parse(to.URL); err == nil && to.URL != "" && !strings.HasSuffix(address.Path, alertsPath) {
		to.URL = address.JoinPath(alertsPath).String()
	}
	alert := postableAlert{Labels: a.labelsOf(m), StartsAt: m.Time.Time, EndsAt: time.Now().Add(alertLife), GeneratorURL: m.URL}
	if m.resolved {
		if alert.EndsAt = time.Now().Add(-clockSkew); alert.EndsAt.Before(alert.StartsAt) {
			alert.StartsAt = alert.EndsAt
		}
	}
	alert.Annotations.Summary, alert.Annotations.details = m.summary(), m.details()
	data, err := json.Marshal([]postableAlert{alert})
	return outbound.Request{To: to, Body: data}, err
}

// labelsOf gives only what tells one page from another. A user's labels can change its severity, and nothing else.
func (a alertmanager) labelsOf(m message) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, a.labels)
	maps.Copy(labels, map[string]string{
		"alertname": m.Name, "severity": cmp.Or(a.labels["severity"], m.pageSeverity()),
		"cluster": cmp.Or(m.Cluster, a.labels["cluster"]), "namespace": m.Namespace,
		"experiment": m.Experiment, "autopromotion": m.AutoPromotion, "service": string(m.Service),
	})
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}
