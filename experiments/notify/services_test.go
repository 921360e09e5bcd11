package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestEachServiceGetsOneMessagePerTransition(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t)
			box := f.add(kind)
			f.happen("Started", "Advanced")
			f.settle()
			f.options.Cluster = "prod-eu"
			f.restart()
			f.exp.Spec.Service, f.exp.Status.About = "reviews-api", &reviews
			f.happen("RolledBack")
			f.exp.Status.Timeline[2].Next = "v1 serves all requests. Or run `gavel retry`."
			f.exp.Status.Verdict = "Fail"
			f.exp.Status.Metrics = []v1alpha1.MetricStatus{{Name: "p99", Verdict: "Fail", Message: "412 ms against 305 ms"}}
			f.settle()
			f.settle()
			f.wantEvents(box, "1 2 3")
			bodies, _ := box.read()
			for _, want := range append([]string{
				"Fail", "412 ms against 305 ms", "v1 serves all requests.", "gavel retry reviews -n shop",
				"gavel report reviews -n shop", DefaultRunbook + "#rolledback",
			}, identity...) {
				if !strings.Contains(bodies[2], want) {
					t.Errorf("%q is not in %s", want, bodies[2])
				}
			}
		})
	}
}

func TestAnyTextStaysTextAndWithinTheLimits(t *testing.T) {
	for _, text := range []string{"<!channel>", "<@U1> @everyone [a](http://b) &", strings.Repeat("<", 5000), strings.Repeat("😀*\xff\n", 5000)} {
		f := newFixture(t)
		var boxes []*inbox
		for _, kind := range kinds {
			boxes = append(boxes, f.add(kind))
		}
		short := text[:min(len(text), 253)]
		f.exp.Spec.Canary.Version = short
		f.happen("RolledBack")
		f.exp.Status.Timeline[0].Message += text
		f.exp.Status.Timeline[0].Next = text
		address := "https://wiki.example/?" + strings.Repeat("a", 850) + "&b"
		f.exp.Status.About = &v1alpha1.About{
			Images: slices.Repeat([]string{short}, 8), AppVersion: short, Commit: short, Owner: short, Chat: short,
			Repository: address, Runbook: address,
		}
		for range 24 {
			f.exp.Status.Metrics = append(f.exp.Status.Metrics, v1alpha1.MetricStatus{Name: short, Verdict: "Pass", Message: text})
		}
		f.settle()
		for _, box := range boxes {
			f.wantEvents(box, "1")
		}
	}
}

func TestTheFailingMetricIsNeverLeftOut(t *testing.T) {
	m := message{Metrics: make([]v1alpha1.MetricStatus, 10)}
	for i := range m.Metrics {
		m.Metrics[i] = v1alpha1.MetricStatus{Name: fmt.Sprint("m", i), Verdict: "Pass", Message: "fine", CanarySamples: 1}
	}
	m.Metrics[9].Verdict = "Fail"
	if facts := m.facts(); facts[0].label != "m9: Fail" || !strings.HasPrefix(facts[maxChatMetrics].text, "4 more") {
		t.Errorf("got %v", facts)
	}
}

func TestABotKeepsOneThreadAcrossRestarts(t *testing.T) {
	f := newFixture(t)
	box := f.add("bot")
	for _, name := range []string{"Started", "Advanced", "RolledBack"} {
		f.restart()
		f.happen(name)
		f.settle()
	}
	var got []string
	bodies, _ := box.read()
	for _, body := range bodies {
		var post slackPost
		if err := json.Unmarshal([]byte(body), &post); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprint(post.Thread, "|", post.Broadcast, "|", post.Text))
	}
	want := []string{
		"|false|Started: shop/reviews, v2 against v1. event 1.",
		"1700000000.000010|false|Advanced: shop/reviews, v2 against v1. event 2.",
		"1700000000.000010|true|Rolled back: shop/reviews, v2 against v1. event 3.",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPassingFailuresAreRetriedWithTheSameID(t *testing.T) {
	for _, c := range []struct {
		kind  string
		fault http.HandlerFunc
		pause time.Duration
	}{
		{"slack", answer(429, "0.2", "rate_limited"), 200 * time.Millisecond},
		{"slack", answer(200, "", "<html>Sign in"), 0},
		{"bot", answer(200, "", `{"ok":false,"error":"internal_error"}`), 0},
		{"teams", answer(502, "", ""), 0},
		{"discord", answer(429, "", `{"retry_after":0.2}`), 200 * time.Millisecond},
		{"webhook", answer(401, "", "unknown key"), 0},
		{"webhook", answer(404, "", "no route"), 0},
		{"webhook", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 0},
	} {
		f := newFixture(t)
		box := f.add(c.kind, c.fault)
		f.happen("Started", "Advanced")
		f.settle()
		f.wantEvents(box, "1 2")
		f.wantLost("")
		_, tries := box.read()
		if tries[0].id != tries[1].id || tries[1].id == tries[2].id || tries[1].at.Sub(tries[0].at) < c.pause || f.exp.Status.Deliveries[0].Error != "" {
			t.Errorf("%s: attempts %v, deliveries %v", c.kind, tries, f.exp.Status.Deliveries)
		}
	}
}

func TestPermanentFailuresAreGivenUpAndCounted(t *testing.T) {
	for _, c := range []struct {
		kind, lost, reason string
		fault              http.HandlerFunc
	}{
		{"slack", "slack", "HTTP 410: channel_is_archived", answer(410, "", "channel_is_archived")},
		{"bot", "slack", "refused by Slack: not_in_channel", answer(200, "", `{"ok":false,"error":"not_in_channel"}`)},
		{"teams", "teams", "HTTP 302, a redirect, which Gavel does not follow", answer(302, "", "")},
		{"webhook", "webhook", "HTTP 410: no /***", answer(410, "", "no /hidden")},
	} {
		f := newFixture(t)
		box := f.add(c.kind, c.fault)
		f.happen("Started")
		f.settle()
		if got := f.exp.Status.Deliveries[0]; got.Error != c.reason || got.Sequence != 1 {
			t.Errorf("%s: got %+v", c.kind, got)
		}
		f.happen("Advanced")
		f.settle()
		f.wantEvents(box, "2")
		f.wantLost(c.lost + " rejected")
	}
}

func FuzzFit(f *testing.F) {
	f.Add("a<!channel>&😀\xff", uint8(9))
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		limit := int(room) + 3
		got := fit(text, limit, slackEscape)
		if len(got) > limit || !utf8.ValidString(got) || strings.ContainsAny(slackMarkup.ReplaceAllString(got, ""), "<>&") {
			t.Errorf("got %q", got)
		}
	})
}

func TestNoMessageCarriesControlCharacters(t *testing.T) {
	for _, kind := range kinds {
		f := newFixture(t)
		box := f.add(kind)
		f.happen("Paused")
		f.exp.Status.Timeline[0].Message += " \x1b[2J\u009b\u202eevil"
		f.exp.Spec.Canary.Version = "v2\x1b[2J\u202e"
		f.settle()
		bodies, _ := box.read()
		if len(bodies) != 1 || strings.ContainsAny(bodies[0], "\u009b\u202e") || strings.Contains(bodies[0], `\u001b`) {
			t.Errorf("%s got %q", kind, bodies)
		}
	}
}

func TestAnAutoPromotionsMessageLinksToItsOwnPage(t *testing.T) {
	d := New(Options{Link: "https://gavel.example/run", AutoLink: "https://gavel.example/{namespace}/{name}"})
	defer d.Close()
	auto := &v1alpha1.Experiment{}
	auto.Kind, auto.Namespace, auto.Name = autoPromotionKind, "shop", "reviews"
	if got := d.newMessage(auto, v1alpha1.Event{}).URL; got != "https://gavel.example/shop/reviews" {
		t.Errorf("got %q", got)
	}
}
