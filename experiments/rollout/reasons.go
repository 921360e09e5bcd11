package rollout

// The reasons that this package gives in a status. Others are the plan's, the judge's obstacles, and findings' codes.
const (
	// Why a rollout is held.
	ReasonPreparing        = "Preparing"
	ReasonRouteInUse       = "RouteInUse"
	ReasonRoutePending     = "RoutePending"
	ReasonRouteChanged     = "RouteChanged"
	ReasonRouteUnavailable = "RouteUnavailable"
	ReasonRouteContested   = "RouteContested"
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonAwaitingWindow   = "AwaitingWindow"
	ReasonFrozen           = "Frozen"
	ReasonInvalidPolicy    = "InvalidPolicy"
	ReasonAwaitingGate     = "AwaitingGate"
	ReasonGateUnavailable  = "GateUnavailable"
	ReasonCanaryNotReady   = "CanaryNotReady"
	ReasonCanaryTooSmall   = "CanaryTooSmall"
	ReasonAwaitingPods     = "AwaitingPods"
	ReasonSettling         = "Settling"
	ReasonAwaitingData     = "AwaitingData"
	ReasonPodsLost         = "PodsLost"
	ReasonCanaryRolling    = "CanaryRolling"
	ReasonCatchingUp       = "CatchingUp"
	ReasonRestored         = "Restored"

	// Why it is held, and in the end rolled back.
	ReasonMetricsLagging = "MetricsLagging"
	ReasonMetricsTooSlow = "MetricsTooSlow"
	ReasonBadData        = "BadData"

	// Why it is rolled back.
	ReasonApprovalTimedOut = "ApprovalTimedOut"
	ReasonGateFailed       = "GateFailed"
	ReasonCanaryDeleted    = "CanaryDeleted"
	ReasonCanaryRestarted  = "CanaryRestarted"
	ReasonProgressDeadline = "ProgressDeadlineExceeded"
	ReasonDeleted          = "Deleted"

	// What a person has done.
	ReasonAborted        = "Aborted"
	ReasonApproved       = "Approved"
	ReasonPaused         = "Paused"
	ReasonResumed        = "Resumed"
	ReasonPromotedByHand = "PromotedByHand"
)
