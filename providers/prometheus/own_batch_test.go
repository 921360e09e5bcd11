package prometheus_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

// ownMetrics has each form of metric that counts, on the series that the matchers pick.
func ownMetrics(matchers string) []providers.Metric {
	named := func(name string, kind judge.Kind) judge.Metric { return judge.Metric{Name: name, Kind: kind} }
	jobs := "jobs_total{" + matchers + "}"
	return []providers.Metric{
		{Metric: named("failed", judge.ErrorRate), Events: "jobs_total{" + matchers + `, result="failed"}`, Total: jobs},
		{Metric: named("results", judge.Drift), Counter: jobs, ClassLabel: "result"},
		{Metric: named("wait", judge.Mean), Histogram: "wait_seconds{" + matchers + "}"},
	}
}

const byApp = `namespace="{{ .Namespace }}", app="{{ .Service }}", version="{{ .Version }}"`

// teamService is service i of three namespaces, which all have the same names for their services and pods.
// Each service's name begins with that of the one before.
func (f *fixture) teamService(i int) providers.Query {
	q := f.query
	q.Namespace, q.Service = fmt.Sprint(q.Namespace, "-", i%3), "app"+strings.Repeat("-a", i/3)
	return q
}

// addPod adds four scrapes of a pod's own metrics. Each fault is a reason why the last two values would not do.
func (f *fixture) addPod(l labels, random *rand.Rand, fault int) {
	grow := func() []float64 {
		values := list(float64(random.IntN(500)))
		for i := range 3 {
			values = append(values, values[i]+float64(random.IntN(50)))
		}
		switch fault {
		case 0:
			values[2], values[3] = 1, 4 // a restart
		case 1:
			values[0], values[1] = missed, missed // a new pod
		}
		return values
	}
	failed, done, quick := grow(), grow(), grow()
	var scrapes [][]float64
	for i, n := range quick {
		if scrapes = append(scrapes, list(n, done[i], n/10)); fault == 1 && i < 2 {
			scrapes[i] = nil
		}
	}
	views := list(l)
	switch fault {
	case 2:
		views = append(views, l.With("job", "again"))
	case 3:
		views = list(l.With("prometheus_replica", "0"), l.With("prometheus_replica", "1"))
	}
	for _, view := range views {
		f.add("jobs_total", view.With("result", "failed"), failed...)
		f.add("jobs_total", view.With("result", "done"), done...)
		f.addHistogram("wait_seconds", view, "0.5", scrapes...)
	}
}

// counting puts the fixture's store behind a proxy that counts queries.
func (f *fixture) counting() *atomic.Int64 {
	sent, next := new(atomic.Int64), prometheustest.Proxy(f, f.server.URL)
	f.config.URL = serve(f, func(w http.ResponseWriter, r *http.Request) {
		sent.Add(1)
		next.ServeHTTP(w, r)
	})
	return sent
}

func TestSharedQueriesChangeNoCount(t *testing.T) {
	for name, matchers := range map[string]string{"by version": byApp, "by pods": `pod=~"{{ .Pods }}"`} {
		onEveryStore(t, name, func(f *fixture) {
			random, queries := rand.New(rand.NewPCG(1, 2)), make([]providers.Query, 15)
			for i := range queries {
				q := f.teamService(i)
				if matchers != byApp {
					q.Baseline.Deployment, q.Canary.Deployment = q.Service, q.Service+"-canary"
				}
				// The first of the namespaces is named by another label, and no fault is in the last.
				owner, fault := list("namespace", "exported_namespace")[max(0, 1-i%3)], 4
				if matchers == byApp {
					owner = "namespace"
				}
				for pod, version := range list("v1", "v1", "v2") {
					if i%3 < 2 && i < 12 {
						fault = list(i/3, 4, 4)[(pod+i)%3]
					}
					name := fmt.Sprintf("%s%s-7d9c5b6f48-xxxx%d", q.Service, list("", "", "-canary")[pod], pod)
					f.addPod(labels{owner: q.Namespace, "app": q.Service, "version": version, "pod": name, "job": "app"}, random, fault)
				}
				queries[i] = q
			}
			f.load()
			sent := f.counting()
			var alone []reading
			for _, q := range queries {
				alone = append(alone, readAll(f.Context(), list(open(f, f.config, q)), at(1), at(2))...)
			}
			sentAlone := sent.Swap(0)
			for i, r := range readAll(f.Context(), openAll(f, f.config, queries), at(1), at(2)) {
				if r.err != nil || alone[i].err != nil || len(r.metrics["failed"].Baseline) == 0 {
					f.Fatalf("service %d: %v, and alone %v, with %+v", i, r.err, alone[i].err, r.metrics)
				}
				if diff := cmp.Diff(alone[i].metrics, r.metrics); diff != "" {
					f.Errorf("service %d (-alone +shared):\n%s", i, diff)
				}
			}
			f.Logf("%d queries, and %d alone", sent.Load(), sentAlone)
		}, ownMetrics(matchers)...)
	}
}

// addJobs adds services, of which service i does i+1 jobs.
func (f *fixture) addJobs(n int) []providers.Query {
	queries := make([]providers.Query, n)
	for i := range queries {
		q := f.teamService(i)
		q.Service = fmt.Sprint("service-", i)
		l := labels{"namespace": q.Namespace, "app": q.Service, "version": "v1", "pod": "a", "result": "done"}
		f.add("jobs_total", l, 0, float64(i+1))
		queries[i] = q
	}
	f.load()
	return queries
}

func checkJobs(t *testing.T, readings []reading) {
	t.Helper()
	for i, r := range readings {
		if want := list(rate("a", 0, float64(i+1))); r.err != nil || !cmp.Equal(r.metrics["failed"].Baseline, want) {
			t.Fatalf("service %d: %+v, %v", i, r.metrics, r.err)
		}
	}
}

func TestOwnMetricsShareQueries(t *testing.T) {
	const experiments = 200
	for _, matchers := range list(byApp, `app="{{ .Service }}", version="{{ .Version }}"`) {
		f := newFixture(t, servers[0], ownMetrics(matchers)[0])
		queries, sent := f.addJobs(experiments), f.counting()
		sources := openAll(t, f.config, queries)
		// On a busy machine a shared query may be slow, and then each asks alone.
		for tries := 1; sent.Load() == 0 || sent.Load() > experiments/4; tries++ {
			if tries > 5 {
				t.Fatalf("%d experiments with {%s} took %d queries", experiments, matchers, sent.Load())
			}
			sent.Store(0)
			checkJobs(t, readAll(t.Context(), sources, at(0), at(1)))
		}
	}
}

func TestOneTeamsSeriesSpoilNoSharedQuery(t *testing.T) {
	t.Parallel()
	const healthy = 12
	for name, spoil := range map[string]func(http.ResponseWriter, *http.Request){
		"hanging": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"failing": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"refused": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"status":"error","errorType":"bad_data","error":"no"}`)
		},
		"huge": forward(t).ServeHTTP,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, next := newFixture(t, servers[0], ownMetrics(byApp)[0]), forward(t)
			spoiler := f.query
			spoiler.Service = "spoiler"
			for i := range 50 {
				f.add("jobs_total", f.own("v1", fmt.Sprint(i)).With("app", "spoiler"), 1, 2)
			}
			queries := append(f.addJobs(healthy), spoiler)
			var shared, alone atomic.Int64
			address := serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch query := formOf(t, r).Get("query"); {
				case !strings.Contains(query, "spoiler"):
					next.ServeHTTP(w, r)
					return
				case strings.Contains(query, "service-"):
					shared.Add(1)
				default:
					alone.Add(1)
				}
				spoil(w, r)
			})
			// look ends the spoiler's read once it has been sent alone.
			look := func(sources []providers.Source) {
				ctx, giveUp := context.WithCancel(t.Context())
				defer giveUp()
				before, spoilt := alone.Load(), make(chan []reading)
				go func() { spoilt <- readAll(ctx, sources[healthy:], at(0), at(1)) }()
				checkJobs(t, readAll(t.Context(), sources[:healthy], at(0), at(1)))
				for alone.Load() == before {
					time.Sleep(10 * time.Millisecond)
				}
				if name == "hanging" {
					giveUp()
				}
				if r := <-spoilt; r[0].err == nil {
					t.Error("the spoiler got no error")
				}
			}
			var sources []providers.Source
			for tries := 0; shared.Load() == 0; tries++ { // on a busy machine it may come too late for a batch
				if tries == 3 {
					t.Fatal("the spoiler never shared a query")
				}
				sources = openAll(t, prometheus.Config{URL: address, MaxSeries: 40, Timeout: time.Hour}, queries)
				checkJobs(t, readAll(t.Context(), sources[:1], at(0), at(1))) // a span's first ask goes alone
				look(sources)
			}
			before := shared.Load()
			if look(sources); shared.Load() > before {
				t.Error("the spoiler shared a query again")
			}
		})
	}
}

func TestAStoreThatRefusesLongQueriesGetsShortOnes(t *testing.T) {
	f, next := newFixture(t, servers[0], errorRate, median), forward(t)
	var refused atomic.Int64
	sources := openAll(t, prometheus.Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if len(formOf(t, r).Get("query")) > 16<<10 {
			refused.Add(1)
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		next.ServeHTTP(w, r)
	})}, f.addLongFleet(30))
	for tries := 0; refused.Load() == 0 && tries < 5; tries++ {
		checkFleet(t, readAll(t.Context(), sources, at(0), at(1)))
	}
	before := refused.Load()
	if checkFleet(t, readAll(t.Context(), sources, at(0), at(1))); before == 0 || refused.Load() > before {
		t.Errorf("%d long queries were sent at first, and %d after that", before, refused.Load()-before)
	}
}
