package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/gavel-judge/gavel/internal/advice"
	"github.com/gavel-judge/gavel/judge"
)

// hook is a type of Flagger's webhooks. Its request does not say which, so each has a path.
type hook string

const (
	confirmIncrease  hook = "confirm-traffic-increase"
	confirmPromotion hook = "confirm-promotion"
	rollback         hook = "rollback"
)

// flaggerWeight is the weight that Flagger exports. A scrape that sets its own namespace label renames Flagger's.
const flaggerWeight = `max(flagger_canary_weight{workload="{{ .Version }}",namespace="{{ .Namespace }}",exported_namespace=""}` +
	` or flagger_canary_weight{workload="{{ .Version }}",exported_namespace="{{ .Namespace }}"})`

// status is 200 for a yes. A no is a 4xx, since Flagger retries a 5xx and loses its body.
func (h hook) status(outcome judge.Outcome) int {
	switch {
	case outcome == judge.Undecided:
		return http.StatusPreconditionFailed
	case (outcome == judge.Fail) == (h == rollback):
		return http.StatusOK
	}
	return http.StatusConflict
}

func (s *Server) flagger(ctx context.Context, h hook, body []byte) reply {
	of, err := flaggerSubject(body)
	if err != nil {
		return refusal(http.StatusBadRequest, err)
	}
	q, err := s.question(of)
	if err != nil {
		return refusal(http.StatusBadRequest, err)
	}
	answer, err := s.adviseFlagger(ctx, h, q)
	if err != nil {
		return refusal(http.StatusBadRequest, err)
	}
	s.logAnswer("flagger "+string(h), q, answer)
	return reply{h.status(answer.Outcome), answer}
}

// flaggerSubject follows Flagger's naming. The primary is a copy of the canary's Deployment,
// version label and all, so only the workload's name tells them apart.
func flaggerSubject(body []byte) (subject, error) {
	var request struct {
		Name, Namespace string
		Metadata        map[string]string
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return subject{}, fmt.Errorf("the body is not Flagger's webhook payload: %w", err)
	}
	of := subject{namespace: request.Namespace, usualLabel: "destination_workload"}
	err := fill(map[string]*string{
		"workload": &of.canary, "service": &of.service, "versionLabel": &of.versionLabel, "rules": &of.rules, "steps": &of.steps,
	}, request.Metadata)
	if err != nil {
		return subject{}, fmt.Errorf("metadata: %w", err)
	}
	of.canary = cmp.Or(of.canary, request.Name)
	of.service = cmp.Or(of.service, of.canary)
	of.baseline, of.baselineService, of.canaryService = of.canary+"-primary", of.service+"-primary", of.service+"-canary"
	return of, nil
}

// adviseFlagger needs the weight to tell a canary that has not started from one whose data is missing.
func (s *Server) adviseFlagger(ctx context.Context, h hook, q advice.Question) (advice.Answer, error) {
	level, known, err := s.Adviser.Level(ctx, q.Query, flaggerWeight)
	weight := int(level)
	switch {
	case err != nil:
		return advice.Undecided("the metrics cannot be read: %v", err), nil
	case known && weight == 0 && h == confirmIncrease:
		return advice.Answer{Outcome: judge.Pass, Message: "Pass: the canary has no traffic yet, and its first step needs no evidence."}, nil
	case known && weight == 0:
		return advice.Undecided("the canary has no traffic yet"), nil
	case h == rollback:
		// Harm counts at any weight, listed or not.
	case !known && h == confirmIncrease:
		return advice.Undecided("the canary's weight is unknown, because Prometheus has no flagger_canary_weight of %s; scrape Flagger's metrics", q.Query.Canary.Name), nil
	case known && !slices.Contains(q.Weights, weight):
		return advice.Undecided("the weight is %d%%, which is not among the hook's steps, %v; list every weight of the Canary", weight, q.Weights), nil
	case known && h == confirmPromotion && weight < q.Weights[len(q.Weights)-2]:
		return advice.Undecided("the weight is %d%%, and the hook's steps, %v, go higher before a promotion", weight, q.Weights), nil
	default:
		q.Weight = weight
	}
	return s.Adviser.Answer(ctx, q)
}
