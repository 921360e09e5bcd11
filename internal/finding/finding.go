// Package finding holds the result type of the checks that run before traffic moves.
package finding

// Severity says what a finding does to a rollout.
type Severity string

// The severities.
const (
	Error   Severity = "Error"   // stops a rollout from starting
	Wait    Severity = "Wait"    // holds it until the finding clears
	Warning Severity = "Warning" // is shown and stops nothing
)

// Finding is one thing that would go wrong. It is also an error, so that a refusal keeps its code.
type Finding struct {
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	// Message gives the cause, and then the cure.
	Message string `json:"message"`
}

func (f Finding) Error() string { return f.Message }

// First returns the first finding of the given severity.
func First(findings []Finding, severity Severity) (Finding, bool) {
	for _, f := range findings {
		if f.Severity == severity {
			return f, true
		}
	}
	return Finding{}, false
}
