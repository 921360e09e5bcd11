package main

import (
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// Opening a store sends it nothing.
func TestTheStoreIsChosenByFlagsAndThenByTheEnvironment(t *testing.T) {
	const local = "http://127.0.0.1:1"
	t.Setenv(prometheusURLVariable, "")
	t.Setenv(datadogSiteVariable, "nowhere.invalid")
	tagged := providers.Query{
		Namespace: "shop", Baseline: providers.Version{Name: "v1"}, Canary: providers.Version{Name: "v2"},
		Metrics: []providers.Metric{{
			Metric: judge.Metric{Kind: judge.Mean}, Histogram: "model.score{version:{{ .Version }}}",
		}},
	}
	if err := new(storeFlags).validate(tagged); err != nil {
		t.Errorf("Datadog's selector is refused: %v", err)
	}
	if err := (&storeFlags{url: local}).validate(tagged); err == nil {
		t.Error("Datadog's selector passes for PromQL")
	}
	for want, flags := range map[string]storeFlags{
		"site: give one of":           {},
		"both Prometheus and Datadog": {url: local, site: "nowhere.invalid"},
	} {
		if _, err := flags.open(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
