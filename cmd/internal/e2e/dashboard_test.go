package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/testserver/prometheustest"
)

// dashboardOf returns the address that a process has printed.
func dashboardOf(t *testing.T, p *process) string {
	t.Helper()
	awaitOutput(t, p, "dashboard")
	return regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(p.log("dashboard"))
}

// awaitPage returns a page once it holds all the words.
func awaitPage(t *testing.T, url string, words ...string) (page string) {
	t.Helper()
	eventually(t, func() error {
		reply, err := http.Get(url)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		page = string(body)
		for _, word := range words {
			if !strings.Contains(page, word) {
				return fmt.Errorf("no %q at %s:\n%s", word, url, page)
			}
		}
		return err
	})
	return page
}

// A page has these only when it has the history and the query.
var drawn = []string{"Rolled back at", `class="observed"`, "Evidence so far", "Distribution", "istio_requests_total{"}

func TestDashboardAndReportFromAKubeconfig(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(failing)
	r := w.start(experiment())
	serve := func(flags ...string) string {
		return dashboardOf(t, startProcess(t, w.command(gavelPath, append([]string{"dashboard", "-n", w.namespace, "--address=127.0.0.1:0"}, flags...)...)))
	}
	store, path := "--prometheus-url="+w.prometheus.URL, "experiments/"+w.namespace+"/"+app
	full, bare := serve(store), serve()
	awaitPage(t, full+path, "Evidence so far")
	e := r.endsAs(v1alpha1.RolledBack)

	awaitPage(t, full, `href="`+path+`"`, "Rolled back at")
	awaitPage(t, full+path, drawn...)
	awaitPage(t, bare+path, "Rolled back at", `class="gauge bad"`, "Only the latest evidence is shown")
	awaitPage(t, bare+"experiments/default/"+app, "reads only namespace "+w.namespace)
	awaitPage(t, bare+path+"-2/", "There is no Experiment")

	output, _ := w.gavel("", "report", app, store, "-o", "json")
	var report struct{ History evidence.History }
	noError(t, json.Unmarshal([]byte(output), &report))
	last := report.History.Points[len(report.History.Points)-1]
	if got, want := (*v1alpha1.Effect)(last.Metrics["errors"].Effect), e.Status.Metrics[0].Effect; !cmp.Equal(got, want) {
		t.Errorf("the history ends in %+v, and the controller decided on %+v", got, want)
	}
	w.checkAgainstGrafana(last)
	file := filepath.Join(t.TempDir(), "report.html")
	w.says(0, "", "report", app, store, "--file", file)
	w.says(2, "no Experiment", "report", "other", "--file", file)
	page, err := os.ReadFile(file)
	noError(t, err)
	for _, word := range drawn {
		if !strings.Contains(string(page), word) {
			t.Errorf("the report lacks %q", word)
		}
	}
	w.says(0, "| **Fail** |", "report", app, "--format=markdown")
	w.says(0, "Only the latest evidence is shown", "report", app)

	down := w.newFrontage()
	down.fail(func(reply http.ResponseWriter, _ *http.Request) { reply.WriteHeader(http.StatusServiceUnavailable) })
	for _, words := range []string{"Rolled back at", "The history is incomplete"} {
		w.says(0, words, "report", app, "--prometheus-url="+down.url)
	}

	// The store is up to date, and has yet to get this service's series.
	proxy := prometheustest.Proxy(t, w.prometheus.URL)
	down.fail(func(reply http.ResponseWriter, request *http.Request) {
		if !strings.Contains(request.FormValue("query"), w.namespace) {
			request.Body = io.NopCloser(strings.NewReader(request.PostForm.Encode()))
			proxy.ServeHTTP(reply, request)
			return
		}
		reply.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(reply, `{"status": "success", "data": {"resultType": "vector", "result": []}}`)
	})
	late := serve("--prometheus-url="+down.url) + path
	awaitPage(t, late, "has no data for this rollout")
	down.mend()
	awaitPage(t, late, drawn...)
}

// checkAgainstGrafana compares the figure that the page calls histogram_quantile's with Prometheus's own.
func (w *world) checkAgainstGrafana(point evidence.Point) {
	buckets := fmt.Sprintf(`istio_request_duration_milliseconds_bucket{reporter="destination",destination_workload_namespace=%q,destination_version="v1"}`,
		w.namespace)
	query := fmt.Sprintf("histogram_quantile(0.5, sum by (le) (%s - %[1]s offset %dms)) / 1000", buckets, point.End.Sub(point.Start).Milliseconds())
	theirs, err := w.prometheus.Query(w.t.Context(), query, point.End)
	noError(w.t, err)
	ours := point.Metrics[median.Name].Linear.Baseline.Value
	if len(theirs) != 1 || math.Abs(float64(theirs[0].Value)/ours-1) > 0.02 {
		w.t.Errorf("the history has %g, and Prometheus %v", ours, theirs)
	}
}

// apiFront stands before the API server, and answers in its place the requests that refuses picks.
type apiFront struct {
	flag    string
	refuses atomic.Pointer[func(*http.Request) bool]
}

func (w *world) newAPIFront() *apiFront {
	target, err := url.Parse(w.kube.Config.Host)
	noError(w.t, err)
	f, proxy := &apiFront{}, httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(w.kube.Config)
	noError(w.t, err)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if refuses := f.refuses.Load(); refuses != nil && (*refuses)(r) {
			http.Error(reply, "restarting", http.StatusServiceUnavailable)
		} else {
			proxy.ServeHTTP(reply, r)
		}
	}))
	w.t.Cleanup(server.Close)
	f.flag = w.kubeconfigFlag(func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { *c = clientcmdapi.Cluster{Server: server.URL} })
	return f
}

func TestDashboardTellsWhatHasStopped(t *testing.T) {
	const unattended = "No controller is judging"
	w := shared.newWorld(t)
	w.istioService(healthy)
	front, path := w.newAPIFront(), "experiments/"+w.namespace+"/"+app
	controller := w.controllerApart(front.flag, "--dashboard-address=127.0.0.1:0")
	own := dashboardOf(t, controller)
	// Other tests leave rollouts without a controller, and the list would rightly tell of those too.
	laptop := dashboardOf(t, startProcess(t, w.command(gavelPath, "dashboard", "-n", w.namespace, "--address=127.0.0.1:0", front.flag)))
	list := "?namespace=" + w.namespace
	pages := []string{own + list, own + path, laptop + list, laptop + path}
	awaitAll := func(words ...string) {
		t.Helper()
		for _, page := range pages {
			awaitPage(t, page, words...)
		}
	}
	w.start(w.keptApart(lingering()))
	awaitAll("% observed", "50% wanted")

	// The controller's cache goes on answering.
	front.refuses.Store(new(func(*http.Request) bool { return true }))
	awaitAll("Cannot read the cluster", "no controller is judging")

	front.refuses.Store(new(func(r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "virtualservices")
	}))
	w.mergeIntoExperiment(`{"metadata": {"annotations": {"gavel.dev/abort": "now"}}}`)
	awaitAll("Alarm", "% last observed", ">0% wanted")
	w.routeGives(50)
	w.says(0, "% last observed, 0% wanted", "status", app)

	controller.kill()
	pages = pages[2:]
	awaitAll(unattended)
	w.says(0, unattended, "status", app)
	w.says(0, unattended, "report", app, "--format=markdown")

	// The first had no Lease, and this one has.
	next := w.controllerApart("--leader-elect", "--lease-namespace", w.namespace, "--dashboard-address=127.0.0.1:0")
	for _, page := range append(pages, dashboardOf(t, next)+path) {
		if text := awaitPage(t, page, ">0% at the end"); strings.Contains(text, unattended) {
			t.Errorf("with a controller back, %s says:\n%s", page, text)
		}
	}
}

// checkReleasesAreShown follows a rejected release and a promoted one.
func (tm *team) checkReleasesAreShown() {
	root := dashboardOf(tm.t, startProcess(tm.t, tm.command(gavelPath, "dashboard", "-n", tm.namespace, "--address=127.0.0.1:0")))
	page := awaitPage(tm.t, root+"autopromotions/"+tm.namespace+"/"+reviews, "No version is held")
	releases := regexp.MustCompile(`(?s)id="releases".*reviews-2.*Promoted.*` + goodTag + `.*reviews-1.*Rolled back.*` + badTag + `.*Harm`)
	if !releases.MatchString(page) {
		tm.t.Errorf("the releases are not in order, with their images and outcomes:\n%s", page)
	}
	awaitPage(tm.t, root+"experiments/"+tm.namespace+"/reviews-2", "spec.containers[web].image", firstTag+" → "+repository+goodTag)
}

func TestControllerServesTheDashboard(t *testing.T) {
	w := shared.newWorld(t)
	w.istioService(failing)
	links := make(chan string, 64)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short body fails the test below.
		links <- regexp.MustCompile(`https://gavel\.example[^"]*`).FindString(string(body))
	}))
	t.Cleanup(hook.Close)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	defer taken.Close()

	first := w.controllerApart("--dashboard-address", taken.Addr().String(), "--dashboard-url", "https://gavel.example/ops/")
	e := experiment()
	e.Spec.Notifications = []v1alpha1.Notification{{Webhook: &v1alpha1.WebhookNotification{URL: hook.URL + "/s3cret"}}}
	w.start(w.keptApart(e)).endsAs(v1alpha1.RolledBack)
	awaitOutput(t, first, "Rollouts go on without the dashboard")
	path := "experiments/" + w.namespace + "/" + app
	eventually(t, func() error {
		if len(links) == 0 {
			return fmt.Errorf("no notification has reached %s", hook.URL)
		}
		return nil
	})
	if link := <-links; link != "https://gavel.example/ops/"+path {
		t.Errorf("a notification links to %q", link)
	}
	first.kill()

	// A controller that never saw the rollout draws all of it.
	root := dashboardOf(t, w.controllerApart("--dashboard-address=127.0.0.1:0"))
	if pages := awaitPage(t, root+path, drawn...) + awaitPage(t, root, path, "in namespace "+w.namespace); strings.Contains(pages, "s3cret") {
		t.Error("a page shows the webhook's address")
	}
}
