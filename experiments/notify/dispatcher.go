// Package notify tells Slack, Teams, Discord and webhooks of the events in an Experiment's timeline,
// and pages through Alertmanager and PagerDuty for the alerts in its status.
//
// The timeline is the queue, and status.deliveries holds each destination's place in it.
// So an event is stored before it is sent, and is sent at least once across restarts.
// The one exception, in cutoff.go, is the word that a controller cannot store.
package notify

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
)

// Options configure a Dispatcher.
type Options struct {
	// Client calls the destinations that Experiments name. It defaults to one that calls only public addresses.
	Client *outbound.Client
	// Secrets is asked only for Secrets of the Experiment's own namespace, or of a notification's Origin.
	Secrets outbound.Secrets
	// Shared are the operator's destinations, which are told of every Experiment.
	Shared Shared
	// Link is the address that messages link to, such as a dashboard's. In it, {namespace} and {name} stand for the Experiment's.
	Link string
	// AutoLink is the same for an AutoPromotion's messages.
	AutoLink string
	// Cluster is the name that messages give the cluster.
	Cluster string
	// Runbook is the address of Gavel's runbook. It defaults to DefaultRunbook.
	Runbook string
	// Interrupted reports whether the controller before this one stopped without handing over. It may be nil.
	Interrupted func() bool
	// Wake is called, from another goroutine, when Sync has new deliveries to return.
	Wake func(types.NamespacedName)
	// Lost counts one message that was given up. The kind is the destination's,
	// and the reason is rejected, expired or overflow.
	Lost func(kind, reason string)
	// Now is the clock of the timelines. It defaults to time.Now.
	Now func() time.Time
}

// Shared are destinations that an operator has set, with their own way to Secrets and to the network.
type Shared struct {
	Notifications []v1alpha1.Notification
	// Namespace is the one for which Secrets is asked.
	Namespace string
	Secrets   outbound.Secrets
	// Client defaults to that of the Options.
	Client *outbound.Client
}

// timing is how patient the dispatcher is.
type timing struct {
	timeout, firstWait, maxWait time.Duration
	// giveUp is how long a message is tried, and linger how long after its Experiment is gone.
	giveUp, linger time.Duration
	// chatGap is the least time between two messages to one chat channel.
	chatGap time.Duration
	// pagerDutyGap keeps to PagerDuty's 120 events a minute for one key.
	pagerDutyGap time.Duration
	// repeat is the time between sendings of an open page, as Prometheus has it.
	repeat time.Duration
	// unattended is how late a turn may end, or how long after its last query began: longer than one may hang,
	// and short of a minute.
	unattended time.Duration
	// reread is how old a kept Secret gets while a canary serves: a rotated key, against a fleet's reads.
	reread time.Duration
	// evict is how long a Secret may be kept without need: credentials in memory, against walks over all Experiments.
	evict time.Duration
}

func (t timing) gap(to destination) time.Duration {
	if _, paced := to.service.(pagerDuty); paced {
		return t.pagerDutyGap
	} else if to.isChat() {
		return t.chatGap
	}
	return 0
}

// Dispatcher sends notifications in the background, in order for each Experiment and destination.
type Dispatcher struct {
	options Options
	timing  timing
	started time.Time
	pacer   pacer
	life    context.Context
	end     context.CancelFunc
	senders sync.WaitGroup

	mu      sync.Mutex
	sources map[types.UID]*source
	// secrets are those last read, for when the cluster is out of reach.
	secrets map[secretKey]keptSecret
}

// source is an Experiment that has destinations.
type source struct {
	key   types.NamespacedName
	log   logr.Logger
	lanes []*lane
	watch *watch
}

// New returns a Dispatcher. It has no goroutine but while there is something to send.
func New(options Options) *Dispatcher {
	options.Client = cmp.Or(options.Client, outbound.NewClient(outbound.Policy{}, nil))
	options.Shared.Client = cmp.Or(options.Shared.Client, options.Client)
	if options.Wake == nil {
		options.Wake = func(types.NamespacedName) {}
	}
	if options.Lost == nil {
		options.Lost = func(string, string) {}
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Interrupted == nil {
		options.Interrupted = func() bool { return false }
	}
	options.Runbook = cmp.Or(options.Runbook, DefaultRunbook)
	d := &Dispatcher{options: options, started: options.Now().Truncate(time.Second)}
	d.sources, d.secrets, d.pacer.lines = map[types.UID]*source{}, map[secretKey]keptSecret{}, map[receiver]*line{}
	d.timing = timing{
		timeout: 15 * time.Second, firstWait: time.Second, maxWait: 5 * time.Minute,
		giveUp: 12 * time.Hour, linger: time.Minute, chatGap: time.Second,
		pagerDutyGap: time.Second / 2, repeat: time.Minute, unattended: 40 * time.Second, reread: 10 * time.Minute,
		evict: time.Minute,
	}
	d.life, d.end = context.WithCancel(context.Background())
	return d
}

// Sync queues the events of a stored Experiment that its destinations have not had, and never waits for them.
// It returns what status.deliveries should hold, and whether anything is still to be sent, such as the end of a page.
//
// Deliveries that are stored with an Experiment's first event, or before it, leave no moment
// at which a crash could make a destination pass for one that was added later.
func (d *Dispatcher) Sync(ctx context.Context, exp *v1alpha1.Experiment) (deliveries []v1alpha1.Delivery, pending bool) {
	destinations := d.destinations(exp)
	d.mu.Lock()
	defer d.mu.Unlock()
	s, known := d.sources[exp.UID]
	if !known {
		if len(destinations) == 0 {
			return nil, false
		}
		s = &source{key: types.NamespacedName{Namespace: exp.Namespace, Name: exp.Name}, log: logr.FromContextOrDiscard(ctx)}
		d.sources[exp.UID] = s
	}
	before := s.lanes
	s.lanes = nil
	for _, to := range destinations {
		s.lanes = append(s.lanes, d.laneTo(s, before, exp, to))
	}
	for _, old := range before {
		switch {
		case slices.Contains(s.lanes, old):
		case old.pages:
			d.dismiss(old, true)
		case old.stop != nil:
			old.stop()
		}
	}
	if d.follow(s, exp); !known && s.watch != nil {
		s.watch.inherited, s.watch.interrupted = true, d.options.Interrupted()
	}
	for _, l := range s.lanes {
		if l.pages {
			d.page(l, d.pagesOf(s, exp))
		} else {
			d.enqueue(l, exp)
		}
		deliveries, pending = append(deliveries, l.delivery()), pending || len(l.queue)+len(l.open) > 0
	}
	if len(s.lanes) == 0 {
		s.endWatch()
		delete(d.sources, exp.UID)
	}
	return deliveries, pending
}

func (d *Dispatcher) laneTo(s *source, known []*lane, exp *v1alpha1.Experiment, to destination) *lane {
	if at := slices.IndexFunc(known, func(l *lane) bool { return l.id == to.id }); at >= 0 {
		known[at].minSeverity = to.minSeverity
		return known[at]
	}
	l := &lane{destination: to, from: s}
	for _, stored := range exp.Status.Deliveries {
		if stored.Destination == to.id {
			l.seen, l.thread, l.failure = stored.Sequence, stored.Thread, stored.Error
			for _, name := range stored.Pages {
				l.open = append(l.open, d.inheritedPage(exp, name))
			}
			return l
		}
	}
	if !to.pages {
		l.seen = d.history(exp, to)
	}
	return l
}

// history returns the sequence of the last event that a destination without a delivery has no need of.
func (d *Dispatcher) history(exp *v1alpha1.Experiment, to destination) int64 {
	timeline := exp.Status.Timeline
	if len(timeline) == 0 {
		return 0
	}
	// A policy's webhook that has moved goes on where it was, or each Experiment would be told of again.
	if family := to.id[:strings.LastIndex(to.id, "-")]; family == "policy-webhook" ||
		family == "webhook" && exp.Generation == 1 {
		for _, stored := range exp.Status.Deliveries {
			if strings.HasPrefix(stored.Destination, family) {
				return stored.Sequence
			}
		}
	}
	switch {
	case to.shared:
		// One message for each Experiment that the cluster holds would be a flood too.
		last := timeline[0].Sequence - 1
		for _, event := range timeline {
			if event.Time.Time.Before(d.started) {
				last = event.Sequence
			}
		}
		return last
	case exp.Generation <= 1:
		return timeline[0].Sequence - 1
	}
	return timeline[len(timeline)-1].Sequence - 1
}

// Forget drops an Experiment that is gone, and resolves its pages. What is queued for it gets another minute to leave.
func (d *Dispatcher) Forget(uid types.UID) { d.drop(uid, true) }

// HandOver is Forget for an Experiment that another controller runs now. Its pages stay open.
func (d *Dispatcher) HandOver(uid types.UID) { d.drop(uid, false) }

func (d *Dispatcher) drop(uid types.UID, resolve bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.sources[uid]; s != nil {
		s.endWatch()
		for _, l := range s.lanes {
			d.dismiss(l, resolve)
		}
		s.lanes = nil
	}
	delete(d.sources, uid)
}

// dismiss lets a lane run empty. Nothing else would resolve its pages, so those get all their tries.
func (d *Dispatcher) dismiss(l *lane, resolve bool) {
	if l.pages && resolve {
		d.page(l, nil)
	} else if l.open = nil; l.stop != nil {
		l.orphaned = true
		time.AfterFunc(d.timing.linger, l.stop)
	}
}

// Close stops all sending and waits for that. What is unsent stays in the timelines for the next Dispatcher.
func (d *Dispatcher) Close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.senders.Wait()
}
