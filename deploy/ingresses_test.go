package deploy_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (tm team) gavelsIngresses(t *testing.T) {
	const (
		notCanary, notOwn = "only a canary Ingress", "only the canary annotations"
		canary, copyOf    = "@canary: 'true', ", "web-canary-1, labels: {gavel.dev/copy-of: web}"
		newPaths          = `{"spec":{"rules":[{"host":"other.test"}]}}`
	)
	expand := strings.NewReplacer("@", "nginx.ingress.kubernetes.io/").Replace
	ingress := func(name, annotations string) string {
		return expand(fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, annotations: {%s}}, "+
			"spec: {rules: [{host: web.test}]}}", name, annotations))
	}
	gavel := client.NewDryRunClient(cluster{tm.Server}.as(t, tm.gavel))
	for _, try := range []struct{ name, annotations, refusal string }{
		{copyOf, canary + "@canary-weight: '0', @load-balance: ewma, kubernetes.io/ingress.class: nginx", ""},
		{copyOf, "", notCanary},
		{copyOf, canary + "@rewrite-target: /", notOwn},
		{"next", canary, "only an Ingress with the label"},
	} {
		object := tm.object(t, ingress(try.name, try.annotations))
		expect(t, "creating "+try.name+" with "+try.annotations, gavel.Create(t.Context(), object), try.refusal)
	}
	tm.Apply(t, tm.namespace, ingress("main", "")+"\n---\n"+ingress("next", canary+"team: a")+"\n---\n"+ingress(copyOf, canary))
	annotated := func(annotation string) string { return expand(`{"metadata":{"annotations":{` + annotation + `}}}`) }
	for _, try := range []struct{ name, patch, refusal string }{
		{"next", annotated(`"@canary-weight":"5","@canary-by-header":"a","gavel.dev/match":"true"`), ""},
		{"next", annotated(`"@canary":"false"`), notCanary},
		{"next", annotated(`"team":null`), notOwn},
		{"next", annotated(`"@load-balance":"ewma"`), notOwn},
		{"next", `{"metadata":{"labels":{"gavel.dev/copy-of":"web"}}}`, notOwn},
		{"next", newPaths, notOwn},
		{"main", annotated(`"@canary":"true"`), notCanary},
		{"web-canary-1", newPaths, ""},
	} {
		object := tm.object(t, ingress(try.name, ""))
		expect(t, try.name+" with "+try.patch, gavel.Patch(t.Context(), object, rawPatch(try.patch)), try.refusal)
	}
}
