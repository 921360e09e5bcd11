// Package wire is the one place that turns the names in an Experiment into routers.
package wire

import (
	"errors"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/istio"
)

// Router returns the router that a spec names.
func Router(r v1alpha1.Routing, target routing.Target) (routing.Router, error) {
	if r.Istio != nil {
		options := istio.Options{Routes: r.Istio.Routes}
		for _, name := range append([]v1alpha1.Name{r.Istio.VirtualService}, r.Istio.VirtualServices...) {
			if name != "" {
				options.VirtualServices = append(options.VirtualServices, string(name))
			}
		}
		return istio.New(target, options), nil
	}
	return nil, errors.New("spec.routing names no router that this release has")
}
