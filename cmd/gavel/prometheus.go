package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/providers/prometheus"
)

const prometheusURLVariable = "GAVEL_PROMETHEUS_URL"

// prometheusFlags say how to reach the metrics store.
type prometheusFlags struct {
	url string
}

func (p *prometheusFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.url, "prometheus-url", "", "base URL of the Prometheus API (default $"+prometheusURLVariable+")")
}

// given reports whether the user has named a store, for commands that can do without one.
func (p *prometheusFlags) given() bool {
	return cmp.Or(p.url, os.Getenv(prometheusURLVariable)) != ""
}

func (p *prometheusFlags) open() (*prometheus.Provider, error) {
	if !p.given() {
		return nil, errors.New("no metrics store is named; pass --prometheus-url, or set " + prometheusURLVariable)
	}
	var config prometheus.Config
	config.URL = cmp.Or(p.url, config.URL, os.Getenv(prometheusURLVariable))
	return prometheus.New(config)
}
