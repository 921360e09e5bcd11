package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

const prometheusURLVariable = "GAVEL_PROMETHEUS_URL"

// storeFlags say how to reach the metrics store.
type storeFlags struct {
	url, configFile string
	allow           []string
}

func (p *storeFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.url, "prometheus-url", "", "base URL of the Prometheus API (default $"+prometheusURLVariable+")")
	cmd.Flags().StringVar(&p.configFile, "prometheus-config", "", "file with the store's URL, credentials and settings")
	cmd.Flags().StringSliceVar(&p.allow, "query-allow", nil,
		"series that queries may read beyond their own namespace's: NAMESPACE, READER=NAMESPACE, READER=* or *")
}

// given reports whether the user has named a store, for commands that can do without one.
func (p *storeFlags) given() bool {
	return cmp.Or(p.url, p.configFile, os.Getenv(prometheusURLVariable)) != ""
}

// forChecks has no provider if no store is named. Beside a file of objects, only a flag names one.
func (p *storeFlags) forChecks(objects *offline.File) (store prospect.Store, err error) {
	store.Validate = p.validate
	if p.url+p.configFile != "" || objects == nil && p.given() {
		store.Provider, err = p.open()
	}
	return store, err
}

func (p *storeFlags) validate(q providers.Query) error { return prometheus.Validate(q) }

func (p *storeFlags) open() (providers.Provider, error) {
	if !p.given() {
		return nil, errors.New("no metrics store is named; pass --prometheus-url or --prometheus-config, or set " + prometheusURLVariable)
	}
	var config prometheus.Config
	if p.configFile != "" {
		var err error
		if config, err = prometheus.LoadConfig(p.configFile); err != nil {
			return nil, err
		}
	}
	config.URL = cmp.Or(p.url, config.URL, os.Getenv(prometheusURLVariable))
	config.QueryAllow = append(config.QueryAllow, p.allow...)
	return prometheus.New(config)
}
