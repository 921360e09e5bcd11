package adopt_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gavel-judge/gavel/routing"
)

const versioned = "gavel.dev/version: " + version

func networkPolicy(spec string) string {
	return object("networking.k8s.io/v1", "NetworkPolicy", "wall", "spec: {"+spec+"}")
}

func budget(selector string) string {
	return object("policy/v1", "PodDisruptionBudget", "floor", "spec: {selector: {"+selector+"}}")
}

func TestTheCopysLabels(t *testing.T) {
	const (
		chart     = "app.kubernetes.io/name: reviews, app.kubernetes.io/instance: shop"
		otherName = "app.kubernetes.io/name: reviews-canary, app.kubernetes.io/instance: shop"
		byName    = "podSelector: {matchLabels: {app: reviews}}"
		uncovered = "Error CopyNotCovered: NetworkPolicy wall would not cover the copy, whose pods have app=reviews-canary"
	)
	charted := []string{deployment(chart, "", ""), service("reviews", chart, ""), traefik}
	simple := []string{plain, reviews, traefik}
	with := func(objects []string, more ...string) []string { return append(objects[:3:3], more...) }
	elsewhere := func(namespace, document string) string {
		return strings.Replace(document, "metadata: {", "metadata: {namespace: "+namespace+", ", 1)
	}
	istioPolicy := func(kind string) string {
		return object("security.istio.io/v1", kind, "p", "spec: {selector: {matchLabels: {app: reviews}}}")
	}
	for name, test := range map[string]struct {
		objects  []string
		want     string
		findings []string
	}{
		"no version label": {objects: simple, want: "app: reviews-canary"},
		"a constant one": {
			objects: []string{deployment("app: reviews", "version: v1", ""), reviews, mesh},
			want:    "app: reviews-canary, version: v1",
		},
		"one in the selector": {
			objects: []string{deployment("app: reviews, version: v1", "", ""), reviews, mesh},
			want:    "app: reviews-canary, version: v1",
		},
		"a chart's": {objects: charted, want: "app.kubernetes.io/name: reviews, app.kubernetes.io/instance: shop-canary"},
		"the label that no policy uses": {
			objects: with(charted, networkPolicy("podSelector: {matchLabels: {app.kubernetes.io/instance: shop}}")),
			want:    otherName,
		},
		"the label that the program does not read": {
			objects: []string{deployment(chart, "", `containers: [{name: a, env: [{name: APP, valueFrom: `+
				`{fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/instance']"}}}]}]`), charted[1], traefik},
			want: otherName,
		},
		"one label that frees it from all": {
			objects: with(charted, budget("matchLabels: {app.kubernetes.io/name: reviews}")), want: otherName,
		},
		"two where one will not do": {
			objects: []string{deployment("app: reviews", "tier: web", ""), reviews, traefik, budget("matchLabels: {tier: web}")},
			want:    "app: reviews-canary, tier: web-canary",
		},
		"a budget for every pod":    {objects: with(simple, budget("")), want: "app: reviews-canary"},
		"a label that must be gone": {objects: with(simple, budget("matchExpressions: [{key: app, operator: Exists}]"))},
		"a value that another Service selects": {
			objects: with(simple, service("preview", "app: reviews-canary", "")), want: "app: reviews-gavel-canary",
		},
		"a value of full length": {
			objects: []string{deployment("app: "+strings.Repeat("a", 63), "", "")},
			want:    "app: " + strings.Repeat("a", 56) + "-canary",
		},
		"Istio's name for the workload": {
			objects: []string{deployment("app: reviews", "service.istio.io/workload-name: r", "")}, want: "app: reviews-canary",
		},
		"behind the team's Service": {
			objects: []string{plain, reviews, networkPolicy(byName)}, want: "app: reviews",
		},
		"behind it, and out of the autoscaler's sight": {
			objects: []string{deployment("app: reviews, track: stable", "", ""), reviews},
			want:    "app: reviews, track: stable-canary",
		},
		"a policy's subject": {objects: with(simple, networkPolicy(byName)), want: "app: reviews-canary", findings: []string{uncovered}},
		"a policy's caller": {
			objects: with(simple, networkPolicy("ingress: [{from: [{"+byName+"}]}]")),
			want:    "app: reviews-canary", findings: []string{uncovered},
		},
		"a policy's callee": {
			objects: with(simple, networkPolicy("egress: [{to: [{namespaceSelector: {}, "+byName+"}]}]")),
			want:    "app: reviews-canary", findings: []string{uncovered},
		},
		"a peer in another namespace": {
			objects: with(simple, networkPolicy("ingress: [{from: [{"+byName+
				", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}}]}]")),
			want: "app: reviews-canary",
		},
		"other namespaces' policies": {
			objects: with(simple,
				elsewhere("db", networkPolicy("ingress: [{from: [{"+byName+
					", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}]}]")),
				elsewhere("staging", networkPolicy(byName+", ingress: [{from: [{"+byName+"}]}]")),
				elsewhere("staging", istioPolicy("AuthorizationPolicy")), elsewhere("istio-system", istioPolicy("AuthorizationPolicy"))),
			want: "app: reviews-canary",
			findings: []string{
				"Error CopyNotCovered: Policy p in namespace istio-system and NetworkPolicy wall in namespace db would",
			},
		},
		"policies that list the copy too": {
			objects: with(simple, networkPolicy(
				"podSelector: {matchExpressions: [{key: app, operator: In, values: [reviews, reviews-canary]}]}, "+
					"ingress: [{from: [{"+byName+"}, {podSelector: {matchLabels: {app: reviews-canary}}}]}]")),
			want: "app: reviews-canary",
		},
		"Istio's policies": {
			objects: with(simple, istioPolicy("AuthorizationPolicy"), istioPolicy("PeerAuthentication"),
				istioPolicy("RequestAuthentication"), object("security.istio.io/v1", "PeerAuthentication", "all", "spec: {}"),
				object("networking.istio.io/v1", "Sidecar", "p", "spec: {workloadSelector: {labels: {app: reviews}}}")),
			want: "app: reviews-canary",
			findings: []string{
				"Error CopyNotCovered: AuthorizationPolicy p, PeerAuthentication p, RequestAuthentication p and Sidecar p would",
			},
		},
		"a PodMonitor": {
			objects: with(simple, object("monitoring.coreos.com/v1", "PodMonitor", "m", "spec: {selector: {matchLabels: {app: reviews}}}")),
			want:    "app: reviews-canary", findings: []string{"Warning CopyNotCovered: PodMonitor m"},
		},
		"a waypoint's policy for the Service": {
			objects: with(simple, object("security.istio.io/v1", "AuthorizationPolicy", "p",
				"spec: {targetRefs: [{kind: Service, group: '', name: reviews}]}")),
			want: "app: reviews-canary", findings: []string{"Error CopyNotCovered: AuthorizationPolicy p names Service"},
		},
		"TLS to the Service": {
			objects: with(simple, object("gateway.networking.k8s.io/v1", "BackendTLSPolicy", "tls",
				"spec: {targetRefs: [{kind: Service, name: reviews}]}")),
			want: "app: reviews-canary", findings: []string{"Error CopyNotCovered: BackendTLSPolicy tls"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			setup, _ := find(t, "", test.objects...)
			expectFindings(t, setup.Findings, test.findings...)
			expectAt(t, setup.Copy(version)[0], "spec.template.metadata.labels", "{"+versioned+", "+test.want+"}")
		})
	}
}

func TestWithReplicasTheCopyStaysInTheSubsetThatIsRouted(t *testing.T) {
	setup, _ := find(t, "routing: {replicas: {}}", deployment("app: reviews, version: v1", "", ""), reviews,
		virtualService("reviews", "host: reviews, subset: v1"),
		destinationRule("host: reviews, subsets: [{name: v1, labels: {version: v1}}]"))
	expectFindings(t, setup.Findings)
	expectAt(t, setup.Copy(version)[0], "spec.template.metadata.labels", "{app: reviews, version: v1, "+versioned+"}")
}

func TestNothingOfTheTeamsSelectsTheCopyAndEveryPolicyDoesOrIsNamed(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		some := func() (labels.Set, string) {
			set, text := labels.Set{}, ""
			for _, key := range random.Perm(5)[:1+random.IntN(3)] {
				set[fmt.Sprint("k", key)], text = "v", text+fmt.Sprintf("k%d: v, ", key)
			}
			return set, text
		}
		var claimants []labels.Set
		claim := func() string {
			set, text := some()
			claimants = append(claimants, set)
			return text
		}
		policy, policyText := some()
		setup, _ := find(t, "", object("apps/v1", "Deployment", "reviews", "spec: {selector: {matchLabels: {"+claim()+
			"}}, template: {metadata: {labels: {k0: v, k1: v, k2: v, k3: v, k4: v}}}}"),
			service("reviews", claim(), ""), service("peers", claim(), ""), budget("matchLabels: {"+claim()+"}"), traefik,
			networkPolicy("podSelector: {matchLabels: {"+policyText+"}}"))
		objects := setup.Copy(version)
		pod, _, _ := unstructured.NestedStringMap(objects[0].Object, "spec", "template", "metadata", "labels")
		selects := func(set labels.Set) bool { return set.AsSelector().Matches(labels.Set(pod)) }
		unavoidable := false
		for _, claimant := range claimants {
			if selects(claimant) {
				t.Errorf("seed %d: %s selects the copy, %s", seed, claimant, pod)
			}
			unavoidable = unavoidable || claimant.AsSelector().Matches(policy)
		}
		if refused := len(setup.Findings) > 0; refused != unavoidable || refused == selects(policy) {
			t.Errorf("seed %d: policy %s, others %s, copy %s: %v", seed, policy, claimants, pod, setup.Findings)
		}
		if own, _, _ := unstructured.NestedStringMap(objects[1].Object, "spec", "selector"); !selects(own) {
			t.Errorf("seed %d: the copy's Service selects %s, and its pods have %s", seed, own, pod)
		}
	}
}

func TestTheCopysObjects(t *testing.T) {
	const marks = "labels: {team: a, gavel.dev/hold: reviews, kustomize.toolkit.fluxcd.io/name: shop}, annotations: {" +
		"gavel.dev/held-by: reviews, meta.helm.sh/release-name: shop, argocd.argoproj.io/tracking-id: x, " +
		"external-dns.alpha.kubernetes.io/hostname: reviews.example.com, prometheus.io/scrape: 'true'}"
	setup, _ := find(t, "", object("apps/v1", "Deployment", "reviews, uid: d1, resourceVersion: '7', "+marks,
		"status: {replicas: 9}, spec: {replicas: 9, paused: true, minReadySeconds: 4, selector: {matchLabels: {app: reviews}}, "+
			"template: {metadata: {labels: {app: reviews, version: v1}, annotations: {sum: a}}, spec: {future: {n: 9007199254740993}}}}"),
		object("v1", "Service", "reviews, "+marks, "spec: {type: LoadBalancer, selector: {app: reviews}, clusterIP: 10.0.0.1, "+
			"externalIPs: [192.0.2.1], externalTrafficPolicy: Local, healthCheckNodePort: 30001, sessionAffinity: ClientIP, "+
			"ports: [{name: web, port: 80, targetPort: http, nodePort: 30000, appProtocol: kubernetes.io/h2c}]}"),
		service("metrics", "app: reviews", "clusterIP: None"), virtualService("reviews", "host: reviews, subset: live"),
		destinationRule("host: reviews.shop.svc.cluster.local, exportTo: ['.'], "+
			"trafficPolicy: {tls: {mode: ISTIO_MUTUAL}, outlierDetection: {interval: 9s}}, "+
			"subsets: [{name: live, labels: {version: v1}, trafficPolicy: {outlierDetection: {interval: 1s}}}]"))
	expectFindings(t, setup.Findings)
	objects := setup.Copy(version)
	if len(objects) != 4 {
		t.Fatalf("got %d objects, want a Deployment, two Services and a DestinationRule", len(objects))
	}
	const metadata, selector = "{name: " + copyName + ", namespace: shop, labels: {team: a, " + versioned + "}", "app: reviews-canary, " + versioned
	expectAt(t, objects[0], "metadata", metadata+"}")
	expectAt(t, objects[0], "status", "null")
	expectAt(t, objects[0], "spec", "{replicas: 0, minReadySeconds: 4, selector: {matchLabels: {"+selector+"}}, template: "+
		"{metadata: {labels: {version: v1, "+selector+"}, annotations: {sum: a}}, spec: {future: {n: 9007199254740993}, "+
		"affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: ["+otherNodes("reviews-canary")+"]}}}}}")
	expectAt(t, objects[1], "metadata", metadata+", annotations: {prometheus.io/scrape: 'true'}}")
	expectAt(t, objects[1], "spec", "{type: ClusterIP, selector: {"+selector+"}, sessionAffinity: ClientIP, "+
		"ports: [{name: web, port: 80, targetPort: http, appProtocol: kubernetes.io/h2c}]}")
	expectAt(t, objects[2], "metadata.name", copyName+"-2")
	expectAt(t, objects[2], "spec.clusterIP", "None")
	expectAt(t, objects[3], "spec", "{host: "+copyName+", exportTo: ['.'], "+
		"trafficPolicy: {tls: {mode: ISTIO_MUTUAL}, outlierDetection: {interval: 1s}}}")

	if setup, _ := find(t, "", plain, reviews); len(setup.Copy(version)) != 1 {
		t.Error("a copy behind the team's Service has objects besides its Deployment")
	}
}

// otherNodes is the term that every copy gets.
func otherNodes(app string) string {
	return "{weight: 50, podAffinityTerm: {topologyKey: kubernetes.io/hostname, " +
		"labelSelector: {matchLabels: {app: " + app + ", " + versioned + "}}}}"
}

func TestTheCopysPodsSpreadAmongThemselves(t *testing.T) {
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	terms := func(app, preferred string) string {
		own := "{topologyKey: node, labelSelector: {matchLabels: {app: " + app + "}}}"
		return "topologySpreadConstraints: [" + own + "], affinity: {" +
			"podAffinity: {" + required + ": [{topologyKey: zone, labelSelector: {matchLabels: {app: reviews}}}]}, " +
			"podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: " + own + "}" + preferred + "], " +
			required + ": [{topologyKey: node, labelSelector: {matchLabels: {app: db}}}, {topologyKey: node, " +
			"labelSelector: {matchExpressions: [{key: app, operator: In, values: [cache, " + app + "]}]}}]}}, containers: []"
	}
	setup, _ := find(t, "", deployment("app: reviews", "", terms("reviews", "")), reviews, traefik)
	expectFindings(t, setup.Findings)
	expectAt(t, setup.Copy(version)[0], "spec.template.spec", "{"+terms("reviews-canary", ", "+otherNodes("reviews-canary"))+"}")

	setup, _ = find(t, "", deployment("app: reviews", "", terms("reviews", "")), reviews)
	expectFindings(t, setup.Findings, "Warning CopyCrowded: each node")
	expectAt(t, setup.Copy(version)[0], "spec.template.spec", "{"+terms("reviews", ", "+otherNodes("reviews"))+"}")
}

func TestCopyNamesFitAndDiffer(t *testing.T) {
	if name := routing.CopyName("reviews", version); name != copyName {
		t.Errorf("got %s, want %s", name, copyName)
	}
	long, seen := strings.Repeat("reviews-", 31), map[string]bool{}
	for _, deployment := range []string{"a.b", "a-b", "3scale", "scale", "42", "43", long + "a", long + "b", long[:39]} {
		name := routing.CopyName(deployment, version)
		if faults := validation.IsDNS1035Label(name + "-0123456789-01234"); len(faults) > 0 || seen[name] {
			t.Errorf("%s has the copy %s, which is taken or %v", deployment, name, faults)
		}
		seen[name] = true
	}
}
