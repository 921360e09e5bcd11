package datadog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/config"

	"github.com/gavel-judge/gavel/internal/formats/textfile"
	"github.com/gavel-judge/gavel/providers/datadog/internal/api"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/settings"
)

// Config says how to reach Datadog. Site or URL is required.
type Config struct {
	// Site is the organization's, such as datadoghq.eu.
	Site string `yaml:"site"`
	// URL replaces the site's API with a proxy in front of it.
	URL string `yaml:"url"`
	// APIKeyFile and AppKeyFile hold the keys. Without them, the keys are in DD_API_KEY and DD_APP_KEY.
	APIKeyFile string `yaml:"api_key_file"`
	AppKeyFile string `yaml:"app_key_file"`

	// Tags are filters for every query, such as kube_cluster_name:eu-1.
	Tags []string `yaml:"tags"`
	// QueryAllow lets experiments read series beyond their own namespace's.
	// An entry is NAMESPACE, READER=NAMESPACE, READER=* or *.
	QueryAllow []string `yaml:"query_allow"`
	// Operation is the name of the spans whose trace metrics are read, unless an experiment names another.
	Operation string `yaml:"operation"`
	// LatencyEdges are the thresholds at which a distribution of latencies is counted.
	LatencyEdges []time.Duration `yaml:"latency_edges"`

	// Delay is how old a span must be before it is read.
	Delay time.Duration `yaml:"delay"`
	// MaxDelay is how long a span waits for a pod or a host that has fallen silent.
	MaxDelay time.Duration `yaml:"max_delay"`
	// Timeout bounds one call.
	Timeout time.Duration `yaml:"timeout"`
	// MaxReplyBytes bounds one reply.
	MaxReplyBytes int64 `yaml:"max_reply_bytes"`

	// Background leaves the last of the rate limit to rollouts.
	Background bool `yaml:"-"`
	// Now is the clock. Nil means the system's.
	Now func() time.Time `yaml:"-"`
}

const (
	// longestDelay keeps a span and what follows it within the points that one query returns.
	longestDelay = 15 * time.Minute
	// mostEdges fit in three calls.
	mostEdges = 40
	// rolloutsReserve is the share of the rate limit that background reads leave alone.
	rolloutsReserve = 0.25
)

// LoadConfig reads a Config from a YAML file. Paths in it are relative to its folder. New checks the values.
func LoadConfig(path string) (c Config, err error) {
	err = settings.Load(path, &c)
	dir := filepath.Dir(path)
	c.APIKeyFile, c.AppKeyFile = config.JoinDir(dir, c.APIKeyFile), config.JoinDir(dir, c.AppKeyFile)
	return c, err
}

func (c Config) withDefaults() Config {
	// OpenTelemetry's HTTP servers have this name in Datadog.
	c.Operation = cmp.Or(c.Operation, "http.server.request")
	// A point waits up to 10 s for its bucket to close and 15 s for the Agent's flush. As much again is for the intake.
	c.Delay = cmp.Or(c.Delay, time.Minute)
	// More rides out longer retries of one Agent, and delays the verdict whenever a pod ends.
	c.MaxDelay = cmp.Or(c.MaxDelay, max(3*time.Minute, c.Delay))
	c.Timeout = cmp.Or(c.Timeout, 20*time.Second)
	c.MaxReplyBytes = cmp.Or(c.MaxReplyBytes, 16<<20)
	if len(c.LatencyEdges) == 0 {
		// Each edge costs a query. Doubling is as fine as Istio's buckets, on which the judge is calibrated.
		for edge := 2 * time.Millisecond; edge < time.Minute; edge *= 2 {
			c.LatencyEdges = append(c.LatencyEdges, edge)
		}
	}
	c.LatencyEdges = slices.Compact(slices.Sorted(slices.Values(c.LatencyEdges)))
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

func (c Config) check() error {
	switch {
	case !query.IsMetric(c.Operation):
		return errors.New("operation: give the name of the spans, such as flask.request")
	case c.LatencyEdges[0] < time.Microsecond || len(c.LatencyEdges) > mostEdges:
		return fmt.Errorf("latency_edges: give at most %d durations with their units, such as 250ms", mostEdges)
	case c.Delay < time.Second || c.Delay > longestDelay:
		return errors.New("delay: give a duration from 1s to 15m")
	case c.MaxDelay < c.Delay || c.MaxDelay > longestDelay:
		return errors.New("max_delay: give a duration from that of delay to 15m")
	case c.Timeout < time.Millisecond:
		return errors.New("timeout: give a duration with its unit, such as 20s")
	case c.MaxReplyBytes < 0:
		return errors.New("max_reply_bytes: it must be positive")
	}
	return nil
}

func (c Config) scope() (filters []query.Filter, _ error) {
	for i, text := range c.Tags {
		parsed, _, err := query.ParseFilters(text, func(string) (string, bool, error) {
			return "", false, errors.New("these filters are the same for every experiment, so they have no placeholders")
		})
		if err != nil {
			return nil, fmt.Errorf("tags[%d]: %w", i, err)
		}
		filters = append(filters, parsed...)
	}
	return filters, nil
}

// address has no default, so that keys never go to a site that nobody named. Its errors repeat no value.
func (c Config) address() (string, error) {
	if c.URL == "" && !slices.Contains(api.Sites(), c.Site) {
		return "", fmt.Errorf("site: give one of %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(api.Sites()))), ", "))
	} else if c.URL == "" {
		return "https://api." + c.Site, nil
	}
	address, err := url.Parse(c.URL)
	if err != nil || address.Hostname() == "" || address.User != nil || strings.ContainsAny(c.URL, "?#") {
		return "", errors.New("url: give an address with no user and no query, such as https://datadog-proxy.example.com")
	}
	ip, _ := netip.ParseAddr(address.Hostname())
	if address.Scheme != "https" && (address.Scheme != "http" || !ip.IsLoopback()) {
		return "", errors.New("url: it must be https, since it gets the keys; http is only for a loopback address")
	}
	return strings.TrimRight(c.URL, "/"), nil
}

func (c Config) keys() (keys api.Keys, err error) {
	if keys.API, err = readKey("api_key_file", c.APIKeyFile, "DD_API_KEY"); err == nil {
		keys.Application, err = readKey("app_key_file", c.AppKeyFile, "DD_APP_KEY")
	}
	return keys, err
}

var keyForm = regexp.MustCompile(`^[[:graph:]]+$`)

func readKey(setting, path, variable string) (string, error) {
	key := os.Getenv(variable)
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			// The path is left out, since someone may have put the key itself there.
			return "", fmt.Errorf("%s: the file cannot be read: %w", setting, errors.Unwrap(err))
		}
		if text, err = io.ReadAll(textfile.New(setting, bytes.NewReader(text))); err != nil {
			return "", fmt.Errorf("%s: %w", setting, err)
		}
		key = string(text)
	}
	if key = strings.TrimSpace(key); !keyForm.MatchString(key) {
		return "", fmt.Errorf("%s: name a file that holds the key and nothing else, or set %s", setting, variable)
	}
	return key, nil
}
