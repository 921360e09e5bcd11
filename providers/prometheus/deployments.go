package prometheus

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/gavel-judge/gavel/providers"
)

// Kubernetes names a Deployment's pod DEPLOYMENT-HASH-, cut to longestStem, with five random characters after it.
// The hash is a 32-bit number whose decimal digits are written as hashDigit.
const (
	longestStem = 58
	hashDigit   = "[4-9bcdf]"
	longestHash = 10
	// shortestHash leaves out two hashes in a million, and keeps out the pods of a Job such as DEPLOYMENT-db.
	shortestHash = 5
	randomSuffix = "[a-z0-9]{5}"
)

// podNames are the names of a Deployment's pods: the stem, and then what matches the tail.
type podNames struct {
	stem string
	tail *regexp.Regexp
	// pattern is a regular expression for a whole name.
	pattern string
}

// podTails has the tail for each room that a stem may leave. All longer ones are as the last.
var podTails = sync.OnceValue(func() (tails [longestHash + 2]*regexp.Regexp) {
	for room := range tails {
		tails[room] = regexp.MustCompile("^" + podTail(room) + "$")
	}
	return tails
})

func podTail(room int) string {
	whole := fmt.Sprintf("%s{%d,%d}-", hashDigit, shortestHash, min(longestHash, room-1))
	cut := fmt.Sprintf("%s{%d}", hashDigit, room)
	switch {
	case room == 0:
		return randomSuffix
	case room <= shortestHash:
		return cut + randomSuffix
	case room <= longestHash:
		return "(?:" + whole + "|" + cut + ")" + randomSuffix
	}
	return whole + randomSuffix
}

func podNamesOf(deployment string) podNames {
	stem := deployment + "-"
	stem = stem[:min(len(stem), longestStem)]
	tail := podTails()[min(longestStem-len(stem), longestHash+1)]
	return podNames{stem, tail, regexp.QuoteMeta(stem) + strings.Trim(tail.String(), "^$")}
}

func (p *podNames) match(pod string) bool {
	rest, found := strings.CutPrefix(pod, p.stem)
	return found && p.tail.MatchString(rest)
}

// podsOf returns a regular expression for the names of a Deployment's pods.
func podsOf(deployment string) string { return podNamesOf(deployment).pattern }

// checkDeployments returns errors that begin with a field.
func checkDeployments(q providers.Query) error {
	switch b, c := q.Baseline.Deployment, q.Canary.Deployment; {
	case (b == "") != (c == ""):
		return errors.New("canary.deployment: name the Deployments of both versions, or of neither")
	case b != "" && b == c:
		return errors.New("canary.deployment: must differ from baseline.deployment")
	}
	return nil
}

// checkPodNames refuses Deployments whose pods' names may be cut alike.
func checkPodNames(q providers.Query) error {
	for _, side := range bothSides {
		stem := side.version(q).Deployment + "-" + strings.Repeat("b", longestHash) + "-"
		pod := stem[:min(len(stem), longestStem)] + "xxxxx"
		if other := podNamesOf(side.other().version(q).Deployment); other.match(pod) {
			return fmt.Errorf("the pods of %s and %s cannot be told apart, since Kubernetes keeps only %d characters "+
				"of their names; go by a label that holds the Deployment's name",
				q.Baseline.Deployment, q.Canary.Deployment, longestStem)
		}
	}
	return nil
}

// checkPreset refuses a preset that would see the two Deployments as one, or not at all. Its errors begin with a field.
func checkPreset(q providers.Query) error {
	preset := cmp.Or(q.Telemetry.Preset, presetIstio)
	const cure = "; use the preset opentelemetry, or metrics of your own with defaultMetrics: false"
	atEdge := providers.GoesByBackend(preset)
	b, c := q.Baseline, q.Canary
	b.Name, b.Deployment = c.Name, c.Deployment
	switch {
	case !q.ByDeployment():
	case q.Service == "" && (atEdge || strings.HasPrefix(preset, presetIstio)):
		return fmt.Errorf("telemetry.preset: %s sees requests to a Service, and there is none%s", preset, cure)
	case atEdge && q.Telemetry.VersionLabel == "" && b == c && b.Service != "":
		return fmt.Errorf("telemetry.preset: %s does not name the pod that answered, and both versions are behind "+
			"the Service %s%s", preset, b.Service, cure)
	}
	return nil
}
