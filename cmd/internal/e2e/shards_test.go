package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestTwoExperimentsOnOneRoute(t *testing.T) {
	t.Parallel()
	for name, shard := range map[string]string{"in one shard": "", "in two shards": ownShard} {
		t.Run(name, func(t *testing.T) {
			w := shared.newWorld(t)
			w.istioService(healthy)
			route := w.record(w.get(virtualServiceKind, app))
			if shard != "" {
				awaitOutput(t, w.ownController(), "Starting workers")
			}
			rival := inShard(shard, lingering())
			rival.Name = "rival"
			first, second := w.start(lingering()), w.start(rival)
			eventually(t, func() error {
				if second.latest().Status.Weight > 0 {
					first, second = second, first
				}
				if a, b := first.latest().Status, second.latest().Status; a.Weight == 0 || b.Reason != "RouteInUse" {
					return fmt.Errorf("one says %q, and the other %q", a.Message, b.Message)
				}
				return nil
			})
			if message := second.latest().Status.Message; !strings.Contains(message, first.latest().Name) {
				t.Errorf("the holder is not named: %s", message)
			}
			awaitWeights(t, route, 0, 50)

			first.remove()
			second.awaitNow("its turn", at(v1alpha1.Progressing, 50))
			awaitWeights(t, route, 0, 50, 0, 50)
		})
	}
}

func TestExperimentMovesToAnotherShard(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(healthy)
	route, r := w.record(w.get(virtualServiceKind, app)), w.start(gated())
	awaitWeights(t, route, 0, 50)

	// No controller serves the new shard yet, so the old one goes on.
	w.mergeIntoExperiment(fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, v1alpha1.ShardLabel, ownShard))
	r.awaitCaughtUp()

	controller := w.ownController()
	r.awaitNow("the takeover", func(s v1alpha1.ExperimentStatus) bool { return s.Shard == ownShard })
	r.approveWhenAsked()
	e := r.endsAs(v1alpha1.Promoted)
	awaitWeights(t, route, 0, 50, 100)
	awaitOutput(t, controller, "Promoted")

	var shards []string
	for _, version := range r.all() {
		shards = append(shards, version.Status.Shard)
	}
	if shards = slices.Compact(shards); len(shards) != 2 || slices.Contains(eventNames(e.Status), "Restarted") {
		t.Errorf("the shards %q wrote the timeline %v", shards, eventNames(e.Status))
	}
}
