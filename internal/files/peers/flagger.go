package peers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// Flagger's default for its interval, and the least that it takes.
const (
	flaggerInterval      = time.Minute
	flaggerLeastInterval = 10 * time.Second
)

func (c *conversion) canary(root *field) error {
	s := root.at("spec")
	if s.at("targetRef") == nil {
		return errors.New("spec.targetRef: required")
	}
	if err := c.workload(s.at("targetRef")); err != nil {
		return err
	}
	c.auto.Spec.Workload.ProgressDeadline = duration(s.at("progressDeadlineSeconds").takeDuration())
	c.auto.Spec.Suspend = take[bool](s.at("suspend"))
	if skip, ok := as[bool](s.at("skipAnalysis")); ok && !skip {
		carry(s.at("skipAnalysis"))
	}
	c.targetIsCanary = true
	c.flaggerRoute(s)

	analysis := cmp.Or(s.at("analysis"), s.at("canaryAnalysis"))
	c.flaggerSteps(analysis)
	c.endPlan(cmp.Or(analysis, s))
	c.flaggerAffinity(analysis.at("sessionAffinity"))
	for _, metric := range analysis.at("metrics").items() {
		c.flaggerMetric(metric)
	}
	c.flaggerWebhooks(analysis)
	return nil
}

// flaggerRoute names the Service and the route as Flagger does. With no provider, Gavel finds the route.
func (c *conversion) flaggerRoute(s *field) {
	for _, setting := range s.at("service").members() {
		if setting.key != "name" {
			setting.leave("Gavel makes no Service or route for the Deployment. Keep this in your own manifests.")
		}
	}
	service := cmp.Or(v1alpha1.Name(take[string](s.at("service", "name"))), c.auto.Spec.Workload.Deployment)
	c.spec.Service, c.canaryService = service, string(service)+"-canary"
	switch provider, _, _ := strings.Cut(take[string](s.at("provider")), ":"); provider {
	case "":
	case "istio":
		c.spec.Routing.Istio = &v1alpha1.IstioRouting{VirtualService: v1alpha1.Reference(service)}
	case "gatewayapi":
		c.spec.Routing.GatewayAPI = &v1alpha1.GatewayAPIRouting{HTTPRoute: service}
	case "nginx":
		c.spec.Routing.IngressNginx = &v1alpha1.IngressNginxRouting{}
		carry(s.at("ingressRef")) // Gavel finds it by the Service
	case "kubernetes":
		c.spec.Routing.Replicas = &v1alpha1.ReplicasRouting{}
	default:
		c.byReplicas(s.at("provider"))
	}
}

func (c *conversion) flaggerSteps(analysis *field) {
	if analysis == nil {
		return
	}
	interval := max(cmp.Or(analysis.at("interval").takeDuration(), flaggerInterval), flaggerLeastInterval)
	c.spec.Analysis.MinStepDuration = duration(interval)
	iterations, _ := as[int64](analysis.at("iterations"))

	var first v1alpha1.Step
	if match := analysis.at("match"); iterations <= 0 {
		match.leave("Gavel's weights apply to all requests. Add a match step before them.")
	} else if len(match.items()) > 0 && c.canPick(match) {
		read := flaggerMatch
		if c.spec.Routing.IngressNginx != nil {
			read = flaggerNginxMatch
		}
		first.Match = c.matches(match, read)
	}
	abTest := iterations > 0 && len(analysis.at("match").items()) > 0
	if mirror := analysis.at("mirror"); !abTest && take[bool](mirror) && c.canMirror(mirror) {
		share, _ := analysis.at("mirrorWeight").takeCount(0, 100)
		first.Mirror = int32(cmp.Or(share, 100))
	}
	if first.Mirror > 0 || first.Match != nil {
		n, _ := analysis.at("iterations").takeCount(0, int(longest/interval))
		first.MinDuration = duration(time.Duration(n) * interval)
		c.spec.Steps = append(c.spec.Steps, first)
	}
	if iterations <= 0 {
		c.flaggerWeights(analysis)
	}
}

func (c *conversion) flaggerWeights(analysis *field) {
	before, source := len(c.spec.Steps), analysis.at("stepWeight")
	if step, _ := source.takeCount(0, 100); step > 0 {
		most, _ := analysis.at("maxWeight").takeCount(0, 100)
		for c.lastWeight() < float64(cmp.Or(most, 100)) {
			c.addWeight(source, min(c.lastWeight()+float64(step), 100))
		}
	} else {
		source = analysis.at("stepWeights")
		for _, item := range source.items() {
			if weight, ok := item.takeCount(1, 100); ok {
				c.addWeight(item, float64(weight))
			}
		}
	}
	weights, room := slices.Clone(c.spec.Steps[before:]), mostSteps-before-1 // one is for 100%
	if len(weights) > room {
		source.change(fmt.Sprintf("A plan has at most %d steps, so some of the weights are skipped.", mostSteps))
		c.spec.Steps = c.spec.Steps[:before]
		for i := range room {
			c.spec.Steps = append(c.spec.Steps, weights[i*(len(weights)-1)/(room-1)])
		}
	}
}

func (c *conversion) flaggerMetric(metric *field) {
	var m measure
	own := metric.at("templateRef") != nil || metric.at("query") != nil
	switch name := metric.at("name").text(); {
	case own:
		var ok bool
		if m, ok = c.flaggerQuery(metric); !ok {
			return
		}
	case name == "request-success-rate":
		m = measure{successes: true, scale: 100}
	case name == "request-duration":
		m = measure{quantile: 0.99, scale: 1}
	default:
		metric.leave(ownMetric)
		return
	}
	carry(metric.at("name"))
	bound := metric.at("thresholdRange", "max")
	if m.successes {
		bound = metric.at("thresholdRange", "min")
	}
	// The older field is a maximum, but for the built-in success rate.
	if metric.at("thresholdRange") == nil && (!m.successes || !own) {
		bound = metric.at("threshold")
	}
	if value, ok := bound.number(); !ok || !c.limit(m, value) {
		metric.leave(oneSided)
		return
	}
	carry(bound)
}

// flaggerQuery reads a metric's own query, or its template's.
func (c *conversion) flaggerQuery(metric *field) (measure, bool) {
	holder, reference := metric, metric.at("templateRef")
	if reference != nil {
		namespace := cmp.Or(reference.at("namespace").text(), c.auto.Namespace)
		template := c.template(metric, "MetricTemplate", namespace, reference.at("name").text())
		if template == nil {
			return measure{}, false
		}
		if holder = template.at("spec"); holder.at("provider", "type").text() != "prometheus" {
			holder.leave(otherStore)
			metric.leave(otherStore)
			return measure{}, false
		}
	}
	values := map[string]string{
		"target": string(c.auto.Spec.Workload.Deployment), "service": string(c.spec.Service),
		"namespace": c.auto.Namespace, "interval": "1m",
	}
	for _, variable := range metric.at("templateVariables").members() {
		values["variables."+variable.key] = variable.text()
	}
	m, ok := c.recognize(holder.at("query").text(), values)
	if !ok {
		holder.leave(ownMetric)
		metric.leave(ownMetric)
		return m, false
	}
	carry(reference.at("apiVersion"), reference.at("kind"), reference.at("name"), reference.at("namespace"))
	carry(metric.at("templateVariables"), holder.at("query"), holder.at("provider", "type"))
	return m, true
}
