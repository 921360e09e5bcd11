package prometheus

import (
	"errors"
	"fmt"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

const podsMatcher = `pod=~"{{ .Pods }}"`

// renderFor fills a metric's template for one version. It refuses one that gives both versions the same series,
// which would pass any canary, and one that could match none.
func renderFor(q providers.Query, v providers.Version, template string) (string, error) {
	text, used, err := promql.Render(template, promql.Values{
		Version: v.Name, Service: q.Service, Namespace: q.Namespace,
		Deployment: v.Deployment, Pods: podsOf(v.Deployment),
	})
	example := `version="{{ .Version }}"`
	if q.ByDeployment() {
		example = podsMatcher
	}
	switch {
	case err != nil:
		return "", err
	case !used.NamesVersion():
		return "", fmt.Errorf("it reads the same series for both versions; add a matcher such as %s", example)
	case used.Version && q.Release:
		return "", fmt.Errorf("in a release {{ .Version }} is a hash of the pod template, which no series has; "+
			"match the pods with %s, or a label that holds {{ .Deployment }}", podsMatcher)
	case (used.Pods || used.Deployment) && !q.ByDeployment():
		return "", errors.New("{{ .Pods }} and {{ .Deployment }} need baseline.deployment and canary.deployment")
	case used.Service && q.ByDeployment() && q.Service == "":
		return "", errors.New("{{ .Service }} is empty, since no Service selects these pods; remove its matcher")
	case used.Pods:
		err = checkPodNames(q)
	}
	return text, err
}

// sharedMatchers reads telemetry.matchers. Its errors begin with a field of the telemetry.
func sharedMatchers(q providers.Query) (all []promql.Matcher, _ error) {
	for i, text := range q.Telemetry.Matchers {
		rendered, used, err := promql.Render(text, promql.Values{Service: q.Service, Namespace: q.Namespace})
		if used.NamesVersion() {
			err = errors.New("these matchers apply to both versions, so they cannot use {{ .Version }}, " +
				"{{ .Deployment }} or {{ .Pods }}; set versionLabel instead")
		}
		var matchers []promql.Matcher
		if err == nil {
			matchers, err = promql.ParseMatchers(rendered)
		}
		if err != nil {
			return nil, fmt.Errorf("matchers[%d]: %w", i, err)
		}
		all = append(all, matchers...)
	}
	return all, nil
}
