package notify

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
)

// The channel takes one message an hour, and the test says when the hour is over.
func TestErrorsGoFirstAndEachStoryKeepsItsOrder(t *testing.T) {
	f := newFixture(t)
	f.timing.chatGap = time.Hour
	box := f.add("slack")
	channel := receiver{Endpoint: outbound.Endpoint{URL: box.url + "/hidden?thread_id=7"}}
	f.pacer.hold(channel, time.Hour)
	awaitWaiting := func(n int) {
		for waiting := -1; waiting != n; time.Sleep(time.Millisecond) {
			f.pacer.mu.Lock()
			waiting = len(f.pacer.lines[channel].waiting)
			f.pacer.mu.Unlock()
		}
	}
	blank, stories := f.exp, map[string]*v1alpha1.Experiment{}
	tell := func(name, event string, severity v1alpha1.Severity) {
		if stories[name] == nil {
			stories[name] = blank.DeepCopy()
			stories[name].Name, stories[name].UID = name, types.UID(name)
		}
		f.exp = stories[name]
		f.happen(event)
		f.exp.Status.Timeline[len(f.exp.Status.Timeline)-1].Severity = severity
		f.sync()
		awaitWaiting(len(stories))
	}
	for _, name := range []string{"routine", "stalled", "bad", "blind"} {
		tell(name, "Advanced", v1alpha1.SeverityInfo)
	}
	tell("stalled", "Stalled", v1alpha1.SeverityWarning)
	tell("bad", "Withdrawn", v1alpha1.SeverityWarning)
	tell("bad", "RolledBack", v1alpha1.SeverityError)
	tell("blind", "Paused", v1alpha1.SeverityWarning)
	tell("blind", "Blind", v1alpha1.SeverityError)

	for sent, waiting := range []int{4, 3, 3, 2, 2, 1} {
		awaitWaiting(waiting)
		f.pacer.open(channel, time.Now().Add(2*time.Hour))
		box.awaitAttempts(sent + 1)
	}
	f.senders.Wait()
	f.wantTitles(box, "Rolled back: shop/bad; Paused: shop/blind; Blind: shop/blind; "+
		"Advanced: shop/stalled; Stalled: shop/stalled; Advanced: shop/routine")
	if bodies, _ := box.read(); !strings.Contains(bodies[0], "earlier messages left out: 2") {
		t.Errorf("the rollback does not say what it has overtaken: %s", bodies[0])
	}
}

func TestACrowdedChannelDropsOnlyProgressAndOnlyForAnError(t *testing.T) {
	f := newFixture(t)
	event := func(name, reason string, severity v1alpha1.Severity) message {
		return message{Event: v1alpha1.Event{Name: name, Reason: reason, Severity: severity, Phase: v1alpha1.Paused}}
	}
	advanced, approval := event("Advanced", "", v1alpha1.SeverityInfo), event("Waiting", "AwaitingApproval", v1alpha1.SeverityInfo)
	for want, last := range map[string]message{
		"Advanced": event("Recovered", "", v1alpha1.SeverityInfo), "Waiting": event("Blind", "", v1alpha1.SeverityError),
	} {
		l := &lane{destination: destination{kind: "slack"}, queue: []message{advanced, approval, last}}
		if m, _, _ := f.head(l, true); m.Name != want {
			t.Errorf("before %s, %s goes first, want %s", last.Name, m.Name, want)
		}
	}
}
