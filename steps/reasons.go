package steps

// The reasons that a plan gives. Others are the judge's obstacles, and those of the plan's caller.
const (
	// What it has just done.
	ReasonStarted     = "Started"
	ReasonAdvanced    = "Advanced"
	ReasonPassed      = "Passed"
	ReasonBudgetSpent = "BudgetSpent"
	ReasonRetreated   = "Retreated"
	ReasonResumed     = "Resumed"
	ReasonPromoted    = "Promoted"

	// What it waits for.
	ReasonAwaitingEvidence = "AwaitingEvidence"
	ReasonAwaitingLateData = "AwaitingLateData"
	ReasonMinStepDuration  = "MinStepDuration"
	ReasonBaking           = "Baking"

	// Why the canary is without its traffic for now.
	ReasonCrashing = "Crashing"
	ReasonProbing  = "Probing"
	ReasonOutage   = "Outage"

	// Why it pauses or rolls back.
	ReasonHarm         = "Harm"
	ReasonCanarySilent = "CanarySilent"
	ReasonInconclusive = "Inconclusive"
)
