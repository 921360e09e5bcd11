package release

import "time"

// State is what the cluster cannot tell again. The zero value is a Deployment that has not been adopted.
// Its JSON form is what is stored. Fields may be added, and their JSON names never change.
type State struct {
	// Adopted is the UID of the Deployment that the rest is about.
	Adopted string `json:"adopted,omitempty"`
	// Allowed is the one version that the Deployment may roll to, and Previous the one that served before it.
	Allowed  string `json:"allowed,omitempty"`
	Previous string `json:"previous,omitempty"`
	// JudgedBy is the Experiment that promoted Allowed. Without one, Unjudged says why it was allowed.
	JudgedBy string `json:"judgedBy,omitempty"`
	Unjudged string `json:"unjudged,omitempty"`
	// Roll is set until the Deployment's pods run Allowed and are ready.
	Roll Roll `json:"roll,omitzero"`
	// Reverting says that a person has rolled Rejection.Version back, and Allowed stands in for it until it has rolled.
	// SetAside lasts until the team's template is back in its place.
	Reverting bool      `json:"reverting,omitempty"`
	SetAside  bool      `json:"setAside,omitempty"`
	Rejection Rejection `json:"rejection,omitzero"`
	Release   *Release  `json:"release,omitempty"`

	// ClearedAt is when the last copy went, for as long as the autoscaler's minimum is still raised.
	ClearedAt time.Time `json:"clearedAt,omitzero"`
	// Announced is the held version that the Deployment has an Event about.
	Announced string `json:"announced,omitempty"`
	// UnreadySince is set while a version is held and the Deployment has no ready pod.
	UnreadySince time.Time `json:"unreadySince,omitzero"`
	// LastPromote and LastRollback are the IDs of the commands that were answered last. A backup keeps them.
	LastPromote  string `json:"lastPromote,omitempty"`
	LastRollback string `json:"lastRollback,omitempty"`
}

// Roll is the Deployment's own progress to the allowed version.
type Roll struct {
	// Ready is the most pods of that version that have been ready, and Since when that last rose.
	Ready   int       `json:"ready,omitempty"`
	Since   time.Time `json:"since"`
	Stalled bool      `json:"stalled,omitempty"`
}

// Rejection keeps a version from being tried again, for as long as it is the Deployment's template.
type Rejection struct {
	Version    string `json:"version"`
	Experiment string `json:"experiment,omitempty"`
	Result     Result `json:"result"`
	Message    string `json:"message,omitempty"`
}

// Release is a copy of one version, from before it is made until it is gone.
type Release struct {
	Stage      Stage  `json:"stage"`
	Version    string `json:"version"`
	Baseline   string `json:"baseline,omitempty"`
	Experiment string `json:"experiment,omitempty"`
	Route      Route  `json:"route"`
	// Spec is a digest of the AutoPromotion's spec that the Experiment was made from.
	Spec string `json:"spec,omitempty"`
	// Created says that the Experiment has been seen.
	Created bool `json:"created,omitempty"`
	// Ending says why Gavel is aborting the Experiment. That is no verdict on the version.
	Ending string `json:"ending,omitempty"`
	// CheckedAt is when the checks last found that the serving pods still get their traffic.
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	// CheckedSelectors is what Wishes.Selectors was then.
	CheckedSelectors string `json:"checkedSelectors,omitempty"`
	// Floor is the most replicas that the Deployment has had in this release. Raises counts how often
	// the autoscaler's minimum has been raised to it in quick succession, the last time at RaisedAt.
	Floor    int       `json:"floor,omitempty"`
	Raises   int       `json:"raises,omitempty"`
	RaisedAt time.Time `json:"raisedAt,omitzero"`
	// ClearingSince is when that stage began, and IdleSince when the route was seen to be as the team wrote it.
	ClearingSince time.Time `json:"clearingSince,omitzero"`
	IdleSince     time.Time `json:"idleSince,omitzero"`
}

// Route is how a copy gets its traffic.
type Route struct {
	// Target tells the driver the Service and the routing objects.
	Target string `json:"target"`
	// ByPods says that the copy's pods stand behind the team's Service, and get traffic as long as they exist.
	ByPods bool `json:"byPods,omitempty"`
}

// Stage is how far a release has got.
type Stage string

// The stages.
const (
	Judging  Stage = "Judging"  // the Experiment has the route
	Standing Stage = "Standing" // the copy has passed, and carries the traffic until the Deployment can
	Clearing Stage = "Clearing" // the route goes back, traffic drains, and the copy goes
)

// Result is how an Experiment has ended.
type Result string

// The results. The zero value is an Experiment that has not ended, or still holds its route.
const (
	Promoted   Result = "Promoted"
	RolledBack Result = "RolledBack"
	Failed     Result = "Failed"     // it could not start
	GateFailed Result = "GateFailed" // a gate kept it from starting
	Deleted    Result = "Deleted"    // somebody deleted it
	Replaced   Result = "Replaced"   // Gavel ended it without a verdict
)

func (s State) rolling() bool { return !s.Roll.Since.IsZero() }
