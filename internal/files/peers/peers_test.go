package peers

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/internal/files/manifest"
)

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func objectsOf(t *testing.T, text string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := manifest.Objects("-", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func convert(t *testing.T, objects []*unstructured.Unstructured) Result {
	t.Helper()
	result, err := Convert(objects)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// expect compares the value at a dotted path of an item with YAML.
func expect(t *testing.T, item json.RawMessage, path, want string) {
	t.Helper()
	var object map[string]any
	var wanted any
	if err := json.Unmarshal(item, &object); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	got, _, _ := unstructured.NestedFieldNoCopy(object, strings.Split(path, ".")...)
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s: want %s in\n%s", path, want, item)
	}
}

// listed gives the paths, with ~ before those that are changed.
func listed(r Result) string {
	var paths []string
	for _, l := range r.Leftovers {
		paths = append(paths, map[Fate]string{Changed: "~", Refused: "refused"}[l.Fate]+l.Path)
	}
	return strings.Join(paths, " ")
}

func TestACanary(t *testing.T) {
	r := convert(t, objectsOf(t, sample(t, "canary")))
	expect(t, r.Items[0], "metadata", `{name: reviews, namespace: shop}`)
	expect(t, r.Items[0], "spec", `{workload: {deployment: reviews, progressDeadline: 5m}, template: {spec: {
		service: reviews, routing: {istio: {virtualService: reviews}}, analysis: {minStepDuration: 2m},
		steps: [{weight: 20}, {weight: 40}, {weight: 60}, {weight: 100}],
		metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 0.25%}, limit: 0.1%},
			{name: p95, type: Latency, quantile: 0.95, tolerance: {relative: 25%}, limit: 250ms}],
		gates: [{name: migrations, url: "http://checks.shop/migrations", timeout: 30s, attempts: 6,
			metadata: {database: reviews}}],
		promotion: {gates: [{name: ticket, url: "https://tickets.example.com/gate", onFailure: Wait}]}}}}`)
	const want = "spec.analysis.threshold ~spec.analysis.webhooks[0] ~spec.analysis.webhooks[1] spec.service.port " +
		"spec.provider.address"
	if listed(r) != want {
		t.Errorf("listed %s", listed(r))
	}
}

func TestARollout(t *testing.T) {
	r := convert(t, objectsOf(t, sample(t, "rollout")))
	expect(t, r.Items[0], "spec", `{replicas: 4, selector: {matchLabels: {app: reviews}},
		strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 50%}},
		template: {metadata: {labels: {app: reviews}}, spec: {containers: [{name: reviews, image: "reviews:1"}],
			volumes: [{name: keys, secret: {secretName: keys, defaultMode: 288}}]}}}`)
	expect(t, r.Items[1], "spec", `{workload: {deployment: reviews}, template: {spec: {
		service: reviews, routing: {istio: {virtualService: reviews, routes: [main]}},
		steps: [{match: [{headers: {x-team: qa}}]}, {weight: 20, approval: Required, minDuration: 10m30s}, {weight: 50},
			{weight: 100, approval: Required}],
		metrics: [{name: errors, type: ErrorRate, tolerance: {absolute: 0.25%}, limit: 2%}]}}}`)
	const want = "spec.strategy.canary.analysis.args spec.strategy.canary.canaryService " +
		"~spec.strategy.canary.steps[0].setHeaderRoute spec.args"
	if listed(r) != want {
		t.Errorf("listed %s", listed(r))
	}
}

func canaryWith(spec string) string {
	return `{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: a},
		spec: {targetRef: {kind: Deployment, name: a}, ` + spec + "}}"
}

func rolloutWith(strategy string) string {
	return `{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: a},
		spec: {workloadRef: {kind: Deployment, name: a}, strategy: {` + strategy + "}}}"
}

func TestEachShape(t *testing.T) {
	const (
		standard = "{weight: 10}, {weight: 30}, {weight: 70}, {weight: 100}]"
		five     = "[{weight: 5}, {weight: 100}]"
		istio    = "trafficRouting: {istio: {virtualService: {name: v}}}"
	)
	flagger := func(analysis string) string { return canaryWith("analysis: {stepWeights: [5], " + analysis + "}") }
	argo := func(steps string) string { return rolloutWith("canary: {" + istio + ", steps: [" + steps + "]}") }
	for name, c := range map[string]struct{ input, field, want, listed string }{
		"a mirror before weights": {flagger("mirror: true, mirrorWeight: 30"),
			"steps", "[{mirror: 30}, {weight: 5}, {weight: 100}]", ""},
		"A/B": {canaryWith(`analysis: {iterations: 5, match: [{headers: {cookie: {regex: "^(.*?;)?(a=b)(;.*)?$"}}},
			{headers: {x: {prefix: p}}}, {headers: {x: {exact: e}}, uri: {regex: /}}]}`),
			"steps", "[{match: [{cookies: {a: b}}], minDuration: 5m}, " + standard, "~spec.analysis match[1] match[2]"},
		"A/B by path, method and query": {canaryWith(`analysis: {iterations: 5, match: [{uri: {exact: /a}, method: {exact: GET}},
			{uri: {prefix: /b}, queryParams: {q: {exact: "1"}}}, {uri: {prefix: /}}, {method: {exact: GET}, port: 80}]}`),
			"steps", `[{match: [{path: /a, method: GET}, {pathPrefix: /b, query: {q: "1"}}], minDuration: 5m}, ` + standard,
			"~spec.analysis ~match[1] match[2] match[3]"},
		"affinity": {flagger("sessionAffinity: {cookieName: arm, maxAge: 60}"),
			"steps", "[{weight: 5, affinity: {cookie: arm}}, {weight: 100}]", "~sessionAffinity.cookieName sessionAffinity.maxAge"},
		"affinity on nginx": {canaryWith("provider: nginx, analysis: {stepWeights: [5], sessionAffinity: {cookieName: arm}}"),
			"steps", five, "sessionAffinity"},
		"a VirtualService elsewhere": {rolloutWith("canary: {trafficRouting: {istio: {virtualService: {name: a.edge}}}, steps: [{setWeight: 5}]}"),
			"routing", "{istio: {virtualService: edge/a}}", "~trafficRouting.istio.virtualService.name"},
		"falling weights": {canaryWith("analysis: {stepWeights: [5, 2, 0.5]}"),
			"steps", five, "stepWeights[1] stepWeights[2]"},
		"another router": {canaryWith("provider: skipper, analysis: {stepWeights: [5], mirror: true}"),
			"routing", "{replicas: {}}", "mirror spec.provider"},
		"Flagger's nginx": {canaryWith("provider: nginx, ingressRef: {name: i}, analysis: {stepWeights: [5], mirror: true}"),
			"routing", "{ingressNginx: {}}", "mirror"},
		"A/B on nginx": {canaryWith(`provider: nginx, analysis: {iterations: 5, match: [{headers: {x: {exact: e}}},
			{headers: {z: {exact: e}}}, {headers: {cookie: {exact: beta}}}]}`),
			"steps", "[{match: [{headers: {x: e}}, {cookies: {beta: always}}], minDuration: 5m}, " + standard, "~spec.analysis match[1]"},
		"Argo's nginx": {rolloutWith("canary: {trafficRouting: {maxTrafficWeight: 1000, nginx: {stableIngress: i}}, steps: [{setWeight: 1}]}"),
			"steps", "[{weight: 0.1}, {weight: 100}]", ""},
		"nginx with another prefix": {rolloutWith("canary: {trafficRouting: {nginx: {annotationPrefix: x}}, steps: [{setWeight: 5}]}"),
			"routing", "{replicas: {}}", "trafficRouting"},
		"Gateway API": {canaryWith(`provider: "gatewayapi:v1", service: {name: s}, analysis: {stepWeights: [5]}`),
			"routing", "{gatewayAPI: {httpRoute: s}}", ""},
		"the strictest limit": {flagger(`metrics: [{name: request-duration, threshold: 300},
			{name: request-duration, thresholdRange: {min: 1, max: 500}}]`),
			"metrics", "[{name: p99, type: Latency, quantile: 0.99, tolerance: {relative: 25%}, limit: 300ms}]",
			"metrics[1].thresholdRange.min"},
		"no limit": {flagger(`metrics: [{name: request-success-rate, thresholdRange: {max: 99}},
			{name: request-success-rate, threshold: 101}, {name: m, templateRef: {name: gone}}]`),
			"metrics", "null", "metrics[0] metrics[1] metrics[2]"},
		"hooks that are no gates": {flagger(`webhooks: [{name: a, url: "http://x"}, {name: b, type: event},
			{name: c, type: pre-rollout, url: "http://x", metadata: {cmd: curl a-canary}}]`),
			"gates", "null", "webhooks[0] webhooks[1] webhooks[2]"},
		"a hook for each step": {flagger(`webhooks: [{name: a, type: confirm-traffic-increase, url: "http://x"}]`),
			"steps", `[{weight: 5, gates: &g [{name: a, url: "http://x", onFailure: Wait}]}, {weight: 100, gates: *g}]`,
			"~webhooks[0]"},
		"pauses with no step": {argo("{pause: {duration: 1m}}, {setWeight: 5}, {setWeight: 2}," +
			"{pause: {duration: 1m}}, {setWeight: 100}, {pause: {}}"),
			"steps", five, "steps[0].pause steps[2].setWeight steps[3].pause steps[5].pause"},
		"an approval of everything": {argo("{pause: {}}, {setWeight: 100}"),
			"steps", "[{approval: Required, " + standard[1:], "~steps"},
		"mirrors": {argo(`{setMirrorRoute: {name: m, match: [{method: {exact: GET}}]}},
			{setMirrorRoute: {name: m, percentage: 7, match: [{path: {prefix: /}}]}}, {setWeight: 5},
			{setMirrorRoute: {name: m, match: [{path: {prefix: /}}]}}`), "steps", "[{mirror: 7}, " + five[1:],
			"steps[0].setMirrorRoute ~steps[1].setMirrorRoute steps[3].setMirrorRoute"},
		"finer weights": {rolloutWith("canary: {trafficRouting: {maxTrafficWeight: 1000," +
			"ambassador: {mappings: [m]}}, steps: [{setWeight: 41}]}"), "steps", five, "~steps[0].setWeight"},
		"blue-green": {rolloutWith("blueGreen: {activeService: s, autoPromotionEnabled: false}"),
			"steps", "[{approval: Required, " + standard[1:], "~spec.strategy.blueGreen"},
		"routes of only one VirtualService": {rolloutWith(`canary: {steps: [{setWeight: 5}],
			trafficRouting: {istio: {virtualServices: [{name: v, routes: [r]}, {name: w}]}}}`),
			"routing", "{istio: {virtualService: v, virtualServices: [w]}}",
			"trafficRouting.istio.virtualServices[0].routes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := convert(t, objectsOf(t, c.input))
			short := strings.NewReplacer("spec.analysis.", "", "spec.strategy.canary.", "")
			if got := short.Replace(listed(r)); got != c.listed {
				t.Fatalf("listed %q: %+v", got, r.Leftovers)
			}
			expect(t, r.Items[0], "spec.template.spec."+c.field, c.want)
		})
	}
}

func TestALongPlanIsThinned(t *testing.T) {
	r := convert(t, objectsOf(t, canaryWith("analysis: {stepWeight: 1, maxWeight: 50}")))
	text := string(r.Items[0])
	if strings.Count(text, `"weight"`) != mostSteps || !strings.Contains(text, `[{"weight":1},`) ||
		!strings.Contains(text, `{"weight":50},{"weight":100}]`) || listed(r) != "~spec.analysis.stepWeight" {
		t.Errorf("got %s, and listed %s", text, listed(r))
	}
}

func TestOnlyTheSameMeaningBecomesALimit(t *testing.T) {
	for _, edit := range [][2]string{
		{`!~"5.."`, `!~"[45].."`}, {`!~"5.."`, `=~"5.."`}, {">= 0.98", "<= 0.98"}, {"0.98", "0.98 || true"},
		{"successCondition", "failureCondition"}, {"reviews-next.shop", "ratings.shop"}, {".shop.svc", ".test.svc"},
		{`host}}"`, `host}}", method="GET"`}, {`host}}"}`, `host}}", reporter="source"}`}, {"[2m]", "[2m] offset 1h"},
		{"sum(", "max("}, {"/ sum", "- sum"}, {"istio_requests_total", "requests_total"},
		{`destination_service="{{args.host}}"`, `destination_workload="reviews"`},
		{"value: reviews-next.shop.svc.cluster.local", "valueFrom: {podTemplateHashValue: Latest}"},
		{"  metrics:", "  dryRun: [{metricName: successes}]\n  metrics:"},
	} {
		r := convert(t, objectsOf(t, strings.ReplaceAll(sample(t, "rollout"), edit[0], edit[1])))
		if strings.Contains(string(r.Items[1]), "limit") || !strings.HasSuffix(listed(r), " spec.metrics[0]") {
			t.Errorf("with %q: got %s, and listed %s", edit[1], r.Items[1], listed(r))
		}
	}
}

// An unknown field in any mapping is either in the result or under a listed path, and the list lacks its value.
func TestNoFieldIsDroppedInSilence(t *testing.T) {
	for _, name := range []string{"canary", "rollout"} {
		objects := objectsOf(t, sample(t, name))
		for _, object := range objects {
			var visit func(*field)
			visit = func(f *field) {
				for _, child := range f.children {
					visit(child)
				}
				mapping, ok := as[map[string]any](f)
				if !ok {
					return
				}
				mapping["novel"] = "hunter2"
				defer delete(mapping, "novel")
				r, path := convert(t, objects), strings.TrimPrefix(f.path+".novel", ".")
				covered := slices.ContainsFunc(r.Leftovers, func(l Leftover) bool {
					return l.Fate == Left && l.Object == describe(object) && strings.HasPrefix(path, l.Path)
				})
				if !covered && !strings.Contains(fmt.Sprintf("%s", r.Items), "hunter2") {
					t.Errorf("%s of the %s was dropped", path, object.GetKind())
				}
				if strings.Contains(fmt.Sprint(r.Leftovers), "hunter2") {
					t.Errorf("the value of %s was listed", path)
				}
			}
			visit(newField("", "", object.Object))
		}
	}
}

func TestACredentialInAURLIsNotRepeated(t *testing.T) {
	for _, url := range []string{"https://me:hunter2@x/", "https://x/?token=hunter2", "hunter2", "http://[hunter2"} {
		text := canaryWith(`analysis: {webhooks: [{name: a, type: pre-rollout, url: "` + url + `"}]}`)
		r := convert(t, objectsOf(t, text))
		if all := fmt.Sprintf("%s", r); strings.Contains(all, "hunter2") || !strings.Contains(all, "webhooks[0]") {
			t.Errorf("got %s", all)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(sample(f, "canary"))
	f.Add(sample(f, "rollout"))
	f.Add(rolloutWith("blueGreen: {autoPromotionEnabled: false}"))
	f.Add(canaryWith("analysis: {iterations: 3, mirror: true, match: [{headers: {a: {exact: b}}}]}"))
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := manifest.Objects("-", strings.NewReader(text))
		if err != nil {
			return
		}
		r, err := Convert(objects)
		if err == nil && len(r.Items) == 0 && !strings.Contains(listed(r), "refused") {
			t.Error("no result, and no reason")
		}
		for _, l := range r.Leftovers {
			if l.Advice == "" {
				t.Errorf("no advice for %+v", l)
			}
		}
	})
}
