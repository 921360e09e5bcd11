package notify

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
)

func TestAHangingReceiverHoldsUpNoOtherAndLosesNothingInARestart(t *testing.T) {
	f := newFixture(t)
	f.timing.timeout = time.Hour
	stuck, healthy := f.add("webhook", hang), f.add("slack")
	f.happen("Started", "RolledBack")
	f.until(func(bool) bool { return f.exp.Status.Deliveries[1].Sequence == 2 })
	for _, tries := stuck.read(); len(tries) == 0; _, tries = stuck.read() {
		time.Sleep(time.Millisecond)
	}
	if !f.sync() || f.exp.Status.Deliveries[0].Sequence != 0 {
		t.Errorf("got %+v", f.exp.Status.Deliveries)
	}
	f.restart()
	f.settle()
	f.wantEvents(stuck, "1 2")
	f.wantEvents(healthy, "1 2")
	if _, tries := stuck.read(); tries[0].id != tries[1].id {
		t.Errorf("the id changed: %v", tries)
	}
}

func TestAStaleCopyOrAnEditRepeatsNothing(t *testing.T) {
	f := newFixture(t)
	first, second := f.add("slack"), f.add("unsigned")
	f.happen("Started", "Advanced")
	f.settle()
	f.exp.Status.Deliveries = nil
	f.settle()
	f.restart()
	slices.Reverse(f.exp.Spec.Notifications)
	f.exp.Spec.Notifications = append(f.exp.Spec.Notifications, f.exp.Spec.Notifications[0])
	f.exp.Spec.Notifications[0].MinSeverity = v1alpha1.SeverityError
	f.happen("Advanced")
	f.settle()
	f.wantEvents(first, "1 2 3")
	f.wantEvents(second, "1 2 3")
}

func TestSeverityFilter(t *testing.T) {
	f := newFixture(t)
	box := f.add("teams")
	f.exp.Spec.Notifications[0].MinSeverity = v1alpha1.SeverityWarning
	f.happen("Started", "Waiting", "Advanced", "RolledBack")
	f.exp.Status.Timeline[1].Severity = v1alpha1.SeverityWarning
	f.settle()
	f.wantEvents(box, "2 4")
}

func TestADestinationAddedLaterStartsAtTheLatestEvent(t *testing.T) {
	f := newFixture(t)
	f.happen("Started", "Advanced", "Advanced")
	f.settle()
	box := f.add("slack")
	f.exp.Generation++
	f.settle()
	f.happen("RolledBack")
	f.settle()
	f.wantEvents(box, "3 4")
	f.wantLost("")
}

func TestASharedDestinationHearsOnlyOfWhatHappensAfterItWasSet(t *testing.T) {
	f := newFixture(t)
	box := f.add("slack")
	secret, _ := f.secrets.LoadAndDelete("shop/slack0")
	f.secrets.Store("gavel/slack0", secret)
	f.options.Shared = Shared{Notifications: f.exp.Spec.Notifications, Namespace: "gavel", Secrets: f.readSecret}
	f.exp.Spec.Notifications = nil
	f.happen("Started")
	f.exp.Status.Timeline[0].Time = metav1.NewTime(time.Now().Add(-time.Hour))
	f.restart()
	f.happen("Advanced")
	f.settle()

	// An Experiment that names the same Secret gets that of its own namespace.
	f.exp.Spec.Notifications = f.options.Shared.Notifications
	f.until(func(bool) bool { return f.exp.Status.Deliveries[0].Error == `reading the Secret "slack0": not found` })
	f.wantEvents(box, "2")
}

func TestASecretThatIsMendedTakesEffect(t *testing.T) {
	f := newFixture(t)
	box := f.add("discord")
	good, _ := f.secrets.Swap("shop/discord0", outbound.Secret{"address": []byte(box.url)})
	f.happen("Started")
	f.until(func(bool) bool { return f.exp.Status.Deliveries[0].Error == `the Secret "discord0" has no url` })
	f.secrets.Store("shop/discord0", good)
	f.settle()
	f.wantEvents(box, "1")
}

func TestASecretsCredentialsGoOnlyToItsOwnAddress(t *testing.T) {
	f := newFixture(t)
	f.add("webhook")
	other := newInbox(t, cloudEventRules)
	f.exp.Spec.Notifications[0].Webhook.URL = other.url
	f.happen("Started")
	f.until(func(bool) bool { return strings.Contains(f.exp.Status.Deliveries[0].Error, "differ") })
	f.wantEvents(other, "")
}

func TestByDefaultALoopbackReceiverIsRefused(t *testing.T) {
	f := newFixture(t)
	f.options.Client = nil
	f.restart()
	box := f.add("unsigned")
	f.happen("Started")
	f.settle()
	f.wantEvents(box, "")
	f.wantLost("webhook rejected")
}

func TestAMessageWaitsUntilItsServiceCanBeChecked(t *testing.T) {
	f := newFixture(t)
	var lookups atomic.Int32
	services := func(_ context.Context, namespace string, _ netip.AddrPort) (bool, error) {
		if lookups.Add(1) < 3 {
			return false, errors.New("the API server is away")
		}
		return namespace == "shop", nil
	}
	f.options.Client = outbound.NewClient(outbound.Policy{Services: services}, nil)
	f.restart()
	box := f.add("unsigned")
	f.happen("Started")
	f.settle()
	f.wantEvents(box, "1")
}

func TestAMessageExpires(t *testing.T) {
	f := newFixture(t)
	f.timing.timeout, f.timing.giveUp = 20*time.Millisecond, 0
	f.add("unsigned", hang)
	f.happen("Started")
	f.settle()
	f.wantLost("webhook expired")
}

func TestAFullQueueKeepsTheLatestEvents(t *testing.T) {
	f := newFixture(t)
	box := f.add("unsigned")
	f.sync()
	f.happen(slices.Repeat([]string{"Advanced"}, maxQueue+2)...)
	f.happen("RolledBack")
	f.exp.Status.Timeline = f.exp.Status.Timeline[1:]
	f.settle()
	f.wantLost("webhook overflow, webhook overflow, webhook overflow")
	if bodies, _ := box.read(); len(bodies) != maxQueue || !strings.Contains(bodies[maxQueue-1], "rolledback") {
		t.Errorf("got %d messages", len(bodies))
	}
}

func TestForgetLetsTheLastMessagesLeave(t *testing.T) {
	f := newFixture(t)
	box := f.add("slack", answer(http.StatusBadGateway, "", ""))
	f.happen("RolledBack")
	f.sync()
	f.Forget(f.exp.UID)
	f.senders.Wait()
	f.wantEvents(box, "1")

	f = newFixture(t)
	f.timing.linger = time.Millisecond
	f.add("slack", hang)
	f.happen("RolledBack")
	f.sync()
	f.Forget(f.exp.UID)
	f.senders.Wait()
	f.wantLost("slack expired")
	if len(f.sources) != 0 {
		t.Error("the Experiment is still known")
	}
}

func TestARemovedDestinationIsNoLongerTried(t *testing.T) {
	f := newFixture(t)
	f.timing.timeout = time.Hour
	f.add("slack", hang)
	f.happen("Started")
	f.sync()
	f.exp.Spec.Notifications = nil
	f.settle()
	if len(f.exp.Status.Deliveries)+len(f.sources) != 0 {
		t.Errorf("got %+v", f.exp.Status.Deliveries)
	}
}

func TestExperimentsShareAChannelsRate(t *testing.T) {
	f := newFixture(t)
	f.timing.chatGap = 50 * time.Millisecond
	box := f.add("slack")
	f.happen("Started", "Advanced")
	other := f.exp.DeepCopy()
	other.UID = "other"
	start := time.Now()
	f.Sync(t.Context(), other)
	f.settle()
	if _, tries := box.read(); len(tries) != 4 || tries[3].at.Sub(start) < 3*f.timing.chatGap {
		t.Errorf("attempts after %s: %v", start, tries)
	}
}
