package release

import (
	"slices"
	"time"

	"github.com/gavel-judge/gavel/steps"
)

// Seen is the AutoPromotion and the cluster at one time.
type Seen struct {
	Now time.Time
	Wishes
	Deployment Deployment
	// PolicyPauses says that an admission policy pauses the Deployment in the write that changes its template.
	PolicyPauses bool
	// Copies are those that carry the AutoPromotion's label.
	Copies     []Copy
	Autoscaler Autoscaler
	// Experiment and Routed are those of State.Release.
	Experiment Experiment
	Routed     Routed
	// PreviousUnfit says why State.Previous could not serve again. It is looked at only for a Rollback.
	PreviousUnfit string
	// Checks is nil unless Ready.NeedsChecks has asked for them.
	Checks *Checks
}

// Wishes are what the AutoPromotion asks for.
type Wishes struct {
	Namespace, Name string
	Deleted         bool
	// Spec is a digest of what Experiments are made from, and NextExperiment a name that is free.
	Spec, NextExperiment string
	// NotDue says why no release may begin now, and Scheduled that it is only a matter of time.
	NotDue    steps.Cause
	Scheduled bool
	// Frozen says, as a clause, which policy keeps releases from beginning and templates from starting to roll.
	Frozen string
	// LetsFinish keeps an Experiment running when a newer template arrives.
	LetsFinish bool
	// Forgiven says that State.Rejection's version may be tried again.
	Forgiven bool
	// Selectors is a digest of what picks the Service's pods. It is empty if that is not known.
	Selectors string
	// Settle is how long proxies take to learn of a change.
	Settle   time.Duration
	Commands []Command
}

// Deployment is the team's. UID is empty if there is none.
type Deployment struct {
	Name, UID string
	// Version names the template that the team wrote. Template names the one in the spec, which differs during a revert.
	Version, Template string
	// SetAside says that it has the annotation in which a revert keeps the team's template.
	SetAside bool
	Hold     Hold
	// Holder is the other AutoPromotion of a hold that is Foreign.
	Holder string
	Pause  Pause
	// Observed says that Kubernetes' own controller has seen the latest spec.
	Observed bool
	Replicas int
	// ReplicaSets are in the order of their revisions, the latest first.
	ReplicaSets []ReplicaSet
	// ProgressDeadline is the Deployment's own, and Trouble what its conditions give as the cause of a stall.
	ProgressDeadline time.Duration
	Trouble          string
}

// Hold is what a Deployment's label says.
type Hold int

// The holds.
const (
	Unheld  Hold = iota
	Held         // by this AutoPromotion
	Marred       // the label is there, but not the annotation beside it
	Lifted       // a person has removed the label, and nothing else
	Foreign      // by another AutoPromotion
)

// Pause says who has paused a Deployment.
type Pause int

// The pauses.
const (
	Unpaused Pause = iota
	PausedByGavel
	PausedByOwner
	StaleMark // not paused, but marked as if Gavel had paused it
)

// ReplicaSet is the pods of one version.
type ReplicaSet struct {
	Version               string
	Created               time.Time
	Replicas, Pods, Ready int
}

// Copy is the Deployment that runs a version for its Experiment.
type Copy struct {
	Version, Experiment string
	Route               Route
	Replicas, Ready     int
}

// Autoscaler is the one that scales the Deployment. Max is 0 if there is none that Gavel may change.
type Autoscaler struct {
	Min, Max int
	// Raised says that it bears Gavel's note of its own minimum.
	Raised bool
	// WantsFewer says that only its minimum keeps it from scaling down.
	WantsFewer bool
}

// Experiment is a release's.
type Experiment struct {
	Exists bool
	// Started says that the canary has had traffic, and Ending that it has its outcome, or has been told to abort.
	Started, Ending bool
	// Wanted is the number of pods that it needs the copy to have, if Sized says that it has worked that out.
	Sized  bool
	Wanted int
	Result Result
	// ByHand says that a person has promoted it.
	ByHand  bool
	Message string
}

// Routed is how the route stands against what the stored stage wants of it: all traffic on a copy that is Standing,
// or what the team wrote for one that is Clearing.
type Routed struct {
	Holds bool
	// Fault says why Gavel can neither tell nor write, and Passing that this may end by itself.
	Fault   string
	Passing bool
}

// Checks are of the Deployment, and of what leads to it.
type Checks struct {
	// Obstacle keeps the Deployment from being copied, and Refused says that a person must remove it.
	Obstacle steps.Cause
	Refused  bool
	// Unreached says that the routes lead only to the pods of the new template, so that holding it is an outage.
	Unreached bool
	Route     Route
}

func (d Deployment) paused() bool { return d.Pause == PausedByGavel || d.Pause == PausedByOwner }

func (d Deployment) set(version string) (ReplicaSet, bool) {
	i := slices.IndexFunc(d.ReplicaSets, func(s ReplicaSet) bool { return s.Version == version })
	if i < 0 {
		return ReplicaSet{}, false
	}
	return d.ReplicaSets[i], true
}

// has reports whether some of the pods run a version.
func (d Deployment) has(version string) bool {
	set, _ := d.set(version)
	return set.Replicas > 0
}

// runsOnly reports whether no pod runs another version, and one that is added would run this one.
func (d Deployment) runsOnly(version string) bool {
	_, exists := d.set(version)
	return exists && !slices.ContainsFunc(d.ReplicaSets, func(s ReplicaSet) bool {
		return s.Version != version && s.Replicas+s.Pods > 0
	})
}

func (d Deployment) ready() (pods int) {
	for _, set := range d.ReplicaSets {
		pods += set.Ready
	}
	return pods
}

// bearsTraffic allows for the quarter of its pods that a rolling update takes away by default.
func (d Deployment) bearsTraffic() bool { return d.ready() >= d.Replicas-d.Replicas/4 }

func (s Seen) copyOf(version string) (Copy, bool) {
	i := slices.IndexFunc(s.Copies, func(c Copy) bool { return c.Version == version })
	if i < 0 {
		return Copy{}, false
	}
	return s.Copies[i], true
}
