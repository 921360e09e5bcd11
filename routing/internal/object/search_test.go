package object_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/gavel-judge/gavel/routing/internal/object"
)

func TestNaming(t *testing.T) {
	sieve := object.Naming("reviews", "*", "api.example.com")
	for host, want := range map[string]bool{
		"reviews": true, "Reviews": true, "reviews.": true, "reviews.shop.svc.cluster.local": true,
		"*": true, "*.shop.svc.cluster.local": true, "API.example.com": true,
		"reviews-v2": false, "my-reviews": false, "review": false, "api": false, "": false,
	} {
		if got := sieve(`{"spec":{"hosts":["other","` + host + `"]}}`); got != want {
			t.Errorf("%q: got %t", host, got)
		}
	}
}

func TestLabelledAgreesWithKubernetesSelectors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"app", "my-app", "a.io/app", "v1", "v10", "", "<é>"}
	draw := func() labels.Set {
		set := labels.Set{}
		for range random.IntN(4) {
			set[words[random.IntN(3)]] = words[random.IntN(len(words))]
		}
		return set
	}
	for range 10_000 {
		has, first, second := draw(), draw(), draw()
		picks := func(selector labels.Set) bool {
			return len(selector) > 0 && selector.AsSelectorPreValidated().Matches(has)
		}
		text, err := json.Marshal(has)
		if got := object.Labelled(first, second)(string(text)); err != nil || got != (picks(first) || picks(second)) {
			t.Fatalf("%s under %q or %q: got %t, %v", text, first, second, got, err)
		}
	}
}
