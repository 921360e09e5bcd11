package notify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

// A controller that cannot reach the API server can neither roll a canary back, nor store an event that says so.
// These are the only messages that are sent without being stored.

// ReasonCutOff is their reason.
const ReasonCutOff = "ControllerCutOff"

// watch is kept for an Experiment whose canary has traffic.
type watch struct {
	// subject is the Experiment with no more than a message needs.
	subject *v1alpha1.Experiment
	// timer runs out when the Experiment's next turn is late.
	timer *time.Timer
	// cutOff says that people have been told so.
	cutOff bool
	// inherited says that another controller had the canary. It may have left a page open even if it handed over,
	// as when the person who was paged restarts it. Only one that was interrupted is likely enough to tell a chat.
	inherited, interrupted bool
}

// follow starts, updates or ends the watch on an Experiment.
func (d *Dispatcher) follow(s *source, exp *v1alpha1.Experiment) {
	status := exp.Status
	if !serves(status) && (s.watch == nil || !s.watch.cutOff && !s.watch.inherited) {
		s.endWatch()
		return
	}
	if s.watch == nil {
		s.watch = &watch{timer: time.AfterFunc(d.timing.unattended, func() { d.tellCutOff(s) })}
	}
	subject := &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Namespace: exp.Namespace, Name: exp.Name, UID: exp.UID}}
	subject.Spec.Service, subject.Status.About = exp.Spec.Service, status.About
	subject.Spec.Baseline.Version, subject.Spec.Canary.Version = exp.Versions()
	subject.Status.Phase, subject.Status.Weight, subject.Status.Alerts = status.Phase, status.Weight, status.Alerts
	s.watch.subject = subject
	for _, l := range s.lanes {
		if kept := d.secrets[l.secretKey]; l.secret != "" && time.Since(kept.asked) >= d.timing.reread && d.life.Err() == nil {
			d.keep(l.secretKey, kept.Secret)
			to := l.destination
			d.senders.Go(func() {
				if _, err := d.secretOf(d.life, to, false); err != nil {
					s.log.Error(err, "A destination will not be reachable", "destination", to.id)
				}
			})
		}
	}
}

// serves reports whether users' requests may reach the canary, as far as the status says.
func serves(s v1alpha1.ExperimentStatus) bool {
	if s.Run == nil || len(s.Run.Shifts) == 0 || s.Phase.Ended() {
		return false
	}
	last := s.Run.Shifts[len(s.Run.Shifts)-1]
	return last.Weight > 0 || last.Matched
}

func (s *source) endWatch() {
	if s.watch != nil {
		s.watch.timer.Stop()
	}
	s.watch = nil
}

// Attended says that an Experiment has had a whole turn, and when the next is due.
// If its canary has traffic and that one does not end in time, the destinations are told.
func (d *Dispatcher) Attended(uid types.UID, next time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.sources[uid]
	if s == nil || s.watch == nil {
		return
	}
	if next.IsZero() {
		s.watch.timer.Stop()
	} else {
		s.watch.timer.Reset(max(0, time.Until(next)) + d.timing.unattended)
	}
	w := s.watch
	recovered := w.cutOff || w.interrupted
	w.cutOff, w.interrupted = false, false
	if w.inherited {
		w.inherited = false
		d.resolveInherited(s)
	}
	if recovered {
		event := eventNow(w.subject, string(rollout.EventRecovered), ReasonCutOff,
			"Gavel's controller is at work again, and judges the intervals that it has missed.")
		event.Severity = v1alpha1.SeverityInfo
		d.tellUnstored(s, event)
	}
}

// Querying says that an Experiment's turn is about to wait for the metrics store. Its time starts anew.
func (d *Dispatcher) Querying(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.sources[uid]; s != nil && s.watch != nil {
		s.watch.timer.Reset(d.timing.unattended)
	}
}

// resolveInherited ends the page that an earlier controller could not put on record. A pager ignores one that is not open.
func (d *Dispatcher) resolveInherited(s *source) {
	m := d.inheritedPage(s.watch.subject, cutOffAlert.Name)
	for _, l := range s.lanes {
		if l.pages && !slices.ContainsFunc(l.open, l.samePage(m)) {
			l.open = append(l.open, m)
			d.page(l, d.pagesOf(s, s.watch.subject))
		}
	}
}

// Farewell tells of every canary that has traffic that the controller is stopping, cut off from the cluster.
// It waits for the messages until the context ends.
func (d *Dispatcher) Farewell(ctx context.Context) {
	d.mu.Lock()
	sources := slices.Collect(maps.Values(d.sources))
	d.mu.Unlock()
	for _, s := range sources {
		d.tellCutOff(s)
	}
	defer context.AfterFunc(ctx, d.Close)()
	for _, s := range sources {
		for d.isSending(s) && sleep(ctx, d.timing.firstWait/10) {
		}
	}
}

func (d *Dispatcher) isSending(s *source) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(s.lanes, func(l *lane) bool { return len(l.queue) > 0 })
}

func (d *Dispatcher) tellCutOff(s *source) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.watch == nil || s.watch.cutOff {
		return
	}
	s.watch.cutOff = true
	event := eventNow(s.watch.subject, string(rollout.EventBlind), ReasonCutOff, cutOffAlert.Message)
	event.Next = "The canary keeps its traffic until a controller is at work again."
	d.tellUnstored(s, event)
}

var cutOffAlert = v1alpha1.Alert{
	Name: v1alpha1.AlertCanaryUnjudged, Reason: ReasonCutOff,
	Message: "The canary serves, and Gavel can neither judge it nor roll it back: its controller cannot get its work done in the cluster.",
}

func (d *Dispatcher) tellUnstored(s *source, event v1alpha1.Event) {
	m := d.newMessage(s.watch.subject, event)
	m.id = fmt.Sprintf("%s-%s-%d", s.watch.subject.UID, event.Name, event.Time.UnixMilli())
	for _, l := range s.lanes {
		if l.pages {
			d.page(l, d.pagesOf(s, s.watch.subject))
		} else {
			m.after = l.seen
			d.push(l, m)
		}
	}
}

// pagesOf returns the pages that should be open.
func (d *Dispatcher) pagesOf(s *source, exp *v1alpha1.Experiment) (pages []message) {
	for _, alert := range exp.Status.Alerts {
		pages = append(pages, d.newPage(exp, alert))
	}
	if s.watch != nil && s.watch.cutOff {
		if !slices.ContainsFunc(pages, func(m message) bool { return m.Name == cutOffAlert.Name }) {
			pages = append(pages, d.newPage(exp, cutOffAlert))
		}
	}
	return pages
}

func (d *Dispatcher) isCutOff(l *lane) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return l.from.watch != nil && l.from.watch.cutOff
}

// eventNow is an error that no timeline holds.
func eventNow(exp *v1alpha1.Experiment, name, reason, text string) v1alpha1.Event {
	return v1alpha1.Event{
		Time: metav1.Now(), Name: name, Severity: v1alpha1.SeverityError, Reason: reason, Message: text,
		Phase: exp.Status.Phase, Weight: exp.Status.Weight,
	}
}
