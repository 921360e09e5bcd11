package autopromotion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
)

// A rollback among Deployments or revisions undoes the clearing away of the previous version.
// The traffic is then moved by the Experiment that promoted over it, which claims the route and tells people.

// reversalDeadline is how long the previous version has to get ready: a Deployment's default progress deadline.
const reversalDeadline = 10 * time.Minute

// followRollback answers the commands, and takes a rollback one step further. Nothing else happens during one.
func (p *pass) followRollback(ctx context.Context) (s state, busy bool) {
	if c, waits := p.auto.Unanswered(v1alpha1.Promote); waits {
		p.reply(v1alpha1.Promote, c.ID, false, "without a workload, only the running Experiment can be promoted")
	}
	if c, waits := p.auto.Unanswered(v1alpha1.Rollback); waits {
		if err := p.beginRollback(ctx, c); err != nil {
			p.reply(v1alpha1.Rollback, c.ID, false, err.Error())
		}
	} else if _, answered := p.auto.Annotations[v1alpha1.Rollback.Annotation()]; answered {
		// A backup has no answers, so the command would be carried out again after a restore.
		p.annotate(p.auto, func(annotations map[string]string) { delete(annotations, v1alpha1.Rollback.Annotation()) })
	}
	r := p.status.Reverting
	if r == nil {
		return state{}, false
	}
	waitsFor, err := p.revert(ctx, r)
	switch abandoned := (abandonment{}); {
	case errors.As(err, &abandoned):
		message := fmt.Sprintf("The rollback to %s is given up, and %s keeps its traffic: %v.", r.To, r.From, abandoned)
		p.status.Reverting = nil
		lost(p.status, r.To)
		p.warn("RollbackFailed", "%s", message)
		p.alert("RollbackFailed", message, "Mend that, and run `gavel rollback` again.")
		return healthy(v1alpha1.ReasonRollbackFailed, "%s", message), true
	case err != nil:
		return stalled("RollbackDelayed", fmt.Errorf("putting %s back: %w", r.To, err)), true
	case waitsFor != "":
		return healthy("Reverting", "Putting %s back in place of %s: waiting for %s.", r.To, r.From, waitsFor), true
	}
	p.endRollback(r)
	return healthy("RolledBack", "%s serves again, and %s is not tried again.", r.To, r.From), true
}

// abandonment is an error that trying again does not mend.
type abandonment struct{ error }

func (p *pass) reply(verb v1alpha1.Verb, id string, accepted bool, message string) {
	others := slices.DeleteFunc(p.status.Commands, func(c v1alpha1.CommandResult) bool { return c.Verb == verb })
	p.status.Commands = append(others,
		v1alpha1.CommandResult{Verb: verb, ID: id, Accepted: accepted, Message: clip(message)})
}

// annotate changes an object's annotations once the status is stored, unless the object has changed since it was read.
func (p *pass) annotate(object client.Object, change func(map[string]string)) {
	p.afterStoring(func(ctx context.Context) error {
		updated, annotations := object.DeepCopyObject().(client.Object), map[string]string{}
		maps.Copy(annotations, object.GetAnnotations())
		change(annotations)
		updated.SetAnnotations(annotations)
		return p.client.Patch(ctx, updated, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
	})
}

// promoterOf returns the latest Experiment that has promoted a version and still stands by that, or nil.
func (p *pass) promoterOf(version string) (latest *v1alpha1.Experiment) {
	for i := range p.experiments {
		e := &p.experiments[i]
		if p.owns(e) && e.Spec.Canary.Version == version && e.Status.Phase == v1alpha1.Promoted &&
			(latest == nil || padNumbers(latest.Name) < padNumbers(e.Name)) {
			latest = e
		}
	}
	return latest
}

func (p *pass) beginRollback(ctx context.Context, c v1alpha1.Command) error {
	serving, e := p.status.Serving, p.promoterOf(c.Version)
	switch {
	case p.status.Reverting != nil:
		return fmt.Errorf("%s is being put back already", p.status.Reverting.To)
	case p.status.Active != nil:
		return fmt.Errorf("the route belongs to Experiment %s; abort that first", p.status.Active.Experiment)
	case p.rival() != "":
		return fmt.Errorf("the route belongs to Experiment %s; wait until that has finished", p.rival())
	case c.Version == "":
		return errors.New("the command names no version; use `gavel rollback`")
	case c.Version != serving:
		return fmt.Errorf("%s serves, and not %.253s", serving, c.Version)
	case e == nil:
		return fmt.Errorf("none of the Experiments that are kept has promoted %s, so its predecessor is unknown",
			serving)
	}
	previous := e.Spec.Baseline.Version
	if err := p.checkReturnable(ctx, previous, serving); err != nil {
		return err
	}
	p.status.Reverting = &v1alpha1.Reversal{
		From: serving, To: previous, Experiment: e.Name, Since: metav1.NewTime(p.now), CommandID: c.ID,
		Note: fmt.Sprintf("%.256s", strings.Trim(c.By+": "+c.Note, ": ")),
	}
	reprieve(p.status, previous)
	p.reply(v1alpha1.Rollback, c.ID, true, fmt.Sprintf("Putting %s back in place of %s.", previous, serving))
	p.tell("Reverting", "Putting %s back in place of %s, on request.", previous, serving)
	return nil
}

func (p *pass) checkReturnable(ctx context.Context, previous, serving string) error {
	if p.selector != nil {
		running, stopped, err := p.deploymentsOf(ctx, previous)
		if err == nil && len(running.running)+len(stopped) == 0 {
			err = fmt.Errorf("%s has no pods, and no Deployment that Gavel has scaled down; scale it up first",
				previous)
		}
		return err
	}
	router, err := p.router(previous, serving)
	if err != nil {
		return err
	}
	return preflight.WayBack(ctx, router, p.Objects, previous)
}

// revert does the next thing, and says what it then waits for. It waits for nothing once the traffic has returned.
func (p *pass) revert(ctx context.Context, r *v1alpha1.Reversal) (waitsFor string, err error) {
	e := p.named(r.Experiment)
	if e == nil {
		return "", abandonment{fmt.Errorf("the Experiment %s has been deleted", r.Experiment)}
	}
	waitsFor = "Experiment " + e.Name + " to move the traffic"
	sent, _ := e.Unanswered(v1alpha1.Rollback)
	refusal := slices.IndexFunc(e.Status.Commands, func(c v1alpha1.CommandResult) bool {
		return c.Verb == v1alpha1.Rollback && c.ID == r.CommandID && !c.Accepted
	})
	switch {
	case e.Status.Phase == v1alpha1.RolledBack:
		route, err := p.read(ctx, r.To, r.From)
		if err == nil && route.Weight == 0 && (route.Pending == "" || finished(e)) {
			return "", nil
		} else if finished(e) {
			return "", abandonment{errors.New(strings.TrimSuffix(e.Status.Message, "."))}
		}
		p.wakeAt(p.now.Add(time.Second))
		return waitsFor, err
	case refusal >= 0:
		return "", abandonment{errors.New(e.Status.Commands[refusal].Message)}
	case e.Status.Phase != v1alpha1.Promoted:
		return "", abandonment{fmt.Errorf("the Experiment %s has started again", e.Name)}
	case sent.ID == r.CommandID:
		return waitsFor, nil
	}
	switch lacking, err := p.restart(ctx, r); {
	case (lacking != "" || err != nil) && p.waited(r.Since.Time, reversalDeadline):
		return "", abandonment{cmp.Or(err, fmt.Errorf("it has waited %s for %s", reversalDeadline, lacking))}
	case lacking != "" || err != nil:
		return lacking, err
	}
	text, err := v1alpha1.Command{ID: r.CommandID, Note: r.Note}.Text()
	p.annotate(e, func(annotations map[string]string) { annotations[v1alpha1.Rollback.Annotation()] = text })
	return waitsFor, err
}

func (p *pass) endRollback(r *v1alpha1.Reversal) {
	p.status.Reverting, p.status.Serving = nil, r.To
	p.status.Tried = slices.DeleteFunc(p.status.Tried, func(t v1alpha1.TriedVersion) bool { return t.Version == r.To })
	if e := p.promoterOf(r.To); e != nil {
		remember(p.status, v1alpha1.TriedVersion{Version: r.To, Outcome: string(v1alpha1.Promoted), Experiment: e.Name})
	}
	remember(p.status,
		v1alpha1.TriedVersion{Version: r.From, Outcome: string(v1alpha1.RolledBack), Experiment: r.Experiment})
	lost(p.status, r.From)
	p.tell("RolledBack", "%s serves again, in place of %s.", r.To, r.From)
}
