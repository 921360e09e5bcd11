package rollout

import (
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// State is all that a rollout remembers. The zero value is one that has not begun.
// Its JSON form, with Evidence beside it, is what is stored. Fields may be added, and their JSON names never change.
type State struct {
	Progress steps.State `json:"state"`
	// Generation, Spec and Versions are those of the Experiment and its rules that the rest belongs to.
	Generation int64  `json:"generation,omitempty"`
	Spec       string `json:"spec,omitempty"`
	Versions   string `json:"versions,omitempty"`
	// Policies is that of the rules too, and Frozen the Experiment's as last seen.
	Policies string `json:"policies,omitempty"`
	Frozen   string `json:"frozen,omitempty"`
	// Replies answer the latest command with each verb.
	Replies []Reply `json:"replies,omitempty"`
	// PausedBy is the clause of a person's pause, which outlasts a restart of the rollout.
	PausedBy string `json:"pausedBy,omitempty"`

	Run Run `json:"run,omitzero"`
	// Abandoned says that Run is an earlier one, whose traffic has yet to be taken back.
	Abandoned bool `json:"abandoned,omitempty"`
	// Reclaiming says that the route has yet to be searched for traffic that no run holds.
	Reclaiming bool     `json:"reclaiming,omitempty"`
	Restored   Restored `json:"restored,omitzero"`
	// EditedAt is when an edit of the spec made the rollout start again.
	EditedAt time.Time `json:"editedAt,omitzero"`

	// PreparedAt is when what Gavel added to the route will have reached every proxy, and Preparations counts the writes.
	PreparedAt   time.Time `json:"preparedAt,omitzero"`
	Preparations int       `json:"preparations,omitempty"`
	// Applied says that the route has held the last shift.
	Applied bool `json:"applied,omitempty"`
	// Reverts counts how often someone else has changed the weights.
	Reverts int `json:"reverts,omitempty"`
	// RevertedAt is when that last happened in a release.
	RevertedAt time.Time `json:"revertedAt,omitzero"`
	// Resumes makes the gates run again after a pause.
	Resumes int `json:"resumes,omitempty"`
	// Approved is the last step that has an approval, and AskedAt when the next was asked for.
	Approved int       `json:"approved,omitempty"`
	AskedAt  time.Time `json:"askedAt,omitzero"`

	Size Size `json:"size,omitzero"`
	// Promoting is the clause of a person's promotion that waits for the copy's pods.
	Promoting string `json:"promoting,omitempty"`

	// Verdict is the judge's latest, and ObservedWeight the canary's percentage of the requests in the telemetry.
	Verdict        judge.Outcome `json:"verdict,omitempty"`
	ObservedWeight *float64      `json:"observedWeight,omitempty"`
	// Evidence is the judge's checkpoint. Call Pack before reading it.
	Evidence []byte `json:"-"`

	// Returning says that a rollback in stages is under way, and AtOnce that it must not be.
	Returning bool `json:"returning,omitempty"`
	AtOnce    bool `json:"atOnce,omitempty"`
	// Leaks counts the looks that have found requests on the canary since the rollback.
	// Blanks counts those that had too few requests to tell.
	Leaks  int `json:"leaks,omitempty"`
	Blanks int `json:"blanks,omitempty"`
	// Warned lists the warnings that this run has given.
	Warned []steps.EventName `json:"warned,omitempty"`
	// Alarm says that traffic is not where Gavel put it.
	Alarm string `json:"alarm,omitempty"`
	// Blind is set while the canary serves out of Gavel's sight or reach.
	Blind Blindness `json:"blind,omitzero"`
	// Harmful says that the rollout is paused where it would have rolled back.
	Harmful bool `json:"harmful,omitempty"`

	// The rest is lost with the process, which costs only a query or a little time.
	judge     *judge.Judge
	judgedBy  *Rules
	opening   opening
	survey    survey
	explained explanation
	ingested  ingestion
	turn      turn
}

// Run is one attempt to roll the canary out. Evidence and approvals belong to it. The zero value is none.
type Run struct {
	ID string `json:"id"`
	Versions
	// Template is a digest of what the canary's pods run.
	Template string `json:"template,omitempty"`
	// BaselineReady is the number of instances with which the baseline took all the traffic.
	BaselineReady int `json:"baselineReady,omitempty"`
	// HoldsRoute is true until Gavel has let go of the traffic.
	HoldsRoute bool `json:"holdsRoute,omitempty"`
	// Interval is the time between looks, and Delay how far behind the present they read.
	Interval time.Duration `json:"interval"`
	Delay    time.Duration `json:"delay"`
	// ReadFrom and ReadUpTo bound the data that has been judged.
	ReadFrom      time.Time      `json:"readFrom,omitzero"`
	ReadUpTo      time.Time      `json:"readUpTo,omitzero"`
	Shifts        []Shift        `json:"shifts,omitempty"`
	Interventions []Intervention `json:"interventions,omitempty"`
}

// Versions names the two sides of a run.
type Versions struct {
	Baseline string `json:"baseline,omitempty"`
	Canary   string `json:"canary,omitempty"`
}

// Exists reports whether this is a run at all.
func (r Run) Exists() bool { return r.ID != "" }

// Pack returns the state with its evidence in Evidence, where it takes little memory and can be stored.
func (s State) Pack() (State, error) {
	var err error
	if s.Progress.Step == 0 || s.Progress.Phase.Ended() {
		s.Evidence = nil
	} else if s.judge != nil {
		s.Evidence, err = s.judge.MarshalBinary()
	}
	if s.turn.stage == 0 {
		s.judge, s.judgedBy = nil, nil
	}
	return s, err
}

// Weight is the percentage that Gavel wants the canary to get.
func (s State) Weight() float64 {
	if s.Abandoned {
		return 0
	}
	return s.Run.lastShift().Weight
}

// Message says in one or two sentences what Gavel did or waits for.
func (s State) Message() string {
	message := s.Progress.Message
	if s.Promoting != "" && !s.Progress.Phase.Ended() && s.Progress.Reason != ReasonAwaitingPods {
		message = fmt.Sprintf("To be %s once it has %s. %s", s.Promoting, readyPods(s.Size.Wanted), message)
	}
	if last := s.Run.lastShift(); last.Planned > 0 && !s.Progress.Phase.Ended() {
		message += fmt.Sprintf(" Its pods give it %g%%.", last.Weight)
	}
	if s.Frozen != "" && s.Progress.Reason != ReasonFrozen && !s.Progress.Phase.Ended() {
		message += " No traffic rises while " + s.Frozen + "."
	}
	if s.Alarm != "" {
		return s.Alarm + " " + message
	}
	return message
}

// Settled reports whether the rollout has an outcome, and the route follows it.
func (s State) Settled() bool {
	inRoute := !s.Run.HoldsRoute || s.Applied && (s.Weight() == 0 || s.Weight() == 100)
	// The outcome of a restored rollout was in the route before the backup.
	searched := !s.Reclaiming || !s.Restored.At.IsZero()
	return s.Progress.Phase.Ended() && !s.Abandoned && inRoute && searched
}

// Released reports whether the rollout has ended, and Gavel has nothing more to do with its route.
func (s State) Released() bool {
	return s.Progress.Phase.Ended() && !s.Abandoned && !s.Run.HoldsRoute && !s.Reclaiming
}
