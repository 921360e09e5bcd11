package v1alpha1

// About says what is being rolled out and whose it is, from conventional labels and annotations.
// Each value is a user's text, cut to one printable line.
type About struct {
	// Images are those of the new version's containers.
	Images []string `json:"images,omitempty"`
	// AppVersion is the team's own name for that version, and Commit the revision that it was built from.
	AppVersion string `json:"appVersion,omitempty"`
	Commit     string `json:"commit,omitempty"`
	// Owner is a team or a person, and Chat where to reach them.
	Owner string `json:"owner,omitempty"`
	Chat  string `json:"chat,omitempty"`
	// Repository and Runbook are http or https addresses.
	Repository string `json:"repository,omitempty"`
	Runbook    string `json:"runbook,omitempty"`
}

// Alert is something that needs a person, for as long as it does.
type Alert struct {
	// Name is that of its page, and of its entry in the runbook.
	Name string `json:"name"`
	// Severity is Error if users may be harmed now, and otherwise Warning.
	Severity Severity `json:"severity"`
	// Reason is one word for the cause.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
}

// The names of alerts.
const (
	AlertCanaryUnjudged = "GavelCanaryUnjudged"
	AlertCanaryHarmful  = "GavelCanaryHarmful"
	AlertTraffic        = "GavelTrafficAlarm"
	AlertNeedsAPerson   = "GavelRolloutNeedsAPerson"
	AlertReleaseStuck   = "GavelReleaseStuck"
	AlertStalled        = "GavelAutoPromotionStalled"
)

// SeverityOf gives the severity of the alerts with this name.
func SeverityOf(alert string) Severity {
	if alert == AlertNeedsAPerson || alert == AlertStalled {
		return SeverityWarning
	}
	return SeverityError
}

// NewAlert returns an alert with the severity of its name.
func NewAlert(name, reason, message string) Alert {
	return Alert{Name: name, Severity: SeverityOf(name), Reason: reason, Message: message}
}

// Service is the one in the template, or else the one that Gavel has found for the workload.
func (a *AutoPromotion) Service() Name {
	if w := a.Status.Workload; w != nil && w.Service != "" {
		return w.Service
	}
	return a.Spec.Template.Spec.Service
}
