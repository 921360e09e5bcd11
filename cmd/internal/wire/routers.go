// Package wire is the one place that turns the names in an Experiment into routers.
package wire

import (
	"errors"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/emissary"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/istio"
	"github.com/gavel-judge/gavel/routing/knative"
	"github.com/gavel-judge/gavel/routing/kserve"
	"github.com/gavel-judge/gavel/routing/seldon"
)

// Router returns the router that a spec names.
func Router(r v1alpha1.Routing, target routing.Target) (routing.Router, error) {
	switch {
	case r.Istio != nil:
		return istio.New(target, istioOptions(r.Istio)), nil
	case r.GatewayAPI != nil:
		return gatewayapi.New(target, gatewayapi.Options{HTTPRoute: string(r.GatewayAPI.HTTPRoute), GRPCRoute: string(r.GatewayAPI.GRPCRoute)}), nil
	case r.Knative != nil:
		return knative.New(target, knative.Options{Service: string(r.Knative.Service)}), nil
	case r.KServe != nil:
		return kserve.New(target, kserve.Options{InferenceService: string(r.KServe.InferenceService)}), nil
	case r.Seldon != nil:
		return seldon.New(target, seldon.Options{SeldonDeployment: string(r.Seldon.SeldonDeployment)}), nil
	case r.Emissary != nil:
		return emissary.New(target, emissary.Options{Mapping: string(r.Emissary.Mapping), CanaryMapping: string(r.Emissary.CanaryMapping)}), nil
	}
	return nil, errors.New("spec.routing names no router that this release has")
}

func istioOptions(r *v1alpha1.IstioRouting) istio.Options {
	options := istio.Options{Routes: r.Routes}
	for _, name := range append([]v1alpha1.Name{r.VirtualService}, r.VirtualServices...) {
		if name != "" {
			options.VirtualServices = append(options.VirtualServices, string(name))
		}
	}
	return options
}
