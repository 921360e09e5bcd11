package autopromotion

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

const (
	reasonRecordUnreadable = "RecordUnreadable"
	// restoreGrace is how long a restored run waits for its Experiment. Backup tools restore kind by kind,
	// and meanwhile nobody judges the canary.
	restoreGrace = 2 * time.Minute
)

// record is the part of the status that the cluster cannot tell again.
// It is kept in an annotation, because a backup is restored without the status.
type record struct {
	// Name and Service keep a copy of the manifest from inheriting another's past.
	Name     string                  `json:"name"`
	Service  v1alpha1.Name           `json:"service"`
	Runs     int64                   `json:"runs"`
	Serving  string                  `json:"serving,omitempty"`
	Active   *v1alpha1.ActiveRun     `json:"active,omitempty"`
	Tried    []v1alpha1.TriedVersion `json:"tried,omitempty"`
	Retiring []string                `json:"retiring,omitempty"`
	// Workload is status.workload.checkpoint.
	Workload string `json:"workload,omitempty"`
}

// keepRecord brings the annotation up to date with the stored status.
func (p *pass) keepRecord(ctx context.Context) error {
	s := p.status
	if s.Reason == reasonRecordUnreadable || s.Runs == 0 && len(s.Tried) == 0 || p.auto.DeletionTimestamp != nil {
		return nil
	}
	r := record{
		Name: p.auto.Name, Service: p.auto.Spec.Template.Spec.Service,
		Runs: s.Runs, Serving: s.Serving, Active: s.Active, Tried: s.Tried,
	}
	if s.Workload != nil {
		r.Workload = s.Workload.Checkpoint
	}
	for _, retirement := range s.Retiring {
		r.Retiring = append(r.Retiring, retirement.Version)
	}
	text, err := json.Marshal(r)
	if err != nil || p.auto.Annotations[v1alpha1.RecordAnnotation] == string(text) {
		return err
	}
	before := p.auto.DeepCopy()
	metav1.SetMetaDataAnnotation(&p.auto.ObjectMeta, v1alpha1.RecordAnnotation, string(text))
	return p.client.Patch(ctx, p.auto, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// restore fills a status that no controller has written from the record, if there is one.
func (p *pass) restore() error {
	text, recorded := p.auto.Annotations[v1alpha1.RecordAnnotation]
	if !recorded || p.status.ObservedGeneration > 0 && p.status.Reason != reasonRecordUnreadable {
		return nil
	}
	var r record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return fmt.Errorf("the annotation %s, which names the versions that were rejected, cannot be read: %w; "+
			"restore it, or remove it to start afresh", v1alpha1.RecordAnnotation, err)
	}
	if r.Name != p.auto.Name || r.Service != p.auto.Spec.Template.Spec.Service {
		return nil
	}
	p.status.Runs, p.status.Serving, p.status.Active = r.Runs, r.Serving, r.Active
	if r.Workload != "" {
		p.status.Workload = &v1alpha1.WorkloadStatus{Checkpoint: r.Workload}
	}
	for _, tried := range r.Tried {
		remember(p.status, tried)
	}
	for _, version := range r.Retiring {
		lost(p.status, version)
	}
	if r.Active != nil && r.Active.Created {
		r.Active.MissingSince = &metav1.Time{Time: p.now}
	}
	p.tell("Restored", "The status is restored from the annotation %s.", v1alpha1.RecordAnnotation)
	return nil
}

// lostItsOwner reports whether an Experiment is one of this AutoPromotion's runs, from before a restore.
// Backup tools drop an owner reference, or leave it with the former owner's UID.
func (p *pass) lostItsOwner(e *v1alpha1.Experiment) bool {
	if e.Labels[v1alpha1.AutoPromotionLabel] != p.auto.Name {
		return false
	}
	number, err := strconv.ParseInt(strings.TrimPrefix(e.Name, p.auto.Name+"-"), 10, 64)
	owner := metav1.GetControllerOfNoCopy(e)
	former := owner == nil || owner.Kind == "AutoPromotion" && owner.Name == p.auto.Name && owner.UID != p.auto.UID
	return former && err == nil && number <= p.status.Runs
}

// adoptRestored makes the AutoPromotion the owner of its runs again, so that deleting it deletes them.
func (p *pass) adoptRestored() {
	for i := range p.experiments {
		e := &p.experiments[i]
		if !p.lostItsOwner(e) || e.DeletionTimestamp != nil {
			continue
		}
		p.afterStoring(func(ctx context.Context) error {
			adopted := e.DeepCopy()
			others := slices.DeleteFunc(adopted.OwnerReferences, func(o metav1.OwnerReference) bool {
				return o.Controller != nil && *o.Controller
			})
			adopted.OwnerReferences = append(others, p.ownerReference())
			return p.client.Patch(ctx, adopted, client.MergeFromWithOptions(e, client.MergeFromWithOptimisticLock{}))
		})
	}
}

// awaitRestored waits for a restored run's Experiment. If the backup lacks it, the canary loses its traffic.
func (p *pass) awaitRestored(ctx context.Context, run *v1alpha1.ActiveRun) state {
	if !p.waited(run.MissingSince.Time, restoreGrace) || p.rival() != "" {
		return healthy(v1alpha1.ReasonWaiting, "Waiting for Experiment %s to be restored.", run.Experiment)
	}
	router, err := p.router(run.Baseline, run.Canary)
	var changes []routing.Change
	if err == nil {
		changes, err = router.Changes(ctx, p.Objects, routing.Traffic{})
	}
	if err == nil {
		err = routing.Apply(ctx, p.Objects, changes)
	}
	if err != nil {
		return stalled(v1alpha1.ReasonCleanupFailed, fmt.Errorf("taking the traffic from %s: %w", run.Canary, err))
	}
	if len(changes) == 0 {
		p.end(run, v1alpha1.OutcomeDeleted, "The backup did not hold it.")
	}
	p.wakeAt(p.now.Add(conflictPause))
	return healthy("Draining", "Experiment %s was not restored, so %s loses its traffic.", run.Experiment, run.Canary)
}
