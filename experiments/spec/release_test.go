package spec

import (
	"strings"
	"testing"
	"time"

	"github.com/gavel-judge/gavel/experiments/rollout"
)

const (
	deployments = "baseline: {version: v1, deployment: a}, canary: {version: v2, deployment: b}, "
	byPods      = "routing: {istio: null, replicas: {}}, "
)

func TestAQueueConsumersRelease(t *testing.T) {
	rules := mustCompile(t, "{"+deployments+byPods+"release: {}, service: ''}")
	want := rollout.Release{ProgressDeadline: 10 * time.Minute, ByPods: true}
	if *rules.Release != want || rules.Telemetry.Preset != "opentelemetry" {
		t.Errorf("got %+v with the preset %s", rules.Release, rules.Telemetry.Preset)
	}
}

func TestRefusedReleases(t *testing.T) {
	for edit, path := range map[string]string{
		deployments + byPods: "routing.replicas",
		"release: {}":        "baseline.deployment",
		"release: {}, baseline: {version: v1, deployment: a}":                                       "canary.deployment",
		"release: {}, baseline: {version: v1, deployment: a}, canary: {version: v2, deployment: a}": "canary.deployment",
		deployments + "release: {}, service: ''":                                                    "service",
		deployments + "release: {progressDeadline: 0s}":                                             "release.progressDeadline",
		deployments + byPods + "release: {}, steps: [{mirror: 5}, {weight: 5}, {weight: 100}]":      "steps[0]",
		"promotion: {bake: soon}":                                                                   "promotion.bake",
	} {
		if _, err := compile(t, "{"+edit+"}"); err == nil || !strings.HasPrefix(err.Error(), "spec."+path+": ") {
			t.Errorf("%s: got %v, want an error about %s", edit, err, path)
		}
	}
}
