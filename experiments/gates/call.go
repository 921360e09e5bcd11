package gates

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
)

// A timeout trades a slow answer against a step that waits for a dead server. Both are chosen.
const (
	defaultTimeout = "10s"
	secretTimeout  = 30 * time.Second
)

var errNotCalled = errors.New("it cannot be called")

// payload starts with the fields of Flagger's webhooks, so that what is written for those works here.
type payload struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Phase     v1alpha1.Phase    `json:"phase"`
	Checksum  string            `json:"checksum"`
	Metadata  map[string]string `json:"metadata,omitempty"`

	Gate     string                  `json:"gate"`
	Attempt  int32                   `json:"attempt"`
	Service  v1alpha1.Name           `json:"service"`
	Baseline string                  `json:"baseline"`
	Canary   string                  `json:"canary"`
	Step     int32                   `json:"step"`
	Weight   float64                 `json:"weight"`
	Verdict  string                  `json:"verdict,omitempty"`
	Metrics  []v1alpha1.MetricStatus `json:"metrics,omitempty"`
}

// call is one request to one gate.
type call struct {
	experiment types.NamespacedName
	gate       v1alpha1.Gate
	id         string
	payload    payload
}

func newCall(exp *v1alpha1.Experiment, point string, gate v1alpha1.Gate, attempt int32) call {
	status := exp.Status.DeepCopy()
	p := payload{
		Name: exp.Name, Namespace: exp.Namespace, Phase: cmp.Or(status.Phase, v1alpha1.Pending), Metadata: gate.Metadata,
		Gate: gate.Name, Attempt: attempt, Service: exp.Spec.Service,
		Step: status.Step, Weight: status.Weight, Verdict: status.Verdict, Metrics: status.Metrics,
	}
	if p.Baseline, p.Canary = exp.Versions(); status.Run != nil {
		p.Checksum = status.Run.ID
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", exp.UID, point, gate.Name))
	return call{types.NamespacedName{Namespace: exp.Namespace, Name: exp.Name}, gate, fmt.Sprintf("gate-%x", id[:16]), p}
}

// send returns nil if the gate passed, and otherwise why not and how long it asked to be left alone.
func (c call) send(ctx context.Context, options Options) (retryAfter time.Duration, err error) {
	request, timeout, err := c.prepare(ctx, options.Secrets)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errNotCalled, err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := options.Client.Post(ctx, request)
	switch {
	case errors.Is(err, outbound.ErrRefused), errors.Is(err, outbound.ErrUnchecked):
		return 0, fmt.Errorf("%w: %w", errNotCalled, err)
	case err != nil && ctx.Err() != nil:
		return 0, fmt.Errorf("no answer within %s", timeout)
	case err != nil:
		return 0, err
	case !reply.OK():
		if c.gate.Origin != "" { // the team reads the message, and may not read the policy
			reply = reply.Hiding(slices.Collect(maps.Values(c.gate.Metadata)))
		}
		return reply.RetryAfter, errors.New(reply.Summary())
	}
	return 0, nil
}

func (c call) prepare(ctx context.Context, secrets outbound.Secrets) (outbound.Request, time.Duration, error) {
	namespace := cmp.Or(c.gate.Origin, c.experiment.Namespace)
	request := outbound.Request{ID: c.id, Namespace: namespace, To: outbound.Endpoint{URL: c.gate.URL}}
	if c.gate.URL == v1alpha1.Withheld {
		return request, 0, errors.New("its RolloutPolicy no longer has it; put it back, or abort and retry the rollout")
	}
	timeout, err := time.ParseDuration(string(cmp.Or(c.gate.Timeout, defaultTimeout)))
	if err != nil {
		return request, 0, fmt.Errorf("timeout: %w", err)
	}
	if ref := c.gate.SecretRef; ref != nil {
		ctx, cancel := context.WithTimeout(ctx, secretTimeout)
		defer cancel()
		secret, err := secrets.Read(ctx, namespace, string(ref.Name))
		if err != nil {
			return request, 0, err
		}
		if request.To, err = secret.EndpointFor(c.gate.URL); err != nil {
			return request, 0, fmt.Errorf("secretRef %q: %w", ref.Name, err)
		}
	}
	if request.Body, err = json.Marshal(c.payload); err != nil {
		return request, 0, err
	}
	return request, timeout, request.To.Validate()
}
