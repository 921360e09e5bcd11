package v1alpha1

// The reasons in an AutoPromotion's status that its readers tell apart. Others are a template's states and findings' codes.
const (
	ReasonWaiting         = "Waiting"
	ReasonScheduled       = "Scheduled"
	ReasonPausedByOwner   = "PausedByOwner"
	ReasonInvalidSpec     = "InvalidSpec"
	ReasonVersionsUnclear = "VersionsUnclear"
	ReasonPinFailed       = "PinFailed"
	ReasonCleanupFailed   = "CleanupFailed"
	ReasonRollbackFailed  = "RollbackFailed"
)

// The outcomes of a TriedVersion, beside an Experiment's phases.
const (
	OutcomeGateFailed = "GateFailed"
	OutcomeDeleted    = "Deleted"
	OutcomeSuperseded = "Superseded"
	OutcomeRetry      = "Retry"
)
