package datadog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/datadog/internal/query"
	"github.com/gavel-judge/gavel/providers/internal/segments"
	"github.com/gavel-judge/gavel/providers/internal/tenancy"
	"github.com/gavel-judge/gavel/providers/internal/units"
)

// The tags that the Agent adds.
const (
	hostTag       = "host"
	podTag        = "pod_name"
	namespaceTag  = "kube_namespace"
	deploymentTag = "kube_deployment"
	// boundTag holds the upper edge of a bucket that the Agent has scraped.
	boundTag = "upper_bound"
)

// side is the version that a series belongs to.
type side int

const (
	baseline side = iota
	canary
	unattributed // the service's, but of no known version
	elsewhere    // another version's
)

var bothSides = [...]side{baseline, canary}

func (s side) String() string { return [...]string{"baseline", "canary"}[s] }

// tags are those of one series.
type tags = map[string]string

// metric is how one of an experiment's metrics is read.
type metric struct {
	providers.Metric
	// preset is empty for a metric with selectors of its own.
	preset string
	// inputs begin with the one that must have series.
	inputs []input
	// edges are a distribution's thresholds in seconds. Scraped buckets bring their own.
	edges []float64
}

// input is a term, and what its series add to a metric.
type input struct {
	query.Term
	versions
	instanceTag string
	add         func(c *cell, of tags, value float64)
	// awaited marks a term that has points whenever there is traffic, so that their absence shows lateness.
	awaited bool
	// threshold marks one of a distribution's counts up to an edge.
	threshold bool
}

// checked reports whether the term's groups are held against its total. Thresholds are held against each other.
func (in input) checked() bool { return !in.Gauge && !in.threshold && len(in.By) > 0 }

// versions tells the version of a term's series: by a tag, or with none because the term reads only one.
type versions struct {
	tag   string
	names [len(bothSides)]string
	only  side
	// otherwise places a series that names no version.
	otherwise func(tags) side
}

func (v versions) side(of tags) side {
	name := of[v.tag]
	switch named := slices.Index(v.names[:], name); {
	case v.tag == "":
		return v.only
	case name != "" && named >= 0:
		return side(named)
	case v.otherwise != nil && (name == "" || name == "unknown"):
		return v.otherwise(of)
	}
	return elsewhere
}

// of returns the term for one version alone, if it reads that.
func (in input) of(s side) (query.Term, bool) {
	if in.tag == "" {
		return in.Term, in.only == s
	}
	return in.Where(query.Is(in.tag, in.names[s])), in.names[s] != ""
}

// compiler turns a query into terms. Its errors begin with a field of the Experiment.
type compiler struct {
	*Provider
	providers.Query
	reach tenancy.Reach
}

func (c compiler) version(s side) providers.Version {
	return [...]providers.Version{c.Baseline, c.Canary}[s]
}

// sides lacks the canary before there is one.
func (c compiler) sides() []side {
	if c.Canary == (providers.Version{}) {
		return bothSides[:1]
	}
	return bothSides[:]
}

func (c compiler) compile() (metrics []metric, err error) {
	if len(c.sides()) > 1 && c.ByDeployment() != (c.Canary.Deployment != "") {
		return nil, errors.New("canary.deployment: name the Deployments of both versions, or of neither")
	}
	var standard preset
	if slices.ContainsFunc(c.Metrics, providers.Metric.UsesPreset) {
		if standard, err = c.preset(); err != nil {
			return nil, err
		}
	}
	for i, m := range c.Metrics {
		var compiled metric
		if m.UsesPreset() {
			compiled, err = standard.metric(m)
		} else {
			compiled, err = c.own(m)
		}
		if err != nil {
			return nil, fmt.Errorf("metrics[%d].%w", i, err)
		}
		metrics = append(metrics, compiled)
	}
	return metrics, nil
}

// senders returns an input's tags for who sent it. A tag of the user's stands alone, as a metric may keep no other.
func (c compiler) senders() (instance string, all []string) {
	if tag := query.Normalize(c.Telemetry.InstanceLabel); tag != "" {
		return tag, []string{tag}
	}
	return podTag, []string{podTag, hostTag}
}

// checkSegments refuses tags within whose values the versions cannot be compared.
func (c compiler) checkSegments(m providers.Metric, outcomeTags ...string) error {
	_, senders := c.senders()
	refused := slices.Concat(outcomeTags, senders, []string{podTag, deploymentTag, boundTag, "version"})
	for _, tag := range segments.Labels(m) {
		if slices.Contains(refused, query.Normalize(tag)) {
			return fmt.Errorf("segments: %s tells the version, the pod or the outcome of %s, so the versions cannot be "+
				"compared within its values; name a tag that describes the request", tag, m.Name)
		}
	}
	return nil
}

func addEvents(c *cell, _ tags, n float64) { c.events += n }
func addTotal(c *cell, _ tags, n float64)  { c.total += n }

func (in input) with(aggregator string, add func(*cell, tags, float64)) input {
	in.Aggregator, in.add = aggregator, add
	return in
}

// moments reads the count and the sum of a distribution, whose values are so many to one of the judge's unit.
func moments(in input, perUnit float64) []input {
	in.Distribution = true
	count := in.with("count", addTotal)
	count.awaited = true
	return []input{count, in.with("sum", func(c *cell, _ tags, sum float64) { c.sum += sum / perUnit })}
}

// readDistribution counts a distribution of latencies up to each edge.
func (m *metric) readDistribution(in input, unit time.Duration, edges []time.Duration) {
	m.inputs = append(m.inputs, moments(in, units.PerSecond(unit))...)
	in.Distribution, in.threshold = true, true
	m.edges = nil
	for _, edge := range edges {
		m.edges = append(m.edges, edge.Seconds())
		m.inputs = append(m.inputs, in.with(query.AtMost(float64(edge)/float64(unit)),
			func(c *cell, _ tags, n float64) { c.upTo[edge.Seconds()] += n }))
	}
}

// readBuckets reads a histogram that the Agent has scraped, under the name that its parts share.
func (m *metric) readBuckets(in input, perUnit float64) {
	part := func(suffix string, add func(*cell, tags, float64)) input {
		part := in.with("sum", add)
		part.Metric += suffix
		return part
	}
	count := part(".count", addTotal)
	count.awaited = true
	buckets := part(".bucket", func(c *cell, of tags, n float64) {
		if edge, err := strconv.ParseFloat(of[boundTag], 64); err == nil && (edge > 0 || m.Kind != judge.Latency) {
			c.upTo[edge/perUnit] += n
		}
	})
	buckets.Term = buckets.GroupedBy(boundTag)
	m.inputs = append(m.inputs, count, buckets, part(".sum", func(c *cell, _ tags, sum float64) { c.sum += sum / perUnit }))
}

// values fills the placeholders that are the same for both versions, and with a version those too.
func (c compiler) values(v *providers.Version) query.Values {
	return func(name string) (string, bool, error) {
		switch versioned := name == "Version" || name == "Deployment"; {
		case name == "Namespace":
			return c.Namespace, false, nil
		case name == "Service" && c.Service == "":
			return "", false, errors.New("{{ .Service }} is empty, since no Service selects these pods; remove its filter")
		case name == "Service":
			return c.Service, false, nil
		case name == "Pods":
			return "", false, errors.New("{{ .Pods }} is a regular expression, which Datadog cannot match; use " + byDeployment)
		case !versioned:
			return "", false, fmt.Errorf("unknown placeholder %.40q; use {{ .Version }}, {{ .Deployment }}, "+
				"{{ .Service }} or {{ .Namespace }}", name)
		case v == nil:
			return "", false, errors.New("these filters apply to both versions; set versionLabel instead")
		case name == "Version" && c.Release:
			return "", false, errors.New("in a release {{ .Version }} is a hash of the pod template, which no series has; " +
				"use " + byDeployment)
		case name == "Version":
			return cmp.Or(v.Name, v.Deployment), true, nil
		case !c.ByDeployment():
			return "", false, errors.New("{{ .Deployment }} needs baseline.deployment and canary.deployment")
		}
		return v.Deployment, true, nil
	}
}

const byDeployment = deploymentTag + ":{{ .Deployment }}"
