package rollout_test

import (
	"math"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/steps"
)

const podStart = 8 * time.Second

// copied is a release's copy, with the AutoPromotion that scales it and the cluster that starts its pods.
type copied struct {
	*rollout.Release
	// replicas is what it is scaled to, and room the most pods that can get ready.
	replicas, room int
	// readyAt is set while pods are starting.
	readyAt time.Time
}

func (w *world) release(release *rollout.Release) {
	if w.copy = (copied{Release: release, room: math.MaxInt}); release != nil {
		w.pods.Canary, w.pods.Replicas = 0, w.pods.Baseline
	}
}

// scale reports whether that is a change.
func (w *world) scale(size rollout.Size) bool {
	if w.copy.Release == nil || !size.Known() || size.Desired() == w.copy.replicas {
		return false
	}
	w.copy.replicas = size.Desired()
	w.followScale()
	return true
}

// followScale ends the surplus pods at once, and begins to start the missing ones.
func (w *world) followScale() {
	if possible := min(w.copy.replicas, w.copy.room); possible > w.pods.Canary {
		w.copy.readyAt = w.now.Add(podStart)
	} else {
		w.setReady(possible)
	}
}

func (w *world) setReady(pods int) {
	w.change().pods = pods
	if w.pods.Canary, w.copy.readyAt = pods, (time.Time{}); w.copy.ByPods {
		w.change().weight = steps.ShareOf(pods, w.pods.Baseline)
	}
}

func (w *world) startPods() {
	if at := w.copy.readyAt; !at.IsZero() && !w.now.Before(at) {
		w.setReady(min(w.copy.replicas, w.copy.room))
	}
}

// setPods reports whether a fact is about pods.
func (w *world) setPods(name, value string) bool {
	switch name {
	case "baselinePods":
		w.pods.Baseline = number(w.t, value)
	case "canaryPods":
		w.pods.Canary = number(w.t, value)
	case "replicas":
		w.pods.Replicas, w.pods.Baseline = number(w.t, value), number(w.t, value)
	case "room":
		w.copy.room = number(w.t, value)
		w.followScale()
	case "trouble":
		w.pods.Trouble = strings.ReplaceAll(value, "_", " ")
	case "restart":
		w.pods.Restarts = []rollout.Restart{{
			Pod: "cart-canary-x", Container: "app", Count: len(w.pods.Restarts) + 1, Reason: value,
			OutOfMemory: value == "OOMKilled",
		}}
	case "gone":
		w.pods.Gone, w.pods.Canary, w.pods.Template, w.copy.room = true, 0, "", 0
	case "autoscaler":
		w.autoscaler = rollout.Autoscaler{Hidden: value == "hidden"}
		if least, most, isRange := strings.Cut(value, "-"); isRange {
			w.autoscaler.Min, w.autoscaler.Max = number(w.t, least), number(w.t, most)
		}
	default:
		return false
	}
	if w.copy.Release != nil && w.copy.ByPods {
		w.change().weight = steps.ShareOf(w.pods.Canary, w.pods.Baseline)
	}
	return true
}
