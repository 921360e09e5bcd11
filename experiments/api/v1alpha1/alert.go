package v1alpha1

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
