package autopromotion

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestAStallThatLastsAndAMissedRunAreEachToldOnce(t *testing.T) {
	f := newFixture(t, "suspend: true,")
	received := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event struct {
			Type, Source string
			Data         struct{ Message string }
		}
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil || !strings.HasSuffix(event.Source, "/autopromotions/model") {
			t.Errorf("got %+v, %v", event, err)
		}
		received <- event.Type + " " + event.Data.Message
	}))
	defer hook.Close()
	f.configure(fmt.Sprintf(`%s startingDeadline: 1h, candidates: {deployments: {matchLabels: {app: model}}},
  template: {spec: {service: model, routing: {istio: {virtualService: model}}, notifications: [{webhook: {url: %q}}]}}`, nightly, hook.URL))
	f.deploy("v2", 1)
	for _, weight := range []float64{40, 0, 40} {
		f.shift("v1", "v2", weight)
		f.settle()
		f.wait(stallAlertDelay - time.Minute)
		f.settle()
	}
	if timeline := f.auto().Status.Timeline; len(timeline) > 0 {
		t.Fatalf("after short stalls: %+v", timeline)
	}
	f.night()
	f.settle()
	f.wait(2 * time.Hour)
	f.want("VersionsUnclear", "")
	if alerts := f.auto().Status.Alerts; len(alerts) != 1 || alerts[0].Name != v1alpha1.AlertStalled {
		t.Errorf("a stall that lasts has the alerts %+v", alerts)
	}

	for _, want := range []string{
		"dev.gavel.autopromotion.stalled AutoPromotion model is stalled: the route divides the traffic",
		"dev.gavel.autopromotion.missed The run of 2020-03-27 02:00 CET could not start within 1h",
	} {
		select {
		case got := <-received:
			if !strings.HasPrefix(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("no %q", want)
		}
	}
	if timeline := f.auto().Status.Timeline; len(timeline) != 2 {
		t.Errorf("got %+v", timeline)
	}
	f.shift("v1", "v2", 0)
	if f.settle(); f.auto().Status.Alerts != nil {
		t.Errorf("after the stall: %+v", f.auto().Status.Alerts)
	}
}
