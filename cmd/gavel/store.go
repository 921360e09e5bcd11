package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/internal/files/offline"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

const (
	prometheusURLVariable = "GAVEL_PROMETHEUS_URL"
	datadogSiteVariable   = "GAVEL_DATADOG_SITE"
)

// storeFlags say which metrics store to read, and how to reach it.
type storeFlags struct {
	url, prometheusConfig string
	site, datadogConfig   string
	allow                 []string
}

func (s *storeFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.url, "prometheus-url", "", "base URL of the Prometheus API (default $"+prometheusURLVariable+")")
	flags.StringVar(&s.prometheusConfig, "prometheus-config", "", "file with Prometheus's URL, credentials and settings")
	flags.StringVar(&s.site, "datadog-site", "",
		"Datadog site to read in place of Prometheus, with $DD_API_KEY and $DD_APP_KEY (default $"+datadogSiteVariable+")")
	flags.StringVar(&s.datadogConfig, "datadog-config", "", "file with Datadog's site, key files and settings")
	flags.StringSliceVar(&s.allow, "query-allow", nil,
		"series that queries may read beyond their own namespace's: NAMESPACE, READER=NAMESPACE, READER=* or *")
}

func (s *storeFlags) byFlag() bool { return s.url+s.prometheusConfig+s.site+s.datadogConfig != "" }

// named says which stores the user has named. The environment counts only where no flag names one.
func (s *storeFlags) named() (isPrometheus, isDatadog bool) {
	if s.byFlag() {
		return s.url+s.prometheusConfig != "", s.site+s.datadogConfig != ""
	}
	return os.Getenv(prometheusURLVariable) != "", os.Getenv(datadogSiteVariable) != ""
}

// given reports whether the user has named a store, for commands that can do without one.
func (s *storeFlags) given() bool {
	isPrometheus, isDatadog := s.named()
	return isPrometheus || isDatadog
}

// forChecks has no provider if no store is named. Beside a file of objects, only a flag names one.
func (s *storeFlags) forChecks(objects *offline.File) (store prospect.Store, err error) {
	store.Validate = s.validate
	if s.byFlag() || objects == nil && s.given() {
		store.Provider, err = s.open()
	}
	return store, err
}

// validate takes queries for PromQL unless Datadog is named.
func (s *storeFlags) validate(q providers.Query) error {
	if _, isDatadog := s.named(); isDatadog {
		return datadog.Validate(q)
	}
	return prometheus.Validate(q)
}

func (s *storeFlags) open() (providers.Provider, error) { return s.openAs(false) }

// histories reads for the dashboard's charts. It has a provider of its own, which never takes the turn of a rollout's
// query, and leaves the last of a store's rate limit to the rollouts.
func (s *storeFlags) histories() (*evidence.Cache, error) {
	provider, err := s.openAs(true)
	return evidence.NewCache(provider), err
}

func (s *storeFlags) openAs(background bool) (providers.Provider, error) {
	switch isPrometheus, isDatadog := s.named(); {
	case isPrometheus && isDatadog:
		return nil, errors.New("both Prometheus and Datadog are named; pass the flags of one")
	case isPrometheus:
		return s.openPrometheus()
	case isDatadog:
		return s.openDatadog(background)
	}
	return nil, errors.New("no metrics store is named; pass --prometheus-url or --prometheus-config, or set " +
		prometheusURLVariable + "; for Datadog, pass --datadog-site")
}

func (s *storeFlags) openPrometheus() (_ providers.Provider, err error) {
	var config prometheus.Config
	if s.prometheusConfig != "" {
		if config, err = prometheus.LoadConfig(s.prometheusConfig); err != nil {
			return nil, err
		}
	}
	config.URL = cmp.Or(s.url, config.URL, os.Getenv(prometheusURLVariable))
	config.QueryAllow = append(config.QueryAllow, s.allow...)
	return prometheus.New(config)
}

func (s *storeFlags) openDatadog(background bool) (_ providers.Provider, err error) {
	var config datadog.Config
	if s.datadogConfig != "" {
		if config, err = datadog.LoadConfig(s.datadogConfig); err != nil {
			return nil, err
		}
	}
	config.Site = cmp.Or(s.site, config.Site, os.Getenv(datadogSiteVariable))
	config.QueryAllow, config.Background = append(config.QueryAllow, s.allow...), background
	return datadog.New(config)
}
