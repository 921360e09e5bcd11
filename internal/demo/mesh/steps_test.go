package mesh

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/istio"
)

// These tests send requests through what the Istio router writes.

func shift(t *testing.T, objects routing.Store, run string, pick routing.Pick, want routing.Traffic) error {
	router := istio.New(routing.Target{
		Namespace: "shop", Service: "model", Baseline: routing.Version{Name: "v1"}, Canary: routing.Version{Name: "v2"},
		Run: run, Pick: pick,
	}, istio.Options{VirtualService: "model"})
	changes, err := router.Changes(t.Context(), objects, want)
	if err != nil {
		return err
	}
	return routing.Apply(t.Context(), objects, changes)
}

// shifted starts a proxy that has the shifted routes from its first request on.
func (f fixture) shifted(t *testing.T, run string, pick routing.Pick, want routing.Traffic) string {
	t.Helper()
	if err := shift(t, f.objects, run, pick, want); err != nil {
		t.Fatal(err)
	}
	return must(f.StartProxy(t.Context(), Caller{Service: "model", Objects: f.objects}))
}

func versionAt(client *http.Client, method, url string) string {
	response, err := client.Do(must(http.NewRequest(method, url, nil)))
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return response.Header.Get(VersionHeader)
}

func TestAFractionOfAPercent(t *testing.T) {
	t.Parallel()
	f := start(t, `http: [{route: [`+toV1+`}]}]`, Behavior{})
	f.url = f.shifted(t, "", routing.Pick{}, routing.Traffic{Weight: 0.5})
	const n = 4000
	if got := f.ask(n, http.Header{})[Answer{200, "v2"}]; got < 8 || got > 32 {
		t.Errorf("the canary got %d of %d requests at 0.5%%", got, n)
	}
}

func TestAMatchByPathMethodAndQuery(t *testing.T) {
	t.Parallel()
	f := start(t, `http: [{match: [{uri: {prefix: /api/}}], route: [`+toV1+`}]}]`, Behavior{})
	url := f.shifted(t, "", routing.Pick{Match: []routing.Match{
		{PathPrefix: "/api/v1.0", Method: "POST"}, {Query: map[string]string{"beta": "1"}},
	}}, routing.Traffic{Matched: true})
	for request, want := range map[string]string{
		"POST /api/v1.0": "v2", "POST /api/v1.0/x?a=b": "v2", "GET /api/x?a=b&beta=1": "v2",
		"GET /api/v1.0": "v1", "POST /api/v1.01": "v1", "POST /api/v1x0": "v1", "GET /api/x?beta=10": "v1",
		"GET /elsewhere?beta=1": "", // which had no route, and still has none
	} {
		method, path, _ := strings.Cut(request, " ")
		if got := versionAt(&http.Client{Transport: f.upstream}, method, url+path); got != want {
			t.Errorf("%s reached %q, want %q", request, got, want)
		}
	}
}

func TestAffinityHoldsForOneStep(t *testing.T) {
	t.Parallel()
	f := start(t, `http: [{route: [`+toV1+`, weight: 100}, `+toV2+`, weight: 0}]}]`, Behavior{})
	stored := func() any {
		return must(f.objects.Get(t.Context(), virtualService("").GroupVersionKind(), "shop", "model")).Object["spec"]
	}
	original, users := stored(), make([]*http.Client, 120)
	for i := range users {
		users[i] = &http.Client{Transport: f.upstream, Jar: must(cookiejar.New(nil))}
	}
	onCanary := func(run string, weight float64) (on []int) {
		url := f.shifted(t, run, routing.Pick{Affinity: routing.Affinity{Cookie: "arm"}}, routing.Traffic{Weight: weight})
		for i, user := range users {
			first := versionAt(user, "GET", url+"/a/b")
			for _, path := range []string{"/", "/c", "/a/b"} {
				if again := versionAt(user, "GET", url+path); again != first {
					t.Fatalf("at %g%%, a user went from %s to %s", weight, first, again)
				}
			}
			if first == "v2" {
				on = append(on, i)
			}
		}
		if !near(len(on), len(users), weight/100) {
			t.Errorf("at %g%%, %d of %d users have the canary", weight, len(on), len(users))
		}
		return on
	}
	onCanary("first", 10)
	half := onCanary("first", 50)
	onCanary("first", 0)
	if diff := cmp.Diff(original, stored()); diff != "" {
		t.Errorf("the rollback left traces:\n%s", diff)
	}
	if slices.Equal(half, onCanary("retry", 50)) {
		t.Error("a retry gave the canary to the users who had it before")
	}
	onCanary("retry", 100)
}

// Whatever the route and the match, the canary gets just the route's requests that meet the match, at the same path.
func TestAMatchOnlyNarrowsItsRoute(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	paths := []string{"/a", "/a/", "/a/b", "/a/b/c", "/ab", "/a.b", "/b"}
	own := func() string {
		return "{" + one("", "uri: {prefix: "+one(paths...)+"}, ", "uri: {exact: "+one(paths...)+"}, ", "uri: {regex: '/a.*'}, ") +
			one("", "", "method: {exact: GET}, ", "method: {regex: 'P.*'}, ") +
			one("", "", "queryParams: {q: {exact: '1'}}", "queryParams: {q: {}}") + "}"
	}
	var matched int
	for range 400 {
		spec := fmt.Sprintf("http: [{match: [%s, %s], %sroute: [%s}]}]", own(), own(), one("", "rewrite: {uri: /new/}, "), toV1)
		objects := routing.NewMemory(object(subsets), virtualService(spec))
		match := routing.Match{Path: one("", "", one(paths...)), Method: one("", "GET", "POST")}
		if match.Path == "" {
			match.PathPrefix = one("", one(paths...), one(paths...))
		}
		if value := one("", "", "1", "2"); value != "" {
			match.Query = map[string]string{"q": value}
		}
		before := must(readTable(t.Context(), objects, "shop", "model", meshGateway))
		err := shift(t, objects, "", routing.Pick{Match: []routing.Match{match}}, routing.Traffic{Matched: true})
		if err != nil && !strings.Contains(err.Error(), "would get none") {
			continue
		}
		after := must(readTable(t.Context(), objects, "shop", "model", meshGateway))
		for range 60 {
			method, path, query := one("GET", "POST"), one(paths...), one("", "1", "2")
			follow := func(t *table) (subset, rewritten string) {
				r := httptest.NewRequest(method, path+"?q="+query, nil)
				route := t.route(r)
				if route == nil {
					return "", ""
				}
				rewrite(route, r)
				return route.Route[0].Destination.Subset, r.URL.Path
			}
			want, wantPath := follow(before)
			if want != "" && (match.Path == "" || match.Path == path) && (match.Method == "" || match.Method == method) &&
				strings.HasPrefix(path+"/", strings.TrimSuffix(match.PathPrefix, "/")+"/") &&
				(match.Query == nil || match.Query["q"] == query) {
				want, matched = "v2", matched+1
			}
			if got, gotPath := follow(after); got != want || gotPath != wantPath {
				t.Fatalf("%s %s?q=%s goes to %q at %q, want %q at %q\n%s\n%+v", method, path, query, got, gotPath, want, wantPath, spec, match)
			}
		}
	}
	if matched < 500 {
		t.Errorf("only %d requests met a match", matched)
	}
}
