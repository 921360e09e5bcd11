package notify

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

// maxQueue bounds the messages that wait for one destination of one Experiment:
// memory in an outage, against lost messages. Chosen.
const maxQueue = 64

// lane is the way from one Experiment to one destination. The Dispatcher's lock guards it.
type lane struct {
	destination
	from *source
	// seen is the sequence of the last event that was queued or left out.
	seen int64
	// queue starts with the message being sent.
	queue []message
	// urgency is that of the queue's most urgent message, so that those before it do not hold it up.
	urgency atomic.Int32
	// open holds the pages that have been raised, refused the triggers and ends that were given up,
	// and repeat the timer that sends them again.
	open, refused   []message
	repeat          *time.Timer
	thread, failure string
	// lastSecret is for the sender alone. It resolves a page whose Secret has been deleted, as with its namespace.
	lastSecret outbound.Secret
	// stop ends the lane's sender, and is nil when it has none.
	stop     context.CancelFunc
	orphaned bool
}

func (l *lane) delivery() v1alpha1.Delivery {
	done := l.seen
	if len(l.queue) > 0 && !l.pages {
		done = l.queue[0].after
	}
	return v1alpha1.Delivery{Destination: l.id, Sequence: done, Thread: l.thread, Error: l.failure, Pages: l.unresolved()}
}

// enqueue takes the events that the lane has not seen.
func (d *Dispatcher) enqueue(l *lane, exp *v1alpha1.Experiment) {
	for _, event := range exp.Status.Timeline {
		if event.Sequence <= l.seen {
			continue
		}
		// The timeline is bounded, and may have dropped events before they were sent.
		for range min(event.Sequence-l.seen-1, maxQueue) {
			d.options.Lost(l.kind, "overflow")
		}
		if l.seen = event.Sequence; urgencyOf(event) >= rank[l.minSeverity] {
			d.push(l, d.newMessage(exp, event))
		}
	}
}

// push queues a message, and sees that the lane has a sender.
func (d *Dispatcher) push(l *lane, m message) {
	if len(l.queue) == maxQueue {
		l.queue = slices.Delete(l.queue, 1, 2)
		d.options.Lost(l.kind, "overflow")
	}
	m.queued = cmp.Or(m.queued, time.Now())
	l.setQueue(append(l.queue, m))
	if l.stop != nil || d.life.Err() != nil {
		return
	}
	ctx, stop := context.WithCancel(logr.NewContext(d.life, l.from.log.WithValues("destination", l.id)))
	l.stop = stop
	d.senders.Go(func() {
		defer stop()
		for more := true; more; d.options.Wake(l.from.key) {
			if !d.deliver(ctx, l) {
				d.abandon(l)
				return
			}
			more = d.advance(l)
		}
	})
}

func (l *lane) setQueue(queue []message) {
	var urgency int32
	for _, m := range queue {
		urgency = max(urgency, m.urgency())
	}
	l.queue = queue
	l.urgency.Store(urgency)
}

// head returns the message to send now. In a crowded chat channel, it first drops those that an error has overtaken.
func (d *Dispatcher) head(l *lane, crowded bool) (m message, to destination, thread string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.IndexFunc(l.queue, func(m message) bool { return m.Severity == v1alpha1.SeverityError })
	if crowded && l.isChat() && at > 0 {
		// A warning or a request for approval may still hold, unless the rollout has ended.
		next := slices.IndexFunc(l.queue, func(m message) bool { return m.urgency() > 0 || m.Reason == rollout.ReasonAwaitingApproval })
		if l.queue[at].Phase.Ended() {
			next = at
		}
		l.queue[next].overtook += next
		l.setQueue(l.queue[next:])
	}
	return l.queue[0], l.destination, l.thread
}

// advance drops the message that has been dealt with, and reports whether there is another.
func (d *Dispatcher) advance(l *lane) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l.setQueue(slices.Delete(l.queue, 0, 1)); len(l.queue) == 0 {
		l.queue, l.stop = nil, nil
	}
	return l.queue != nil
}

// abandon counts the messages of a stopped lane that no timeline holds any more.
func (d *Dispatcher) abandon(l *lane) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l.orphaned {
		for range l.queue {
			d.options.Lost(l.kind, "expired")
		}
	}
}

// deliver tries the head of the queue until it is sent or given up. It returns false if it was stopped first.
func (d *Dispatcher) deliver(ctx context.Context, l *lane) bool {
	log := logr.FromContextOrDiscard(ctx)
	for wait := d.timing.firstWait; ; wait *= 2 {
		thread, err := d.send(ctx, l)
		if err != nil && ctx.Err() != nil {
			return false
		}
		changed := d.record(l, thread, err)
		if err == nil {
			return true
		}
		m, to, _ := d.head(l, false)
		if reason := d.reasonToGiveUp(m, err); reason != "" {
			log.Error(err, "Gave up a notification", "event", m.Name, "reason", reason)
			d.options.Lost(to.kind, reason)
			d.keepRefused(l)
			return true
		}
		if d.outdated(l) {
			return true
		}
		if changed {
			log.Info("A notification will be tried again", "event", m.Name, "cause", err.Error())
			d.options.Wake(l.from.key)
		}
		if wait = min(wait, d.timing.maxWait); to.pages {
			wait = min(wait, d.timing.repeat)
		}
		if !sleep(ctx, wait/2+rand.N(wait/2+1)) {
			return false
		}
	}
}

func (d *Dispatcher) reasonToGiveUp(m message, err error) string {
	switch {
	case errors.As(err, new(rejection)):
		return "rejected"
	case time.Since(m.queued) > d.timing.giveUp:
		return "expired"
	}
	return ""
}

// record keeps the result of an attempt, and reports whether the failure is a new one.
func (d *Dispatcher) record(l *lane, thread string, err error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := l.failure
	if err != nil {
		l.failure = err.Error()
	} else if len(l.refused) == 0 {
		l.failure = ""
	}
	if l.thread == "" {
		l.thread = thread
	}
	return l.failure != before
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
