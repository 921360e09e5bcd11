package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/gavel-judge/gavel/internal/serve/advice"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// hook is a type of Flagger's webhooks. Its request does not say which, so each has a path.
type hook string

const (
	confirmIncrease  hook = "confirm-traffic-increase"
	confirmPromotion hook = "confirm-promotion"
	rollback         hook = "rollback"
)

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
	store, can := s.Adviser.Provider.(providers.FlaggerReader)
	if !can {
		return refusal(http.StatusBadRequest, errors.New("this metrics store cannot be asked for Flagger's weight"))
	}
	q.WeightQuery, q.Asker = store.FlaggerWeight, string(h)+" "+of.revision
	asked := s.Adviser.Clock.Now()
	answer, refused := s.advise(ctx, q)
	if refused != nil {
		return *refused
	}
	switch {
	case answer.Outcome != judge.Pass:
	case answer.Weight == 0 && h != confirmIncrease:
		answer = advice.Undecided("the canary has no traffic yet")
	case h == confirmPromotion && answer.Weight < q.LastPartial():
		answer = advice.Undecided("the weight is %g%%, and the hook's steps, %v, go higher before a promotion",
			answer.Weight, q.Weights)
	case h != rollback:
		answer = s.Adviser.Confirm(ctx, q, answer, asked)
	}
	s.logAnswer("flagger "+string(h), q, answer)
	return reply{h.status(answer.Outcome), answer}
}

// flaggerSubject follows Flagger's naming. The primary is a copy of the canary's Deployment,
// version label and all, so only the workload's name tells them apart.
func flaggerSubject(body []byte) (subject, error) {
	var request struct {
		Name, Namespace, Checksum string
		Metadata                  map[string]string
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return subject{}, fmt.Errorf("the body is not Flagger's webhook payload: %w", err)
	}
	of := subject{namespace: request.Namespace, revision: request.Checksum, usualLabel: "destination_workload"}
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
