package v1alpha1

import "cmp"

// Severity ranks events: Info for progress, Warning for a stall, Error for a rollback or a failure.
// +kubebuilder:validation:Enum=Info;Warning;Error
type Severity string

// The severities.
const (
	SeverityInfo    Severity = "Info"
	SeverityWarning Severity = "Warning"
	SeverityError   Severity = "Error"
)

// Notification is one destination for a rollout's events.
// +kubebuilder:validation:ExactlyOneOf=slack;teams;discord;webhook;alertmanager;pagerDuty
type Notification struct {
	Slack   *SlackNotification   `json:"slack,omitempty"`
	Teams   *ChatNotification    `json:"teams,omitempty"`
	Discord *ChatNotification    `json:"discord,omitempty"`
	Webhook *WebhookNotification `json:"webhook,omitempty"`
	// Alertmanager and PagerDuty get a page for each of the status's alerts, until it clears.
	Alertmanager *AlertmanagerNotification `json:"alertmanager,omitempty"`
	PagerDuty    *PagerDutyNotification    `json:"pagerDuty,omitempty"`
	// MinSeverity leaves out events and alerts below it. The default is Error for pages, and otherwise Info.
	MinSeverity Severity `json:"minSeverity,omitempty"`
	// Origin is the namespace of the RolloutPolicy that it came from, if that is not the rollout's.
	// No resource can set it.
	Origin string `json:"-"`
}

// Kind is the name of the field that is set.
func (n Notification) Kind() string {
	switch {
	case n.Slack != nil:
		return "slack"
	case n.Teams != nil:
		return "teams"
	case n.Discord != nil:
		return "discord"
	case n.Alertmanager != nil:
		return "alertmanager"
	case n.PagerDuty != nil:
		return "pagerDuty"
	}
	return "webhook"
}

// Pages reports whether the destination gets alerts, and not events.
func (n Notification) Pages() bool { return n.Alertmanager != nil || n.PagerDuty != nil }

// Threshold is MinSeverity or its default.
func (n Notification) Threshold() Severity {
	if n.Pages() {
		return cmp.Or(n.MinSeverity, SeverityError)
	}
	return cmp.Or(n.MinSeverity, SeverityInfo)
}

// Address is the part that may hold a url. It is nil for a kind that has its url in a Secret.
func (n Notification) Address() *WebhookNotification {
	if n.Alertmanager != nil {
		return &n.Alertmanager.WebhookNotification
	}
	return n.Webhook
}

// SlackNotification posts to Slack.
type SlackNotification struct {
	// SecretRef names a Secret with an incoming webhook's `url`, or a bot's `token`.
	SecretRef SecretRef `json:"secretRef"`
	// Channel is where a bot posts.
	// +kubebuilder:validation:MaxLength=128
	Channel string `json:"channel,omitempty"`
}

// ChatNotification posts to a chat service's incoming webhook.
type ChatNotification struct {
	// SecretRef names a Secret with the webhook's `url`.
	SecretRef SecretRef `json:"secretRef"`
}

// WebhookNotification posts structured CloudEvents.
// +kubebuilder:validation:AtLeastOneOf=url;secretRef
type WebhookNotification struct {
	// +kubebuilder:validation:Pattern=`^https?://`
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url,omitempty"`
	// SecretRef names a Secret with the webhook's `url`, and a bearer `token`
	// or a Standard Webhooks `signingKey` that go only there.
	SecretRef *SecretRef `json:"secretRef,omitempty"`
}

// AlertmanagerNotification posts to one replica of Alertmanager, at its base address. List each replica.
type AlertmanagerNotification struct {
	WebhookNotification `json:",inline"`
	// Labels are added to each alert, for Alertmanager's routes.
	// +kubebuilder:validation:MaxProperties=16
	Labels map[string]string `json:"labels,omitempty"`
}

// PagerDutyNotification posts to PagerDuty's Events API v2.
type PagerDutyNotification struct {
	// SecretRef names a Secret with an integration's `routingKey`, and the `url` of the API if that is not the US one.
	SecretRef SecretRef `json:"secretRef"`
}

// Delivery is how far one destination has been told of the timeline.
type Delivery struct {
	// Destination identifies it without its address.
	Destination string `json:"destination"`
	// Sequence is that of the last event dealt with.
	Sequence int64 `json:"sequence"`
	// Thread is the Slack thread that holds this experiment's messages.
	Thread string `json:"thread,omitempty"`
	// Pages names the alerts that it may hold open.
	Pages []string `json:"pages,omitempty"`
	// Error says why the last attempt failed.
	Error string `json:"error,omitempty"`
}
