// Package knative shifts the traffic of a Knative Service between two revisions.
//
// It leaves all traffic pinned to revisions by name, so that a later revision gets none unjudged.
package knative

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

var serviceKind = routing.RevisionKind.GroupVersion().WithKind("Service")

// Description describes the router.
var Description = routing.Description{
	Name: "knative", Title: "Knative", Preset: "knative", New: routing.FromJSON(New),
	Patches:   []schema.GroupVersionKind{serviceKind},
	Reads:     []schema.GroupVersionKind{routing.RevisionKind},
	Revisions: true,
}

// Options says where the split is.
type Options struct {
	// Service is the Knative Service. The default is the target's service.
	Service string
}

// New returns a router whose versions are revisions. It is also a routing.Resolver,
// a routing.Retirer and a routing.Pinner.
// It is no routing.Sizer, since a revision without traffic may have no pods until requests come.
func New(target routing.Target, options Options) routing.Router {
	return router{target: target, name: cmp.Or(options.Service, target.Service)}
}

type router struct {
	target routing.Target
	name   string
}

func (r router) Read(ctx context.Context, objects routing.Reader) (routing.State, error) {
	v, err := r.load(ctx, objects)
	if err == nil {
		err = v.validate()
	}
	if err != nil {
		return routing.State{}, err
	}
	return routing.State{
		Weight:   v.split.WholePercent(),
		Pending:  v.pending(),
		Writer:   object.Writer([]*unstructured.Unstructured{v.raw}, "traffic"),
		Routes:   []string{object.ID(v.raw)},
		Baseline: routing.Backend{Service: r.target.Baseline.Name, Namespace: r.target.Namespace},
		Canary:   routing.Backend{Service: r.target.Canary.Name, Namespace: r.target.Namespace},
	}, nil
}

func (r router) Supports(t routing.Traffic) error {
	return routing.Shapes(0).Supports("Knative", r.target, t)
}

func (r router) Changes(ctx context.Context, objects routing.Reader, want routing.Traffic) ([]routing.Change, error) {
	if err := r.Supports(want); err != nil {
		return nil, err
	}
	v, err := r.load(ctx, objects)
	switch {
	case err != nil:
		return nil, object.Unread(err, want)
	case want.Weight == 0:
		return v.withdraw(ctx, objects)
	}
	if err := v.validate(); err != nil {
		return nil, err
	}
	lowers := v.split.WholePercent() > want.Weight
	if lowers {
		if _, err := v.checkReturn(ctx, objects); err != nil {
			return nil, err
		}
	}
	v.shift(want.Weight)
	return v.changes(lowers), nil
}

func (r router) Versions(ctx context.Context, objects routing.Reader) (serving, latest string, err error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return "", "", err
	}
	latest = v.latest()
	shares := map[string]int64{}
	for i, entry := range v.entries {
		shares[v.revision(entry)] += v.split[i].Weight
	}
	// The revision with the most traffic serves. On a tie, the latest is the canary.
	for _, entry := range v.entries {
		if name := v.revision(entry); serving == "" || shares[name] > shares[serving] || shares[name] == shares[serving] && serving == latest {
			serving = name
		}
	}
	switch {
	case latest == "":
		return "", "", fault.Waitf(fault.CanaryNotReady, "Knative %s has no ready revision yet; wait for one, or name baseline and canary", object.Name(v.raw))
	case v.starting() != "" && v.followsLatest():
		return "", "", v.checkHeld()
	case v.starting() != "":
		// Until it is ready or has failed, the latest ready revision is one that nobody means to roll out.
		return "", "", fault.Waitf(fault.CanaryNotReady,
			"the newest revision of Knative %s, %s, is still starting; see its pods and events",
			object.Name(v.raw), v.starting())
	}
	return serving, latest, nil
}

// Retire removes a revision's empty entry, which would keep Knative from collecting the revision.
func (r router) Retire(ctx context.Context, objects routing.Reader, version string) ([]routing.Change, error) {
	r.target = workload.Retiring(r.target, version)
	v, err := r.load(ctx, objects)
	if err != nil || !object.Added(v.raw, r.name, version) || v.split.Sum(split.Canary) > 0 {
		return nil, fault.Except(err, fault.RouteMissing)
	}
	v.entries = slices.DeleteFunc(v.entries, func(entry object.Fields) bool { return entry["revisionName"] == version && entry["tag"] == nil })
	object.SetAdded(v.after, r.name, version, false)
	return v.changes(false), nil
}

// Pin names the revision in each entry that has traffic and follows the latest.
func (r router) Pin(ctx context.Context, objects routing.Reader) ([]routing.Change, error) {
	v, err := r.load(ctx, objects)
	if err != nil || !v.followsLatest() || v.latest() == "" {
		return nil, fault.Except(err, fault.RouteMissing)
	}
	if owned, found := finding.First(object.CheckOwners(v.raw), finding.Error); found {
		return nil, owned
	}
	v.pin()
	return v.changes(false), nil
}

func (r router) Template(ctx context.Context, objects routing.Reader) (string, error) {
	v, err := r.load(ctx, objects)
	if err != nil {
		return "", err
	}
	return object.Digest(object.Map(v.raw.Object, "spec", "template")), nil
}

func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	var report fault.Report
	v, err := r.load(ctx, objects)
	if report.Failed(err) {
		return report.Result()
	}
	report.Failed(v.validate())
	report.Add(object.CheckOwners(v.raw)...)
	report.Failed(v.checkHeld())
	baseline, canary := r.readRevision(ctx, objects, r.target.Baseline.Name), r.readRevision(ctx, objects, r.target.Canary.Name)
	switch {
	case report.Failed(baseline.err) || report.Failed(canary.err):
	case baseline.missing && canary.exists:
		report.Add(r.baselineGone())
	case canary.missing && baseline.exists:
		report.Add(fault.Waitf(fault.CanaryNotReady, "revision %s does not exist; deploy it, or correct canary.version", r.target.Canary.Name))
	case canary.unready != "":
		report.Add(fault.Waitf(fault.CanaryNotReady, "revision %s is not ready: %s; see its pods and events", r.target.Canary.Name, canary.unready))
	case baseline.unready != "":
		report.Add(fault.Warnf(fault.BaselineNotReady, "revision %s could not take a rollback: %s; see its pods and events", r.target.Baseline.Name, baseline.unready))
	}
	return report.Result()
}

func (r router) baselineGone() routing.Finding {
	return fault.Errorf(fault.BaselineNotFound, "revision %s does not exist, so there is nothing to return the traffic to; correct baseline.version", r.target.Baseline.Name)
}

// revision is what is known of a Revision. One that is out of sight neither exists nor is missing.
type revision struct {
	exists, missing, failed bool
	unready                 string
	err                     error
}

func (r router) readRevision(ctx context.Context, objects routing.Reader, name string) revision {
	raw, err := objects.Get(ctx, routing.RevisionKind, r.target.Namespace, name)
	switch {
	case object.Absent(err):
		return revision{missing: true}
	case object.Hidden(err):
		return revision{}
	case err != nil:
		return revision{err: err}
	}
	status := object.Map(raw.Object, "status")
	found := revision{exists: true, failed: object.String(object.Condition(status, "Ready"), "status") == "False"}
	if status != nil || object.Live(raw) {
		found.unready = object.Unmet(status, "Ready")
	}
	return found
}
