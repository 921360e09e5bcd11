package policy

import (
	"slices"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// Withhold returns the terms without their urls and gate metadata, which may be secret. A status may hold the result.
func Withhold(terms []Terms) []Terms {
	terms = slices.Clone(terms)
	for i := range terms {
		t := &terms[i]
		t.Defaults, t.Required = *t.Defaults.DeepCopy(), *t.Required.DeepCopy()
		gates, webhooks := t.hooks()
		for _, gate := range gates {
			if gate.URL != "" || len(gate.Metadata) > 0 {
				gate.URL, gate.Metadata = v1alpha1.Withheld, nil
			}
		}
		for _, webhook := range webhooks {
			if webhook.URL != "" {
				webhook.URL = v1alpha1.Withheld
			}
		}
	}
	return terms
}

// Readdress gives the terms the urls and gate metadata that their policies have now.
// Those of a gate or a webhook that its policy has lost stay withheld.
func (s Set) Readdress(terms []Terms) []Terms {
	terms = Withhold(terms)
	for i := range terms {
		at := slices.IndexFunc(s.entries, func(e entry) bool { return e.sameAs(terms[i]) })
		if at < 0 {
			continue
		}
		gates, webhooks := terms[i].hooks()
		presentGates, presentWebhooks := s.entries[at].hooks()
		for key, gate := range gates {
			if now := presentGates[key]; now != nil && gate.URL == v1alpha1.Withheld {
				gate.URL, gate.SecretRef, gate.Metadata = now.URL, now.SecretRef, now.Metadata
			}
		}
		for key, webhook := range webhooks {
			if now := presentWebhooks[key]; now != nil && webhook.URL == v1alpha1.Withheld {
				*webhook = *now
			}
		}
	}
	return terms
}

// place identifies a gate or a webhook across edits of its policy. Nth tells namesakes apart.
type place struct {
	list, name string
	nth        int
}

type places[T any] map[place]*T

func (p places[T]) add(list, name string, item *T) {
	at := place{list: list, name: name}
	for p[at] != nil {
		at.nth++
	}
	p[at] = item
}

// hooks points to all that can have a url.
func (t *Terms) hooks() (places[v1alpha1.Gate], places[v1alpha1.WebhookNotification]) {
	gates, webhooks := places[v1alpha1.Gate]{}, places[v1alpha1.WebhookNotification]{}
	addGates := func(list string, items v1alpha1.Gates) {
		for i := range items {
			gates.add(list, items[i].Name, &items[i])
		}
	}
	addWebhooks := func(list string, items []v1alpha1.Notification) {
		for _, n := range items {
			if address := n.Address(); address != nil {
				webhooks.add(list, n.Kind(), address)
			}
		}
	}
	addGates("required.gates", t.Required.Gates)
	addGates("required.promotionGates", t.Required.PromotionGates)
	addGates("defaults.gates", t.Defaults.Gates)
	addGates("defaults.promotion.gates", t.Defaults.Promotion.Gates)
	for _, step := range t.Defaults.Steps {
		addGates("defaults.steps", step.Gates)
	}
	addWebhooks("required", t.Required.Notifications)
	addWebhooks("defaults", t.Defaults.Notifications)
	return gates, webhooks
}
