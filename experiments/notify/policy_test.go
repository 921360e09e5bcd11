package notify

import (
	"testing"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestAPolicysWebhookThatMovesIsNotToldAgain(t *testing.T) {
	for _, origin := range []string{"gavel", ""} {
		d, exp := New(Options{}), &v1alpha1.Experiment{}
		at := func(url string) []destination {
			exp.Spec.Notifications = []v1alpha1.Notification{
				{Origin: origin, Webhook: &v1alpha1.WebhookNotification{URL: url}},
			}
			return d.destinations(exp)
		}
		exp.Generation = 1
		exp.Status.Timeline = make([]v1alpha1.Event, 3)
		for i := range exp.Status.Timeline {
			exp.Status.Timeline[i].Sequence = int64(i + 1)
		}
		exp.Status.Deliveries = []v1alpha1.Delivery{{Destination: at("https://a.example/old")[0].id, Sequence: 2}}
		if seen := d.laneTo(nil, nil, exp, at("https://a.example/new")[0]).seen; seen != 2 {
			t.Errorf("from %q, it goes on after event %d", origin, seen)
		}
		if len(at(v1alpha1.Withheld)) > 0 {
			t.Errorf("from %q, a webhook that its policy has lost is still told", origin)
		}
	}
}
