// Package routing defines how Gavel reads and shifts a traffic split.
// Each router has a subfolder. A router only works out changes; Apply writes them.
package routing

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/steps"
)

// Finding is something that would keep traffic from moving safely.
// A router returns one as its error when it refuses a route.
type Finding = finding.Finding

// Target names the service and the two versions whose shares a router shifts.
type Target struct {
	// Namespace holds the versions. The router changes no other's objects, except a route that Allows it.
	Namespace, Service string
	Baseline, Canary   Version
	// VersionLabel is the pod label that holds a version's name. Empty means "version".
	VersionLabel string
	// Unlabelled says that telemetry tells the versions apart without that label, so pods may lack it.
	Unlabelled bool
	// Pick is that of the step whose traffic is asked for.
	Pick
	// Run tells this attempt at the rollout from others.
	Run string
	// Routes and Layout are what Read gave when the rollout began, if it has.
	Routes []string
	Layout Layout
}

// Begun reports whether the target knows how its routes were laid out at the start.
func (t Target) Begun() bool { return len(t.Layout.Shifted) > 0 }

// Layout tells a route that has come to serve the canary from one that always did, such as a tester's.
// Its entries mean something only to the router that made them.
type Layout struct {
	// Shifted are the routes that shift, and Kept those that the rollout leaves alone whatever they hold.
	Shifted, Kept []string
}

// Version is one side of the split.
type Version struct {
	Name string
	// Deployment, if set, holds the version's pods, which then need no version label.
	Deployment string
	// Destination picks the version's destinations where its name cannot.
	Destination Destination
	// Backend is what Read gave when the rollout began, if it has. A destination that is gone is rebuilt from it.
	Backend Backend
}

// Destination picks destinations by every field that is set.
type Destination struct {
	Host, Subset string
	Port         int32
	// Headers are request headers that the destination sets.
	Headers map[string]string
}

// Traffic is what the canary gets. The zero value is a rollback.
type Traffic = steps.Traffic

// Router shifts one target's traffic. It holds no state, and does no I/O but through the Reader.
type Router interface {
	// Read reports the split as it stands.
	Read(ctx context.Context, objects Reader) (State, error)
	// Changes works out the writes that give the canary this traffic: none when it has it already.
	// Given no traffic at the start, it adds what the canary lacks, such as a subset.
	Changes(ctx context.Context, objects Reader, want Traffic) ([]Change, error)
	// Check reports what would keep the split from working.
	Check(ctx context.Context, objects Reader) ([]Finding, error)
}

// State is a split as the cluster holds it.
type State struct {
	// Weight is the canary's percentage of the two versions' share, with up to two decimal places.
	Weight float64
	// Pending says why the route's own controller has not put it into effect yet.
	Pending string
	// Writer is the field manager other than Gavel that last wrote the route.
	Writer string
	// Routes identify what a shift changes. Two experiments with one in common cannot run at once.
	Routes []string
	// Layout is for the Target of a rollout that begins on this state.
	Layout Layout
	// Connections says that the routes divide TCP or TLS connections, and see no requests.
	Connections bool
	// Baseline and Canary are where the versions' requests go.
	Baseline, Canary Backend
}

// Backend is where a route sends a version's requests, as telemetry names it.
type Backend struct {
	Service, Namespace string
	Port               int32
	// Cluster is the Envoy cluster's name in statistics, for an edge proxy.
	Cluster string
}

// Capable is a router that says what it can express, by its Shapes. Any other has whole percentages alone.
type Capable interface {
	// Supports returns an error that says why the router cannot give this traffic.
	Supports(t Traffic) error
}

// Resolver is a router that can find the versions itself.
type Resolver interface {
	// Versions returns the version that serves now and the newest ready one. They may be the same.
	Versions(ctx context.Context, objects Reader) (serving, latest string, err error)
}

// Composite is a Resolver whose route has several parts, each with versions of its own. A rollout shifts one part.
type Composite interface {
	Resolver
	// Waiting returns the parts' newest versions that do not serve yet.
	// A router whose canary is one of them shifts that part.
	Waiting(ctx context.Context, objects Reader) ([]string, error)
}

// Inspector is a router that cannot list the versions, and can be asked about one.
type Inspector interface {
	// Serves reports whether the route sends the baseline any traffic. The target needs no canary.
	Serves(ctx context.Context, objects Reader) (bool, error)
}

// Templated is a router whose own object holds the template that revisions are made from.
type Templated interface {
	// Template returns a digest of it, which shows an edit before the new revision exists.
	Template(ctx context.Context, objects Reader) (string, error)
}

// Sizer is a router that can count the instances behind each version.
type Sizer interface {
	Capacity(ctx context.Context, objects Reader) (Capacity, error)
}

// Capacity is the number of ready instances of each version.
type Capacity struct {
	// Known is false when neither version has a workload that Gavel can see.
	Known            bool
	Baseline, Canary int
	// Template names what the canary's pods run, if that can be seen. Rolling says that some still run an earlier one.
	Template string
	Rolling  bool
	// Deployments are those that make the canary's pods.
	Deployments []string
}

// Retirer is a router that adds destinations, and can take them away again.
type Retirer interface {
	// Retire works out the next writes that remove what Gavel added for a version that has no traffic.
	// Destinations go first and subsets on a later call, so that proxies can catch up in between.
	Retire(ctx context.Context, objects Reader, version string) ([]Change, error)
}

// Pinner is a router on which a weight of 100 would pass to the next version that appears.
type Pinner interface {
	// Pin works out the next writes that keep all traffic on a promoted canary: none when it is pinned.
	// Call it once the promotion is final, and again after each Apply.
	Pin(ctx context.Context, objects Reader) ([]Change, error)
}

// Change is one object as it was read and as it should be. Before is nil for a new object.
type Change struct {
	Before, After *unstructured.Unstructured
	// Withdraws marks a change that takes traffic from the canary. Apply never undoes one.
	Withdraws bool
	// Status marks a change to the object's status alone.
	Status bool
	// Unowned leaves Gavel the owner of none of an existing object's fields, so that its team's next server-side
	// apply meets no conflict. Should the writer stop halfway, Disown finishes the job.
	Unowned bool
}

// FieldManager is the name under which Gavel writes.
const FieldManager = "gavel"

// ErrNotCovered is what a Reader of part of a cluster, such as a file, returns for an object
// that it cannot be expected to hold. List returns it along with the objects that it does hold.
// Checks draw no conclusion from an absence under this error.
var ErrNotCovered = errors.New("not among the objects given")

// Reader reads objects from a cluster or a file. A listed object may be shared, so copy it before changing it.
// Its errors are those of the Kubernetes API; a kind that is not installed gives a NoKindMatchError.
type Reader interface {
	Get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error)
	List(ctx context.Context, kind schema.GroupVersionKind, namespace string) ([]unstructured.Unstructured, error)
}

// Tracker is a Reader that can tell when work on what it returned need not be done again.
type Tracker interface {
	// Track returns a Reader for one goroutine, and a function that reports whether anything read through it has changed since.
	Track() (objects Reader, changed func() bool)
}

// Store is a Reader that can also write.
type Store interface {
	Reader
	// Write makes a change only if the object is still as it was read, and returns the stored object.
	Write(ctx context.Context, change Change) (*unstructured.Unstructured, error)
}
