package autopromotion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/preflight"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/steps"
)

// The codes with which a router says that a route lacks one of the versions.
const (
	baselineNotFound = "BaselineNotFound"
	canaryNotFound   = "CanaryNotFound"
)

func hasCode(err error, code string) bool {
	refusal, refused := preflight.Refusal(err)
	return refused && refusal.Code == code
}

// survey finds the version that serves and the one to try, which is "" if there is none.
// While a run divides the traffic, its own two versions are the ones to beat.
func (p *pass) survey(ctx context.Context) (serving, candidate string, err error) {
	look := p.surveyDeployments
	if p.selector == nil {
		look = p.surveyRevisions
	}
	for {
		if serving, candidate, err = look(ctx); candidate == "" || !p.adoptRejection(candidate) {
			return serving, candidate, err
		}
	}
}

func (p *pass) surveyDeployments(ctx context.Context) (serving, candidate string, err error) {
	releases, err := p.releases(ctx)
	if err != nil {
		return "", "", err
	}
	if run := p.status.Active; run != nil {
		return run.Baseline, newest(releases, p.status.Tried, run.Baseline, run.Canary), nil
	}
	if len(releases) == 0 {
		return "", "", errors.New("no Deployment matches candidates.deployments")
	}
	if serving, err = p.serving(ctx, releases); err != nil {
		return "", "", err
	}
	if candidate = newest(releases, p.status.Tried, serving); candidate == "" {
		p.passedOver = untried(releases, p.status.Tried, serving)
	}
	return serving, candidate, nil
}

func (p *pass) surveyRevisions(ctx context.Context) (serving, candidate string, err error) {
	router, err := p.partToTry(ctx)
	if err != nil {
		return "", "", err
	}
	resolver, ok := router.(routing.Resolver)
	if !ok {
		return "", "", errors.New("this router cannot find versions by itself; set candidates.deployments")
	}
	serving, latest, err := resolver.Versions(ctx, p.Objects)
	if err != nil {
		return "", "", err
	}
	if run := p.status.Active; run != nil {
		if serving = run.Baseline; latest == run.Canary {
			return serving, "", nil
		}
	}
	if latest == serving || !mayTry(outcomeOf(p.status.Tried, latest)) {
		return serving, "", nil
	}
	return serving, latest, nil
}

// partToTry narrows a route of several parts to the running one, or to the first with an untried version.
// A rejected model stays the newest of its part, and must not keep a new transformer waiting.
func (p *pass) partToTry(ctx context.Context) (routing.Router, error) {
	router, err := p.router("", "")
	composite, hasParts := router.(routing.Composite)
	if err != nil || !hasParts {
		return router, err
	}
	if run := p.status.Active; run != nil {
		return p.router(run.Baseline, run.Canary)
	}
	waiting, err := composite.Waiting(ctx, p.Objects)
	for _, version := range waiting {
		if mayTry(outcomeOf(p.status.Tried, version)) {
			return p.router("", version)
		}
	}
	return router, err
}

// pin keeps the traffic on the revisions that serve, so that the next ones wait to be judged.
func (p *pass) pin(ctx context.Context) error {
	router, err := p.router("", "")
	pinner, pins := router.(routing.Pinner)
	if err != nil || !pins {
		return err
	}
	changes, err := pinner.Pin(ctx, p.Objects)
	if err != nil || len(changes) == 0 {
		return err
	}
	p.wakeAt(p.now.Add(conflictPause)) // there may be a second write
	if err := routing.Apply(ctx, p.Objects, changes); !apierrors.IsConflict(err) {
		return err
	}
	return nil
}

// serving asks the route which version has the traffic. The status is no guide, since people edit routes too.
func (p *pass) serving(ctx context.Context, releases []deployed) (string, error) {
	var looked, routed []string
	for _, r := range releases {
		if len(r.running) == 0 && r.version != p.status.Serving {
			continue
		}
		has, err := p.hasTraffic(ctx, r.version)
		if err != nil {
			return "", err
		}
		if looked = append(looked, r.version); has {
			routed = append(routed, r.version)
		}
	}
	var holders []string
	for _, version := range routed {
		holds, err := p.holdsAgainst(ctx, version, routed)
		if err != nil {
			return "", err
		}
		if holds {
			holders = append(holders, version)
		}
	}
	switch {
	case len(holders) == 1:
		return holders[0], nil
	case len(holders) == 0:
		return "", fmt.Errorf("the route sends traffic to none of the running versions (%s); give the serving one a destination of its own", printable.Series(looked))
	case slices.Contains(holders, p.status.Serving):
		// The others have routes to themselves, such as a tester's.
		return p.status.Serving, nil
	}
	return "", fmt.Errorf("each of %s has a route to itself; add the others to the main route with weight 0, or name that route under routing", printable.Series(holders))
}

func (p *pass) hasTraffic(ctx context.Context, version string) (bool, error) {
	router, err := p.router(version, "")
	if err != nil {
		return false, err
	}
	inspector, ok := router.(routing.Inspector)
	if !ok {
		return false, errors.New("this router finds versions by itself; leave out candidates.deployments")
	}
	return inspector.Serves(ctx, p.Objects)
}

// holdsAgainst reports whether a version has all the traffic wherever it shares a route with one of the others.
func (p *pass) holdsAgainst(ctx context.Context, version string, others []string) (bool, error) {
	for _, other := range others {
		if other == version {
			continue
		}
		state, err := p.read(ctx, version, other)
		switch {
		case hasCode(err, canaryNotFound):
		case err != nil:
			return false, err
		case state.Weight == 100:
			return false, nil
		case state.Weight > 0:
			return false, fmt.Errorf("the route divides the traffic between %s (%g%%) and %s (%g%%); give it all to one", version, steps.Rest(state.Weight), other, state.Weight)
		}
	}
	return true, nil
}

func (p *pass) read(ctx context.Context, baseline, canary string) (routing.State, error) {
	router, err := p.router(baseline, canary)
	if err != nil {
		return routing.State{}, err
	}
	return router.Read(ctx, p.Objects)
}

func (p *pass) router(baseline, canary string) (routing.Router, error) {
	run := spec.NewRun(p.experiment(&v1alpha1.ActiveRun{Baseline: baseline, Canary: canary}).Spec)
	return p.Routers(run.Routing, spec.Target(p.auto.Namespace, run))
}
