package routing_test

import (
	"cmp"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/gatewayapi"
	"github.com/gavel-judge/gavel/routing/ingressnginx"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/kserve"
)

func onGateway(name string, shapes routing.Shapes, options gatewayapi.Options) conformer {
	return conformer{
		shapes: shapes,
		name:   name, list: "backendRefs", weightField: "weight", version: [][]string{{"name"}}, splits: backendRefs,
		router: func(t routing.Target) routing.Router { return gatewayapi.New(t, options) },
	}
}

var onIngress = conformer{
	name: "ingress", shapes: routing.Fractions | routing.HeaderMatches, weightField: "nginx.ingress.kubernetes.io/canary-weight",
	router: func(t routing.Target) routing.Router { return ingressnginx.New(t, ingressnginx.Options{}) },
	percent: func(t *testing.T, ingresses []unstructured.Unstructured) float64 {
		number := func(annotation string) float64 {
			n, err := strconv.Atoi(cmp.Or(ingresses[1].GetAnnotations()["nginx.ingress.kubernetes.io/"+annotation], "0"))
			if err != nil {
				t.Fatal(err)
			}
			return float64(n)
		}
		return 100 * number("canary-weight") / max(number("canary-weight-total"), 100)
	},
}

var onStandardKServe = conformer{
	name: "kserve-standard", weightField: "trafficPercent",
	router: func(t routing.Target) routing.Router { return kserve.New(t, kserve.Options{Mode: "Standard"}) },
	percent: func(_ *testing.T, services []unstructured.Unstructured) float64 {
		return float64(object.Weight(object.Items(services[0].Object, "spec", "canary")[0], "trafficPercent", -1))
	},
}
