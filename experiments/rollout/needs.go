package rollout

import (
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// Need is something that only the driver can find out. Each NeedX is answered by an X.
type Need interface{ need() }

// Answer is the driver's reply to a Need or a Write.
type Answer interface{ answer() }

// Fault is why an answer is missing. The zero value is none.
type Fault struct {
	Kind FaultKind
	steps.Cause
}

// FaultKind says what may end a fault.
type FaultKind string

// The kinds of fault.
const (
	Unavailable FaultKind = "Unavailable" // asking again may help
	Conflict    FaultKind = "Conflict"    // the object changed while it was written
	Refused     FaultKind = "Refused"     // the router will not work on the route as it is
	Unready     FaultKind = "Unready"     // it will, once the route's own controller has caught up
	Interrupted FaultKind = "Interrupted" // the driver stopped waiting, because the Experiment has changed
)

func (f Fault) failed() bool  { return f.Kind != "" }
func (f Fault) refused() bool { return f.Kind == Refused || f.Kind == Unready }

// NeedChecks asks for the checks before a start, and claims the routes.
type NeedChecks struct {
	// Metrics says whether the metrics store is asked too.
	Metrics bool
	// Versions, if they are known, take the place of the spec's.
	Versions Versions
}

// Checks is what would keep a rollout from starting.
type Checks struct {
	Fault Fault
	// Holder is the Experiment that shifts the same route.
	Holder string
	// Error is the first finding that fails the start, and Wait the first that holds it.
	Error, Wait steps.Cause
	// Absent says that Error is about an object which does not exist, and WaitsForMetrics that Wait is not about the route.
	Absent, WaitsForMetrics bool
	// Arriving says that the route would give its traffic to a revision that is still starting.
	Arriving bool
	// BaselineDown is set when the baseline has no ready pod.
	BaselineDown steps.Cause
	// Weight is the canary's in the route as it stands.
	Weight float64
	// Run is the one that would begin. It holds the route if that could be read.
	Run Run
}

// NeedRoute asks how the route stands against the traffic of a step.
type NeedRoute struct {
	Step    int
	Traffic steps.Traffic
}

// Route is a route as the cluster holds it.
type Route struct {
	// Holds says that it gives the canary the traffic that was asked about, and Fault why that is not known.
	// Its weight could not tell: that is only the nearest one where whole percentages are shared with a third version.
	Holds bool
	Fault Fault
	// ReadFault says why the rest is not known.
	ReadFault Fault
	Weight    float64
	// Pending says why the route's own controller has not put it into effect yet.
	Pending string
	// Writer is who else last wrote it.
	Writer string
}

// NeedPods asks for the run's pods.
type NeedPods struct{}

// Pods are the instances behind the two versions.
type Pods struct {
	Fault Fault
	// Known is false when they are out of sight. Baseline and Canary count the ready ones.
	Known            bool
	Baseline, Canary int
	// Template names what the canary's pods run, if that can be seen. Rolling says that some still run an earlier one.
	Template string
	Rolling  bool

	// The rest is for a release. Replicas is how many the baseline is to have, and Gone says that the copy does not exist.
	Replicas int
	Gone     bool
	// Trouble is a clause that says why some of the copy's pods are missing or not ready.
	Trouble  string
	Restarts []Restart
}

// Restart is a container of the copy that has ended Count times, the last for this Reason.
type Restart struct {
	Pod, Container string
	Count          int
	Reason         string
	OutOfMemory    bool
}

// NeedAutoscaler asks for the autoscaler of the canary's pods, or of the baseline's.
type NeedAutoscaler struct{ Baseline bool }

// Autoscaler is the range in which it keeps them. That is zero if there is none, or if it is Hidden for lack of rights.
type Autoscaler struct {
	Fault    Fault
	Min, Max int
	Hidden   bool
}

// NeedInterval asks for the metrics of an interval.
type NeedInterval struct{ Start, End time.Time }

// Interval holds the metrics, unless there is a fault.
type Interval struct {
	Fault Fault
	// Newest is set when the fault is that the store has its samples only up to this time.
	Newest time.Time
	// Stragglers says that it waits only for a pod or a host that has fallen silent, and not for long.
	Stragglers bool
	// GoesOn is the newest sample of the canary's other pods. It says the same for as long as it moves on.
	GoesOn  time.Time
	Metrics map[string]judge.Samples
	// Glances says that the store can answer a NeedGlance.
	Glances bool
}

// NeedRequests asks for a count of all of an interval's requests, whichever metrics are judged.
type NeedRequests NeedInterval

// Requests is an Interval with counts in place of metrics.
type Requests struct {
	Fault  Fault
	Newest time.Time
	judge.Requests
}

// NeedExplanation asks the metrics store why data is missing at a time, or why the split is off.
type NeedExplanation struct{ At time.Time }

// Explanation is a clause, or empty.
type Explanation string

// NeedGates asks for the state of the gates before a step.
type NeedGates struct {
	Step int
	// Point changes when the gates must run again.
	Point string
}

// Gates is how far they have got, with a phrase such as `gate "smoke" failed 3 times: HTTP 500`.
type Gates struct {
	Outcome GateOutcome
	Message string
}

// GateOutcome is the state of a list of gates.
type GateOutcome string

// The outcomes of gates.
const (
	GatesPassed  GateOutcome = "Passed"
	GatesPending GateOutcome = "Pending"
	GatesBlocked GateOutcome = "Blocked" // one cannot be called until someone mends its Secret or its address
	GatesFailed  GateOutcome = "Failed"
)

// Write asks the driver to make the route give the canary the traffic of a step. It is answered by Written.
type Write struct {
	Step    int
	Traffic steps.Traffic
	Only    WriteScope
}

// WriteScope narrows a write.
type WriteScope string

// The scopes. The zero value is every change that the traffic takes.
const (
	Withdrawals WriteScope = "Withdrawals" // the changes that take traffic from the canary
	Pin         WriteScope = "Pin"         // those that keep a promoted canary's traffic from passing to the next version
	PinServing  WriteScope = "PinServing"  // the same for whatever serves, on the route that the checks have just read
)

// Written is the result of a Write.
type Written struct {
	Fault Fault
	// Changed is false if the route needed no write. Undone says that it still lacks what was written.
	Changed, Undone bool
}

func (NeedChecks) need()      {}
func (NeedRoute) need()       {}
func (NeedPods) need()        {}
func (NeedAutoscaler) need()  {}
func (NeedInterval) need()    {}
func (NeedRequests) need()    {}
func (NeedExplanation) need() {}
func (NeedGates) need()       {}

func (Checks) answer()      {}
func (Route) answer()       {}
func (Pods) answer()        {}
func (Autoscaler) answer()  {}
func (Interval) answer()    {}
func (Requests) answer()    {}
func (Explanation) answer() {}
func (Gates) answer()       {}
func (Written) answer()     {}
