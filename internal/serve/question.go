package serve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/formats/suggest"
	"github.com/gavel-judge/gavel/internal/serve/advice"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/steps"
)

var (
	nameForm  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,252}$`)
	labelForm = regexp.MustCompile(`^[A-Za-z_][-A-Za-z0-9_./]{0,127}$`)
)

// subject is what a caller says of its rollout. Both callers can only send strings.
type subject struct {
	namespace, service             string
	baseline, canary               string
	baselineService, canaryService string
	// versionLabel is the caller's choice, and usualLabel applies if the rules name none either.
	versionLabel, usualLabel string
	rules, steps, weight     string
	revision                 string
}

// fill sets fields by their names, and refuses any other name.
func fill(fields map[string]*string, given map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		field := fields[name]
		if field == nil {
			return fmt.Errorf("unknown field %.40q; %s", name, suggest.Hint(name, slices.Collect(maps.Keys(fields))))
		}
		*field = strings.TrimSpace(given[name])
	}
	return nil
}

func (s *Server) question(of subject) (advice.Question, error) {
	if s.Adviser == nil {
		return advice.Question{}, errors.New("this server has no metrics store; name one when you start it")
	}
	if err := of.check(); err != nil {
		return advice.Question{}, err
	}
	rules, err := s.rulesNamed(of.rules)
	if err != nil {
		return advice.Question{}, err
	}
	q := advice.Question{Rules: rules, Query: providers.Query{
		Namespace: of.namespace, Service: of.service, Telemetry: rules.Telemetry, Metrics: rules.Metrics,
		Baseline: providers.Version{Name: of.baseline, Service: of.baselineService},
		Canary:   providers.Version{Name: of.canary, Service: of.canaryService},
	}}
	if !strings.HasPrefix(rules.Telemetry.Preset, "istio") {
		of.usualLabel = ""
	}
	q.Query.Telemetry.VersionLabel = cmp.Or(of.versionLabel, rules.Telemetry.VersionLabel, of.usualLabel)
	if q.Weights, err = parseSteps(of.steps); err != nil {
		return advice.Question{}, err
	}
	if of.weight != "" {
		if q.Weight, err = strconv.ParseFloat(of.weight, 64); err != nil || !slices.Contains(q.Weights, q.Weight) {
			return advice.Question{}, fmt.Errorf("weight: %.40q is not one of the steps, %v", of.weight, q.Weights)
		}
	}
	return q, nil
}

func (of subject) check() error {
	for _, field := range []struct {
		name, value string
		required    bool
	}{
		{"namespace", of.namespace, true}, {"service", of.service, true}, {"canary", of.canary, true}, {"baseline", of.baseline, true},
		{"baselineService", of.baselineService, false}, {"canaryService", of.canaryService, false},
	} {
		if field.value == "" && field.required {
			return fmt.Errorf("%s: required", field.name)
		} else if field.value != "" && !nameForm.MatchString(field.value) {
			return fmt.Errorf("%s: %.60q is not a Kubernetes name or label value", field.name, field.value)
		}
	}
	switch {
	case of.baseline == of.canary:
		return errors.New("canary: must differ from baseline, or the metrics cannot tell the two apart")
	case of.versionLabel != "" && !labelForm.MatchString(of.versionLabel):
		return fmt.Errorf("versionLabel: %.60q is not the name of a label", of.versionLabel)
	}
	return nil
}

func (s *Server) rulesNamed(name string) (*spec.Rules, error) {
	switch rules := s.Rules[name]; {
	case rules != nil:
		return rules, nil
	case name == "":
		return spec.CompileUnrouted(v1alpha1.RolloutSpec{}, "istio")
	case len(s.Rules) == 0:
		return nil, fmt.Errorf("rules: there are none named %.60q, because the server was started without --rules", name)
	}
	return nil, fmt.Errorf("rules: there are none named %.60q; %s", name, suggest.Hint(name, slices.Collect(maps.Keys(s.Rules))))
}

// parseSteps reads weights such as "10,30,70", and ends them with 100.
func parseSteps(text string) ([]float64, error) {
	var weights []float64
	previous := 0.0
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("[, ]", r) }) {
		weight, err := strconv.ParseFloat(field, 64)
		if err != nil || weight <= previous || steps.CheckWeight(weight) != nil {
			return nil, fmt.Errorf(`steps: %.60q must be rising weights from 0.01 to 100, such as "10,30,70"`, text)
		}
		weights, previous = append(weights, weight), weight
	}
	if previous != 100 {
		weights = append(weights, 100)
	}
	if len(weights) < 2 {
		return nil, errors.New(`steps: list the rollout's weights below 100, such as "10,30,70"`)
	}
	return weights, nil
}
