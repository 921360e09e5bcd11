package autopromotion

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/capacity"
)

// surroundings are the Service, the routes and the autoscaler of a release that is being judged.
type surroundings struct {
	// changed is nil if they cannot be followed.
	changed   func() bool
	selectors string
	// run is the ID of the one whose route was read.
	run string
}

// surroundings reads the cache before the turn reads the cluster, so that no change can fall between the two.
func (p *pass) surroundings(ctx context.Context) (around surroundings) {
	tracker, tracks := p.Objects.(routing.Tracker)
	if !tracks || p.status.Workload.State != v1alpha1.TemplateJudging {
		return around
	}
	e, last := p.named(p.status.Workload.Experiment), p.memory.get(p.auto.UID)
	running := e != nil && e.Status.Step > 0 && !e.Status.Phase.Ended() && e.Status.Run != nil
	// To read a route takes all the namespace's Services.
	if known := last.around; running && last.autoVersion == p.auto.ResourceVersion && known.run == e.Status.Run.ID &&
		known.changed != nil && !known.changed() {
		return known
	}
	objects, changed := tracker.Track()
	selectors, err := p.selectors(ctx, objects)
	switch {
	case err != nil:
		return around
	case !running:
		return surroundings{selectors: selectors}
	case !p.readsRoute(ctx, objects, e.Status.Run):
		return around
	}
	scaling, err := capacity.AutoscalingOf(ctx, objects, p.auto.Namespace, string(p.auto.Spec.Workload.Deployment))
	if err != nil || scaling.Hidden {
		changed = nil
	}
	return surroundings{changed, selectors, e.Status.Run.ID}
}

// readsRoute is false for a route that no longer leads where the release found it to.
func (p *pass) readsRoute(ctx context.Context, objects routing.Reader, run *v1alpha1.Run) bool {
	router, err := p.Routers(run.Routing, spec.Target(p.auto.Namespace, run))
	if err == nil {
		_, err = router.Read(ctx, objects)
	}
	return err == nil
}

// selectors digests the Service's spec, and those of its DestinationRules.
func (p *pass) selectors(ctx context.Context, objects routing.Reader) (string, error) {
	var picking []unstructured.Unstructured
	w := p.status.Workload
	if w.Routing.Istio != nil {
		rules, err := objects.List(ctx, routing.DestinationRuleKind, p.auto.Namespace)
		if err != nil {
			return "", err
		}
		picking = slices.DeleteFunc(rules, func(rule unstructured.Unstructured) bool {
			host, _, _ := unstructured.NestedString(rule.Object, "spec", "host")
			return !strings.HasPrefix(host+".", string(w.Service)+".")
		})
	}
	if w.Service != "" {
		service, err := objects.Get(ctx, routing.ServiceKind, p.auto.Namespace, string(w.Service))
		if err != nil {
			return "", err
		}
		picking = append(picking, *service)
	}
	digest := sha256.New()
	for _, object := range picking {
		_ = json.NewEncoder(digest).Encode(object.Object["spec"]) // it came from JSON
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil)), nil
}
