package peers

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func (c *conversion) rollout(root *field) error {
	s := root.at("spec")
	canary, blueGreen := s.at("strategy", "canary"), s.at("strategy", "blueGreen")
	if (canary == nil) == (blueGreen == nil) {
		return errors.New("spec.strategy: needs either canary or blueGreen")
	}
	if err := c.argoWorkload(root, cmp.Or(canary, blueGreen)); err != nil {
		return err
	}
	c.auto.Spec.Workload.ProgressDeadline = duration(s.at("progressDeadlineSeconds").takeDuration())
	if abort, _ := as[bool](s.at("progressDeadlineAbort")); abort {
		carry(s.at("progressDeadlineAbort"))
	}
	if blueGreen != nil {
		c.argoBlueGreen(root, blueGreen)
		return nil
	}
	c.spec.Service = v1alpha1.Name(take[string](canary.at("stableService")))
	c.canaryService = canary.at("canaryService").text()
	c.argoRoute(canary.at("trafficRouting"))
	c.argoSteps(root, canary)
	c.argoAnalysis(root, canary.at("analysis"))
	return nil
}

// argoWorkload names the Deployment, or makes it from the Rollout's own template.
func (c *conversion) argoWorkload(root, strategy *field) error {
	s := root.at("spec")
	settings := []*field{s.at("replicas"), s.at("selector"), s.at("minReadySeconds"), s.at("revisionHistoryLimit")}
	pace := []*field{strategy.at("maxSurge"), strategy.at("maxUnavailable")}
	if reference := s.at("workloadRef"); reference != nil {
		for _, f := range slices.Concat(settings, pace) {
			f.leave("Set it on the Deployment.")
		}
		return c.workload(reference)
	}
	if s.at("template", "spec") == nil || s.at("selector") == nil {
		return errors.New("spec: needs workloadRef, or template and selector")
	}
	spec := carryAll(append(settings, s.at("template"), s.at("progressDeadlineSeconds")))
	if kept, ok := as[int64](s.at("revisionHistoryLimit")); ok && kept < 2 {
		spec["revisionHistoryLimit"] = 2
		s.at("revisionHistoryLimit").change("It is raised to 2, since a hold and a rollback need the old ReplicaSets.")
	}
	if update := carryAll(pace); len(update) > 0 {
		spec["strategy"] = map[string]any{"type": "RollingUpdate", "rollingUpdate": update}
	}
	name := root.at("metadata", "name").text()
	c.deployment = &unstructured.Unstructured{
		Object: map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec},
	}
	c.deployment.SetName(name)
	c.deployment.SetNamespace(c.auto.Namespace)
	c.auto.Spec.Workload.Deployment = v1alpha1.Name(name)
	return nil
}

// carryAll copies fields as they are, with whatever a newer Kubernetes has put in them.
func carryAll(fields []*field) map[string]any {
	values := map[string]any{}
	for _, f := range fields {
		if f != nil {
			carry(f)
			values[f.key] = f.value
		}
	}
	return values
}

// argoBlueGreen asks for a manual promotion where Argo does: before any user meets the new version.
func (c *conversion) argoBlueGreen(root, strategy *field) {
	c.spec.Service = v1alpha1.Name(take[string](strategy.at("activeService")))
	c.canaryService = strategy.at("previewService").text()
	c.endPlan(strategy)
	if automatic := strategy.at("autoPromotionEnabled"); automatic != nil && !take[bool](automatic) {
		c.spec.Steps[0].Approval = "Required"
	}
	c.argoAnalysis(root, strategy.at("prePromotionAnalysis"))
	c.argoAnalysis(root, strategy.at("postPromotionAnalysis"))
}

func (c *conversion) argoRoute(routing *field) {
	r := &c.spec.Routing
	gateway := routing.at("plugins", "argoproj-labs/gatewayAPI")
	switch istio, mappings := routing.at("istio"), routing.at("ambassador", "mappings").items(); {
	case routing == nil:
		r.Replicas = &v1alpha1.ReplicasRouting{}
	case istio.at("virtualService") != nil || len(istio.at("virtualServices").items()) > 0:
		r.Istio = argoIstio(istio)
	case gateway.at("httpRoute").text() != "":
		r.GatewayAPI = &v1alpha1.GatewayAPIRouting{HTTPRoute: v1alpha1.Name(take[string](gateway.at("httpRoute")))}
	case gateway.at("grpcRoute").text() != "":
		r.GatewayAPI = &v1alpha1.GatewayAPIRouting{GRPCRoute: v1alpha1.Name(take[string](gateway.at("grpcRoute")))}
	case gateway != nil:
		gateway.leave("Gavel finds the routes that lead to the Service (docs/routers/release.md).")
	case len(mappings) > 0:
		r.Emissary = &v1alpha1.EmissaryRouting{Mapping: v1alpha1.Name(take[string](mappings[0]))}
	case routing.at("nginx") != nil && cmp.Or(routing.at("nginx", "annotationPrefix").text(), nginxPrefix) == nginxPrefix:
		r.IngressNginx = &v1alpha1.IngressNginxRouting{}
		argoNginx(routing.at("nginx"))
	default:
		c.byReplicas(routing)
	}
	if namespace := gateway.at("namespace"); namespace.text() == c.auto.Namespace {
		carry(namespace)
	} else {
		namespace.leave("The route must be in the AutoPromotion's namespace.")
	}
}

const nginxPrefix = "nginx.ingress.kubernetes.io"

// argoNginx names no Ingress, since Gavel finds them by the Service.
func argoNginx(nginx *field) {
	carry(nginx.at("stableIngress"), nginx.at("stableIngresses"), nginx.at("annotationPrefix"))
	const cure = "Gavel writes the canary Ingress itself. For a header or a cookie, add a match step."
	nginx.at("additionalIngressAnnotations").leave(cure)
	nginx.at("canaryIngressAnnotations").leave(cure)
}

// argoIstio names the VirtualServices. Gavel has one list of routes for them all, so it needs one from each.
func argoIstio(istio *field) *v1alpha1.IstioRouting {
	services := istio.at("virtualServices").items()
	if len(services) == 0 {
		services = []*field{istio.at("virtualService")}
	}
	named := !slices.ContainsFunc(services, func(s *field) bool { return len(s.at("routes").items()) == 0 })
	var names []v1alpha1.Reference
	var routes []string
	for _, service := range services {
		name, namespace, elsewhere := strings.Cut(take[string](service.at("name")), ".")
		if elsewhere {
			namespace, _, _ = strings.Cut(namespace, ".")
			name = namespace + "/" + name
			service.at("name").change("A VirtualService in another namespace must list the Deployment's " +
				"in its annotation gavel.dev/allow-namespaces.")
		}
		names = append(names, v1alpha1.Reference(name))
		if !named {
			service.at("routes").leave("Another VirtualService names no routes, so all that lead to the Service shift.")
			continue
		}
		for _, route := range service.at("routes").items() {
			if name := take[string](route); name != "" && !slices.Contains(routes, name) {
				routes = append(routes, name)
			}
		}
	}
	return &v1alpha1.IstioRouting{VirtualService: names[0], VirtualServices: names[1:], Routes: routes}
}
