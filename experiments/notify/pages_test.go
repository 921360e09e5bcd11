package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
)

const testRoutingKey = "0123456789abcdef0123456789abcdef"

var (
	reviews = v1alpha1.About{
		Images: []string{"shop/reviews:2.1"}, Commit: "9f8d111", Owner: "checkout", Runbook: "https://wiki.example/reviews",
	}
	// identity is what every channel must say of that service.
	identity = []string{
		"prod-eu", "reviews-api", "v2", "shop/reviews:2.1", "9f8d111", "checkout", "https://wiki.example/reviews",
		"https://gavel.example/experiments/shop/reviews",
	}
	pagers = []string{"alertmanager", "pagerDuty"}
	blind  = v1alpha1.NewAlert(v1alpha1.AlertCanaryUnjudged, "MetricsUnavailable", "No metrics.")
	paused = v1alpha1.NewAlert(v1alpha1.AlertNeedsAPerson, "Inconclusive", "No verdict.")
)

// pager keeps pages as its service does, and notes each that opens (+) or is resolved (-).
type pager struct {
	*inbox
	open    map[string]bool
	changes []string
}

func (p *pager) set(key, name string, open bool) {
	if p.open[key] != open {
		p.open[key], p.changes = open, append(p.changes, map[bool]string{true: "+", false: "-"}[open]+name)
	}
}

// pagerDutyRules follows PagerDuty's published OpenAPI description of the Events API v2.
func (p *pager) pagerDutyRules(w http.ResponseWriter, r *http.Request, body []byte) error {
	var event struct {
		Key     string `json:"routing_key"`
		Action  string `json:"event_action"`
		Dedup   string `json:"dedup_key"`
		Links   []struct{ Href string }
		Payload struct {
			Summary, Source, Severity string
			Timestamp                 time.Time
		}
	}
	errs := []error{json.Unmarshal(body, &event),
		require(r.URL.Path == "/v2/enqueue" && event.Key == testRoutingKey, "invalid routing key"),
		require(event.Dedup != "" && len(event.Dedup) <= 255, "invalid dedup key"),
		require(event.Action == "trigger" || event.Action == "resolve", "invalid action"),
	}
	if payload := event.Payload; event.Action == "trigger" {
		errs = append(errs, require(payload.Summary != "" && len(payload.Summary) <= 1024 && payload.Source != "", "invalid payload"),
			require(slices.Contains([]string{"critical", "error", "warning", "info"}, payload.Severity), "invalid severity"))
	}
	for _, l := range event.Links {
		errs = append(errs, require(l.Href != "", "invalid link"))
	}
	p.set(event.Dedup, event.Dedup[strings.LastIndex(event.Dedup, "-")+1:], event.Action == "trigger")
	answer(http.StatusAccepted, "", `{"status":"success"}`)(w, r)
	return errors.Join(errs...)
}

// alertmanagerRules know an alert by all its labels. The end-to-end tests run the real server.
func (p *pager) alertmanagerRules(_ http.ResponseWriter, r *http.Request, body []byte) error {
	var alerts []struct {
		Labels, Annotations map[string]string
		StartsAt, EndsAt    time.Time
	}
	err := json.Unmarshal(body, &alerts)
	for _, a := range alerts {
		p.set(fmt.Sprint(a.Labels), a.Labels["alertname"], a.EndsAt.After(time.Now().Add(-clockSkew/2))) // its clock is slow
		err = errors.Join(err, require(!a.StartsAt.IsZero() && !a.StartsAt.After(a.EndsAt), "an invalid start"))
	}
	return errors.Join(err, require(r.URL.Path == "/prefix/api/v2/alerts", "not found"))
}

func (f *fixture) addPager(kind string, faults ...http.HandlerFunc) *pager {
	p, n := &pager{open: map[string]bool{}}, v1alpha1.Notification{}
	if kind == "pagerDuty" {
		p.inbox = newInbox(f.t, p.pagerDutyRules, faults...)
		f.secrets.Store("shop/pager", outbound.Secret{routingKey: []byte(testRoutingKey + "\n"), "url": []byte(p.url + "/v2/enqueue")})
		n.PagerDuty = &v1alpha1.PagerDutyNotification{SecretRef: v1alpha1.SecretRef{Name: "pager"}}
	} else {
		p.inbox = newInbox(f.t, p.alertmanagerRules, faults...)
		n.Alertmanager = &v1alpha1.AlertmanagerNotification{WebhookNotification: v1alpha1.WebhookNotification{URL: p.url + "/prefix/"}}
	}
	f.exp.Spec.Notifications = append(f.exp.Spec.Notifications, n)
	return p
}

// raise stores these alerts in place of the others, and waits for what that sends.
func (f *fixture) raise(alerts ...v1alpha1.Alert) {
	f.exp.Status.Alerts = alerts
	f.sync()
	f.senders.Wait()
	f.sync()
}

func (f *fixture) wantPages(p *pager, want string) {
	f.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := strings.ReplaceAll(strings.Join(p.changes, " "), "Gavel", ""); got != want {
		f.t.Errorf("pages %q, want %q", got, want)
	}
}

func forEachPager(t *testing.T, test func(t *testing.T, f *fixture, kind string)) {
	for _, kind := range pagers {
		t.Run(kind, func(t *testing.T) { test(t, newFixture(t), kind) })
	}
}

func TestAPageSaysAllAndOnlyWhatNeedsAPersonPages(t *testing.T) {
	forEachPager(t, func(t *testing.T, f *fixture, kind string) {
		f.options.Cluster, f.exp.Spec.Service, f.exp.Status.About = "prod-eu", "reviews-api", &reviews
		f.restart()
		p := f.addPager(kind)
		f.happen("Started", "RolledBack")
		f.raise(paused)
		f.wantPages(p, "")
		f.raise(paused, blind)
		bodies, _ := p.read()
		for _, want := range append([]string{"critical", "gavel status reviews -n shop", "#gavelcanaryunjudged"}, identity...) {
			if len(bodies) != 1 || !strings.Contains(bodies[0], want) {
				t.Errorf("%q is not in the one page: %s", want, bodies)
			}
		}
		f.exp.Spec.Notifications[0].MinSeverity = v1alpha1.SeverityWarning
		f.raise(paused, blind)
		f.wantPages(p, "+CanaryUnjudged +RolloutNeedsAPerson")
	})
}

func TestAPageIsResolvedHoweverItsCauseEnds(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"it clears":               func(f *fixture) { f.raise() },
		"during a restart":        func(f *fixture) { f.restart(); f.raise() },
		"after a restart":         func(f *fixture) { f.restart(); f.raise(blind); f.raise() },
		"before anything is kept": func(f *fixture) { f.restart(); f.exp.Status.Deliveries = nil; f.raise(blind); f.raise() },
		"under another cause":     func(f *fixture) { f.raise(v1alpha1.NewAlert(blind.Name, "NoData", "None.")); f.raise() },
		"the resource is deleted": func(f *fixture) { f.Forget(f.exp.UID) },
		"the pager is taken out":  func(f *fixture) { f.exp.Spec.Notifications = nil; f.raise(blind) },
		"with its Secret":         func(f *fixture) { f.secrets.Clear(); f.Forget(f.exp.UID) },
		"in another shard":        func(f *fixture) { f.HandOver(f.exp.UID); f.raise(blind); f.raise() },
	} {
		t.Run(name, func(t *testing.T) {
			forEachPager(t, func(t *testing.T, f *fixture, kind string) {
				p := f.addPager(kind)
				if f.raise(blind); !f.sync() || !slices.Equal(f.exp.Status.Deliveries[0].Pages, []string{blind.Name}) {
					t.Errorf("the open page is not on record: %+v", f.exp.Status.Deliveries)
				}
				end(f)
				f.senders.Wait()
				f.wantPages(p, "+CanaryUnjudged -CanaryUnjudged")
			})
		})
	}
}

func TestAnEndThatHasNotArrivedStaysOnRecord(t *testing.T) {
	forEachPager(t, func(t *testing.T, f *fixture, kind string) {
		p := f.addPager(kind)
		f.raise(blind)
		p.mu.Lock()
		p.faults, f.exp.Status.Alerts = []http.HandlerFunc{hang}, nil
		p.mu.Unlock()
		f.sync()
		p.awaitAttempts(2)
		f.sync()
		f.restart()
		f.settle()
		f.wantPages(p, "+CanaryUnjudged -CanaryUnjudged")
		if pages := f.exp.Status.Deliveries[0].Pages; pages != nil {
			t.Errorf("%v are still on record", pages)
		}
	})
}

func (b *inbox) awaitAttempts(n int) {
	for _, tries := b.read(); len(tries) < n; _, tries = b.read() {
		time.Sleep(time.Millisecond)
	}
}

func TestEachAlertmanagerHearsOfAnOpenPageAgain(t *testing.T) {
	f := newFixture(t)
	f.timing.repeat, f.timing.timeout = time.Millisecond, time.Hour
	stuck, replica, once := f.addPager("alertmanager", hang), f.addPager("alertmanager"), f.addPager("pagerDuty")
	f.exp.Status.Alerts = []v1alpha1.Alert{blind}
	f.sync()
	replica.awaitAttempts(20)
	once.awaitAttempts(1)
	if _, tries := once.read(); len(tries) != 1 {
		t.Errorf("PagerDuty was sent %d triggers", len(tries))
	}
	f.wantPages(stuck, "")
	f.wantPages(replica, "+CanaryUnjudged")
}

func TestARefusedPageIsTriedAgainAndItsKeyStaysSecret(t *testing.T) {
	f := newFixture(t)
	p := f.addPager("pagerDuty", answer(http.StatusBadRequest, "", "Invalid routing key "+testRoutingKey))
	f.raise(blind)
	if got := f.exp.Status.Deliveries[0].Error; got != "HTTP 400: Invalid routing key ***" {
		t.Errorf("the status says %q", got)
	}
	f.repeatPages(f.sources[f.exp.UID].lanes[0])
	f.senders.Wait()
	f.wantPages(p, "+CanaryUnjudged")
}

func TestARefusalIsTriedAgainWhateverIsAcceptedAfterIt(t *testing.T) {
	forEachPager(t, func(t *testing.T, f *fixture, kind string) {
		refuse := answer(http.StatusBadRequest, "", "no")
		p := f.addPager(kind, refuse)
		f.exp.Spec.Notifications[0].MinSeverity = v1alpha1.SeverityWarning
		repeat := func() {
			if got := f.exp.Status.Deliveries[0].Error; got != "HTTP 400: no" {
				t.Errorf("the status says %q", got)
			}
			f.repeatPages(f.sources[f.exp.UID].lanes[0])
			f.senders.Wait()
		}
		f.raise(blind, paused)
		repeat()
		f.wantPages(p, "+RolloutNeedsAPerson +CanaryUnjudged")
		p.mu.Lock()
		p.faults, p.changes = []http.HandlerFunc{refuse}, nil
		p.mu.Unlock()
		f.raise()
		repeat()
		f.wantPages(p, "-RolloutNeedsAPerson -CanaryUnjudged")
	})
}

func TestAPageFollowsItsServicesNewName(t *testing.T) {
	forEachPager(t, func(t *testing.T, f *fixture, kind string) {
		p := f.addPager(kind)
		for _, f.exp.Spec.Service = range []v1alpha1.Name{"reviews", "ratings"} {
			f.raise(blind)
		}
		f.raise()
		f.wantPages(p, map[string]string{
			"alertmanager": "+CanaryUnjudged -CanaryUnjudged +CanaryUnjudged -CanaryUnjudged",
			"pagerDuty":    "+CanaryUnjudged -CanaryUnjudged",
		}[kind])
	})
}

func TestAPagerDutySecretNeedsOnlyItsKey(t *testing.T) {
	request, err := pagerDuty{}.request(message{}, outbound.Secret{routingKey: []byte(testRoutingKey)}, "")
	if err != nil || request.To.URL != "https://events.pagerduty.com/v2/enqueue" {
		t.Errorf("got %q, %v", request.To.URL, err)
	}
	if _, err := (pagerDuty{}).request(message{}, outbound.Secret{"token": []byte("another service's")}, ""); err == nil {
		t.Error("a Secret without a routing key is taken")
	}
}

// serving gives the fixture a canary with traffic, a chat for errors and a pager.
func (f *fixture) serving() (*inbox, *pager) {
	chat, p := f.add("slack"), f.addPager("pagerDuty")
	f.exp.Spec.Notifications[0].MinSeverity = v1alpha1.SeverityError
	f.sync()
	f.happen("Started")
	f.exp.Status.Run = &v1alpha1.Run{Shifts: []v1alpha1.Shift{{Weight: 10}}}
	f.exp.Status.Run.Canary.Version.Version = "v2"
	f.settle()
	return chat, p
}

func (f *fixture) wantTitles(chat *inbox, want string) {
	f.t.Helper()
	var got []string
	bodies, _ := chat.read()
	for _, body := range bodies {
		var post slackPost
		_ = json.Unmarshal([]byte(body), &post) // the receiver has checked it
		title, _, _ := strings.Cut(post.Text, ",")
		got = append(got, title)
	}
	if strings.Join(got, "; ") != want {
		f.t.Errorf("got %q, want %q", got, want)
	}
}

func TestAControllerWhoseTurnsFailSaysSoWithoutTheCluster(t *testing.T) {
	f := newFixture(t)
	chat, p := f.serving()
	f.secrets.Clear()
	f.timing.unattended = 0
	f.Attended(f.exp.UID, time.Now())
	chat.awaitAttempts(1)
	p.awaitAttempts(1)
	f.until(func(bool) bool { return !f.isSending(f.sources[f.exp.UID]) })
	f.wantPages(p, "+CanaryUnjudged")
	f.wantTitles(chat, "Blind: shop/reviews")
}

func TestTheNextLeaderEndsWhatOneThatWasCutOffHasRaised(t *testing.T) {
	for _, interrupted := range []bool{true, false} {
		f := newFixture(t)
		chat, p := f.serving()
		wantPages, wantTitles := "", ""
		if interrupted {
			f.Farewell(context.WithoutCancel(t.Context()))
			wantPages, wantTitles = "+CanaryUnjudged -CanaryUnjudged", "Blind: shop/reviews; Recovered: shop/reviews"
		}
		f.options.Interrupted = func() bool { return interrupted }
		f.restart()
		for range 2 {
			f.sync()
			f.Attended(f.exp.UID, time.Now().Add(time.Hour))
			f.settle()
		}
		f.wantPages(p, wantPages)
		f.wantTitles(chat, wantTitles)
	}
}

func TestACutOffControllersPageEndsAfterAnOrderlyRestart(t *testing.T) {
	f := newFixture(t)
	_, p := f.serving()
	f.tellCutOff(f.sources[f.exp.UID])
	f.senders.Wait()
	f.restart()
	f.sync()
	f.Attended(f.exp.UID, time.Now().Add(time.Hour))
	f.settle()
	f.wantPages(p, "+CanaryUnjudged -CanaryUnjudged")
}

func TestACutOffControllerPagesWithAKeyThatWasRotated(t *testing.T) {
	f := newFixture(t)
	_, retired := f.serving()
	f.exp.Spec.Notifications = nil
	present := f.addPager("pagerDuty") // it replaces the Secret
	f.timing.reread = 0
	f.settle()
	f.secrets.Clear()
	f.tellCutOff(f.sources[f.exp.UID])
	f.senders.Wait()
	f.wantPages(retired, "")
	f.wantPages(present, "+CanaryUnjudged")
}

func TestAQueryGivesATurnItsTimeAnew(t *testing.T) {
	f := newFixture(t)
	_, p := f.serving()
	f.Attended(f.exp.UID, time.Now().Add(time.Hour))
	f.settle()
	_, before := p.read()
	f.timing.unattended = 0
	f.Querying(f.exp.UID)
	p.awaitAttempts(len(before) + 1)
	f.until(func(bool) bool { return !f.isSending(f.sources[f.exp.UID]) })
	f.wantPages(p, "+CanaryUnjudged")
}

func TestSecretsAreKeptOnlyWhileACanaryServes(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"it ends":       func(f *fixture) { f.happen("RolledBack"); f.settle() },
		"it is deleted": func(f *fixture) { f.Forget(f.exp.UID) },
	} {
		f := newFixture(t)
		f.serving()
		if f.evictSecrets(); len(f.Dispatcher.secrets) != 2 {
			t.Errorf("%d Secrets are kept for a chat and a pager", len(f.Dispatcher.secrets))
		}
		end(f)
		if f.evictSecrets(); len(f.Dispatcher.secrets) != 0 {
			t.Errorf("%d Secrets are kept after %s", len(f.Dispatcher.secrets), name)
		}
	}
}
