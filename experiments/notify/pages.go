package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// A page follows a state, and not an event: it is open for as long as the status holds its alert.
//
// The delivery lists each page from before it is sent until its end has been. Since the driver syncs the stored
// status before it stores the next, the status that drops an alert lists its page, and any controller can resolve it.

// page makes the lane's open pages those that are wanted.
func (d *Dispatcher) page(l *lane, wanted []message) {
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(m message) bool { return rank[m.Severity] < rank[l.minSeverity] })
	var open []message
	for _, was := range l.open {
		switch at := slices.IndexFunc(wanted, l.samePage(was)); {
		case at < 0:
			was.resolved = true
			d.pushPage(l, was)
		case wanted[at].Reason == was.Reason && !was.inherited:
			open, wanted = append(open, was), slices.Delete(wanted, at, at+1)
		}
	}
	for _, m := range wanted {
		d.pushPage(l, m)
	}
	if l.open = append(open, wanted...); len(l.open) > 0 {
		d.startRepeating(l)
	}
}

func (d *Dispatcher) startRepeating(l *lane) {
	if l.repeat == nil {
		l.repeat = time.AfterFunc(d.timing.repeat, func() { d.repeatPages(l) })
	}
}

// pushPage replaces what is queued for the same page.
func (d *Dispatcher) pushPage(l *lane, m message) {
	l.refused = slices.DeleteFunc(l.refused, l.samePage(m))
	if len(l.queue) > 1 {
		l.queue = append(l.queue[:1], slices.DeleteFunc(l.queue[1:], l.samePage(m))...)
	}
	d.push(l, m)
}

// repeatPages keeps Alertmanager from letting the open pages lapse, or forgetting them in a restart.
// PagerDuty gets only those that it has refused again: it would reopen one that a person has resolved.
func (d *Dispatcher) repeatPages(l *lane) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Another lane may have raised the pages of one that was dismissed.
	if len(l.open)+len(l.refused) == 0 || !slices.Contains(l.from.lanes, l) || d.life.Err() != nil {
		l.repeat = nil
		return
	}
	due := slices.Clone(l.refused)
	if _, lapses := l.service.(alertmanager); lapses && len(l.queue) == 0 {
		due = append(slices.DeleteFunc(due, func(m message) bool { return !m.resolved }), l.open...)
	}
	for _, m := range due {
		d.pushPage(l, m)
	}
	l.repeat.Reset(d.timing.repeat)
}

// keepRefused leaves a page that was given up for the next repeat. An end is tried for as long as any message.
func (d *Dispatcher) keepRefused(l *lane) {
	d.mu.Lock()
	defer d.mu.Unlock()
	m := l.queue[0]
	if !m.resolved {
		m.queued = time.Now()
	}
	if l.pages && !l.outdated() && time.Since(m.queued) <= d.timing.giveUp {
		l.refused = append(l.refused, m)
		d.startRepeating(l)
	}
}

// outdated reports whether the head of the queue is a page of which there is later word.
func (l *lane) outdated() bool {
	return l.pages && slices.ContainsFunc(l.queue[1:], l.samePage(l.queue[0]))
}

func (d *Dispatcher) outdated(l *lane) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return l.outdated()
}

// unresolved names the pages that the destination may hold open.
func (l *lane) unresolved() (names []string) {
	if !l.pages {
		return nil
	}
	for _, m := range slices.Concat(l.open, l.queue) {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// samePage tells pages apart as the destination does. Of Alertmanager's labels, only the service can change.
func (l *lane) samePage(m message) func(message) bool {
	_, byLabels := l.service.(alertmanager)
	return func(other message) bool { return m.Name == other.Name && (!byLabels || m.Service == other.Service) }
}

func (d *Dispatcher) newPage(exp *v1alpha1.Experiment, alert v1alpha1.Alert) message {
	m := d.newMessage(exp, eventNow(exp, alert.Name, alert.Reason, alert.Message))
	m.Severity, m.id = v1alpha1.SeverityOf(alert.Name), fmt.Sprintf("%s-%s", exp.UID, alert.Name)
	return m
}

// inheritedPage is one that an earlier controller may have left open.
func (d *Dispatcher) inheritedPage(exp *v1alpha1.Experiment, name string) message {
	m := d.newPage(exp, v1alpha1.Alert{Name: name, Message: "The cause has cleared."})
	m.inherited = true
	return m
}

// details are what a page says beside its summary. Their names are those that Alertmanager's templates know.
type details struct {
	Description string `json:"description"`
	Reason      string `json:"reason,omitempty"`
	Command     string `json:"command"`
	Runbook     string `json:"runbook_url"`
	Help        string `json:"help_url"`
	Dashboard   string `json:"dashboard_url,omitempty"`
	Baseline    string `json:"baseline,omitempty"`
	Canary      string `json:"canary,omitempty"`
	Image       string `json:"image,omitempty"`
	AppVersion  string `json:"app_version,omitempty"`
	Commit      string `json:"commit,omitempty"`
	Repository  string `json:"repository,omitempty"`
	Owner       string `json:"owner,omitempty"`
	Chat        string `json:"chat,omitempty"`
}

func (m message) details() details {
	return details{
		Description: m.Message, Reason: m.Reason, Command: m.Command,
		Runbook: cmp.Or(m.Runbook, m.Help), Help: m.Help, Dashboard: m.URL,
		Baseline: m.Baseline, Canary: m.Canary, Image: strings.Join(m.Images, ", "),
		AppVersion: m.AppVersion, Commit: m.Commit, Repository: m.Repository, Owner: m.Owner, Chat: m.Chat,
	}
}
