package notify

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
)

// fixture plays the controller: it holds one Experiment, and syncs it only when woken.
type fixture struct {
	*Dispatcher
	t       *testing.T
	exp     *v1alpha1.Experiment
	options Options
	woken   chan struct{}
	secrets sync.Map

	lostMu sync.Mutex
	lost   []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, woken: make(chan struct{}, 1)}
	f.exp = &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: "reviews", Namespace: "shop", UID: "uid", Generation: 1}}
	f.exp.Spec.Baseline.Version, f.exp.Spec.Canary.Version = "v1", "v2"
	f.options = Options{Secrets: f.readSecret, Link: "https://gavel.example/experiments/{namespace}/{name}"}
	f.options.Client = outbound.NewClient(outbound.OperatorPolicy(), onlyLoopback)
	f.options.Wake = func(types.NamespacedName) {
		select {
		case f.woken <- struct{}{}:
		default:
		}
	}
	f.options.Lost = func(kind, reason string) {
		f.lostMu.Lock()
		defer f.lostMu.Unlock()
		f.lost = append(f.lost, kind+" "+reason)
	}
	f.restart()
	return f
}

// onlyLoopback stands in the place of a proxy, so that no mistake sends a request to a service's real address.
func onlyLoopback(r *http.Request) (*url.URL, error) {
	if r.URL.Hostname() != "127.0.0.1" {
		return nil, errors.New("tests call only loopback servers")
	}
	return nil, nil
}

func (f *fixture) readSecret(_ context.Context, namespace, name string) (outbound.Secret, error) {
	if secret, ok := f.secrets.Load(namespace + "/" + name); ok {
		return secret.(outbound.Secret), nil
	}
	return nil, errors.New("not found")
}

func (f *fixture) restart() {
	if f.Dispatcher != nil {
		f.Close()
	}
	f.Dispatcher = New(f.options)
	f.timing.firstWait, f.timing.maxWait, f.timing.chatGap = time.Millisecond, 10*time.Millisecond, 0
	f.timing.pagerDutyGap = 0
	// The test's context ends before its cleanups, which lets a hanging server close.
	context.AfterFunc(f.t.Context(), f.Close)
}

var kinds = []string{"slack", "bot", "teams", "discord", "webhook", "unsigned"}

// add gives the Experiment a destination, and returns its receiver.
func (f *fixture) add(kind string, faults ...http.HandlerFunc) *inbox {
	ref := v1alpha1.SecretRef{Name: v1alpha1.Name(fmt.Sprint(kind, len(f.exp.Spec.Notifications)))}
	box := newInbox(f.t, map[string]rules{
		"slack": slackWebhookRules, "bot": slackBotRules(), "teams": teamsRules,
		"discord": discordRules, "webhook": signedCloudEventRules, "unsigned": cloudEventRules,
	}[kind], faults...)
	secret := outbound.Secret{"url": []byte(box.url + "/hidden?thread_id=7\n")}
	switch kind {
	case "bot":
		secret = outbound.Secret{"token": []byte(botToken), "apiURL": []byte(box.url)}
	case "webhook":
		secret["signingKey"] = []byte("whsec_" + base64.StdEncoding.EncodeToString([]byte(signingKey)))
	}
	f.secrets.Store("shop/"+string(ref.Name), secret)
	f.exp.Spec.Notifications = append(f.exp.Spec.Notifications, map[string]v1alpha1.Notification{
		"slack":    {Slack: &v1alpha1.SlackNotification{SecretRef: ref}},
		"bot":      {Slack: &v1alpha1.SlackNotification{SecretRef: ref, Channel: "#releases"}},
		"teams":    {Teams: &v1alpha1.ChatNotification{SecretRef: ref}},
		"discord":  {Discord: &v1alpha1.ChatNotification{SecretRef: ref}},
		"webhook":  {Webhook: &v1alpha1.WebhookNotification{SecretRef: &ref}},
		"unsigned": {Webhook: &v1alpha1.WebhookNotification{URL: box.url}},
	}[kind])
	return box
}

// happen adds events to the timeline. The message of event N is "event N.".
func (f *fixture) happen(names ...string) {
	status := &f.exp.Status
	for _, name := range names {
		event := v1alpha1.Event{Sequence: 1, Time: metav1.Now(), Name: name, Severity: v1alpha1.SeverityInfo, Phase: v1alpha1.Progressing, Weight: 10}
		if n := len(status.Timeline); n > 0 {
			event.Sequence += status.Timeline[n-1].Sequence
		}
		if name == "RolledBack" {
			event.Severity, event.Phase, event.Weight = v1alpha1.SeverityError, v1alpha1.RolledBack, 0
		}
		event.Message = fmt.Sprintf("event %d.", event.Sequence)
		status.Timeline, status.Phase = append(status.Timeline, event), event.Phase
	}
}

func (f *fixture) sync() (pending bool) {
	f.exp.Status.Deliveries, pending = f.Sync(f.t.Context(), f.exp)
	return pending
}

func (f *fixture) until(done func(pending bool) bool) {
	f.t.Helper()
	for deadline := time.After(time.Minute); !done(f.sync()); {
		select {
		case <-f.woken:
		case <-deadline:
			f.t.Fatalf("stuck at %+v", f.exp.Status.Deliveries)
		}
	}
}

func (f *fixture) settle() {
	f.t.Helper()
	f.until(func(pending bool) bool { return !pending })
	f.senders.Wait() // An idle Experiment has no goroutine.
}

var eventNumber = regexp.MustCompile(`event (\d+)\.`)

func (f *fixture) wantEvents(box *inbox, want string) {
	f.t.Helper()
	var got []string
	bodies, _ := box.read()
	for _, body := range bodies {
		got = append(got, eventNumber.FindStringSubmatch(body)[1])
	}
	if strings.Join(got, " ") != want {
		f.t.Errorf("received events %v, want %q", got, want)
	}
}

func (f *fixture) wantLost(want string) {
	f.t.Helper()
	f.lostMu.Lock()
	defer f.lostMu.Unlock()
	if got := strings.Join(f.lost, ", "); got != want {
		f.t.Errorf("lost %q, want %q", got, want)
	}
}
