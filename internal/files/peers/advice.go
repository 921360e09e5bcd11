package peers

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	ownMetric = "Only Istio's share of 5xx and its latency quantiles, for the canary alone, are carried from a " +
		"query. Write this as a metric of your own (docs/metrics.md), with a tolerance, and the threshold as its limit."
	otherStore = "Only PromQL is carried over. Write this as a metric in Gavel's metrics store (docs/metrics.md), " +
		"or as a gate that answers 2xx (docs/gates.md)."
	oneSided    = "A limit is one number in the metric's range, on the side where the metric gets worse."
	copyService = "The copy's Service is new for each release: DEPLOYMENT-canary-VERSION."
	notify      = "Set template.spec.notifications (docs/notifications.md)."
)

// advice words the leftovers, by the last key of their path. It does not decide what is one.
var advice = byKey(map[string]string{
	"labels annotations": "Copy those that you need. Gavel reads none of Flagger's or Argo's, " +
		"and one by which a GitOps tool tracks objects could get the result pruned.",
	"finalizers ownerReferences": "It belongs to the old object, and needs no replacement.",
	"threshold failureLimit inconclusiveLimit consecutiveErrorLimit consecutiveSuccessLimit count interval " +
		"iterations startingStep failureCondition": "Gavel counts no checks: it judges all the requests so far. " +
		"See analysis.falseRollbackRate, and a step's minDuration.",
	"min max":      oneSided,
	"initialDelay": "Set analysis.warmup.",
	"metricsServer address secretRef authentication headers insecure insecureSkipVerify": "The connection to " +
		"the metrics store is the controller's setting (docs/install.md).",
	"alerts muteAlert": notify,
	"autoscalerRef":    "Gavel finds the Deployment's own autoscaler. Keep that one, and delete the primary's.",
	"ingressRef routeRef upstreamRef": "Gavel does not write this object. " +
		"Let it lead to the Deployment's Service.",
	"revertOnDeletion": "Deleting an AutoPromotion always leaves your Deployment serving. " +
		"Read docs/moving-over.md before you delete the Canary.",
	"skipAnalysis": "Every template is judged. `gavel promote` rolls one without a verdict.",
	"stepWeightPromotion": "The traffic returns to the Deployment at once, when it is ready. " +
		"Its own strategy sets the pace of the roll.",
	"primaryReadyThreshold canaryReadyThreshold replicaProgressThreshold minPodsPerReplicaSet previewReplicaCount " +
		"setCanaryScale dynamicStableScale": "Gavel sizes the copy for each step, and waits for all of its pods.",
	"canaryService previewService pingPong": copyService + " Take this one out of your routes, and delete it.",
	"destinationRule":                       copyService + " Take the canary's subset out of your routes.",
	"alb nginx smi ambassador appMesh traefik apisix plugins": "Gavel shifts one router, " +
		"and does not write this one. Let it lead to the Deployment's Service.",
	"template":            "Beside workloadRef, the Deployment's own template counts.",
	"managedRoutes":       "Gavel adds and removes the rules of match and mirror steps by itself.",
	"tlsRoutes tcpRoutes": "Gavel picks no TLS or TCP routes by port or host (docs/routers/istio.md).",
	"scaleDownDelaySeconds scaleDownDelayRevisionLimit abortScaleDownDelaySeconds": "The copy is deleted when its " +
		"requests have drained. promotion.bake keeps the old pods for a time after 100%.",
	"canaryMetadata stableMetadata previewMetadata activeMetadata": "The copy's pods have the label " +
		"gavel.dev/version, and the Deployment's do not.",
	"antiAffinity":          "Gavel does not keep the versions on separate nodes.",
	"autoPromotionSeconds":  "Set minDuration on a step.",
	"progressDeadlineAbort": "Gavel always rolls back at the progress deadline.",
	"rollbackWindow":        "`gavel rollback` goes back without a verdict.",
	"restartAt":             "Run `kubectl rollout restart`. Gavel judges that as a new template.",
	"paused":                "A new Deployment that is paused starts no pods. Set suspend on the AutoPromotion.",
	"scaleDown":             "The Deployment serves again, so scale it up. Read docs/moving-over.md first.",
	"experiment":            "Every step compares the canary with the baseline. Add a step with a small weight.",
	"plugin":                "Write it as a gate (docs/gates.md).",
	"dryRun":                "Set advisory on a metric that must not decide.",
	"templates":             "Name these templates in the Rollout itself, and import it again.",
	"args":                  "Arguments only fill in queries. Gavel's metrics have placeholders (docs/metrics.md).",
	"analysis measurementRetention analysisRunMetadata": "Gavel keeps one Experiment for each release. " +
		"See historyLimit and template.metadata.",
})

func byKey(groups map[string]string) map[string]string {
	texts := map[string]string{}
	for keys, text := range groups {
		for key := range strings.FieldsSeq(keys) {
			texts[key] = text
		}
	}
	return texts
}

func adviceFor(f *field) string {
	return cmp.Or(advice[f.key], "Gavel has no such setting, or cannot use this value. See docs/experiments.md.")
}

// adviceForUnused speaks of an object that no conversion has read. Most, such as Services, stay as they are.
func adviceForUnused(o *unstructured.Unstructured) (path, advice string) {
	switch o.GroupVersionKind().GroupKind().String() {
	case "AlertProvider." + flaggerGroup:
		return "", notify
	case "MetricTemplate." + flaggerGroup, "AnalysisTemplate." + argoGroup, "ClusterAnalysisTemplate." + argoGroup,
		"AnalysisRun." + argoGroup, "Experiment." + argoGroup:
		return "", "Nothing that was carried uses it."
	}
	for _, key := range []string{"scaleTargetRef", "targetRef"} {
		if kind, _, _ := unstructured.NestedString(o.Object, "spec", key, "kind"); kind == "Rollout" {
			return "spec." + key, "Point it at the Deployment."
		}
	}
	return "", ""
}
