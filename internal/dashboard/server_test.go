package dashboard

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func ask(t *testing.T, method, url string, change func(*http.Request)) (status int, header http.Header, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	noError(t, err)
	if change != nil {
		change(request)
	}
	reply, err := http.DefaultClient.Do(request)
	noError(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	noError(t, err)
	return reply.StatusCode, reply.Header, string(text)
}

func TestPages(t *testing.T) {
	root := start(t, newFleet(t)).URL()
	for path, want := range map[string]struct {
		status int
		words  string
	}{
		"":                              {200, "in all namespaces"},
		"?namespace=other":              {200, "No Experiment or AutoPromotion was found in namespace other."},
		"?state=broken":                 {400, "is not one of [attention held running rejected rest]"},
		"?page=0":                       {400, "from 1 up"},
		"?kind=pod":                     {400, "not experiment or autopromotion"},
		"experiments/shop/approval":     {200, "<code>gavel approve approval -n shop</code>"},
		"experiments/shop/rolled-back/": {200, "Rolled back at 70%: p99 latency"},
		"experiments/search/":           {200, "in namespace search"},
		"autopromotions":                {200, "Template t321c9b38cb (registry.example/shop/reviews:1.5.0): Rejected"},
		"autopromotions/shop/nightly":   {200, "Europe/Berlin"},
		"experiments/search/unseen":     {200, "No controller has seen this Experiment yet."},
		"experiments/shop/gone":         {404, "It may have been deleted"},
		"autopromotions/shop/a%2Cb":     {404, "There is no AutoPromotion"},
		"experiments/shop/a/b":          {404, `href="./../../../assets/style.css"`},
		"assets/live.js":                {200, "import"},
		"assets/page.html":              {404, ""},
	} {
		status, header, body := ask(t, http.MethodGet, root+path, nil)
		if status != want.status || !strings.Contains(body, want.words) {
			t.Errorf("/%s: status %d; want %d and %q in:\n%s", path, status, want.status, want.words, body)
		}
		if !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("/%s has the headers %v", path, header)
		}
		// ZgotmplZ is what html/template writes for a value that it refuses.
		if found := regexp.MustCompile(`s3cret|NaN|Inf\b|ZgotmplZ`).FindString(body); found != "" {
			t.Errorf("/%s holds %q", path, found)
		}
	}
}

func namesIn(page string) (names []string) {
	for _, match := range regexp.MustCompile(`class="name"><a href="\w+/\w+/([^"]+)"`).FindAllStringSubmatch(page, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestOverviewLeadsWithWhatNeedsAPerson(t *testing.T) {
	f := newFleet(t)
	root := start(t, f).URL()
	for query, want := range map[string]string{
		"state=attention": "alarm harmed unattended ratings blind ratings-1 " +
			"unguarded approval failed paused-early reviews rolling-back stalled withdrawn",
		"state=held":                   "frozen held",
		"q=REVIEWS:1.5+harm+4f2a":      "reviews-1",
		"kind=autopromotion&page=9999": "ratings reviews nightly details",
	} {
		_, _, body := ask(t, http.MethodGet, root+"?"+query, nil)
		got, want := namesIn(body), strings.Fields(want)
		if query == "state=attention" && len(got) > 7 { // those that are equally urgent go by their times
			slices.Sort(got[3:6])
			slices.Sort(want[3:6])
			slices.Sort(got[7:])
		}
		if !slices.Equal(got, want) {
			t.Errorf("?%s has the rows %v, want %v", query, got, want)
		}
	}

	f = &fleet{unlisted: errors.New("autopromotions is forbidden"), scope: Scope{Namespaces: []string{"shop"}}}
	_, _, body := ask(t, http.MethodGet, start(t, f).URL()+"?namespace=search", nil)
	checkWords(t, "the page", body, []string{f.unlisted.Error(), "reads only namespace shop", "cannot tell whether a controller runs"}, nil)
}

// largeFleet has so many AutoPromotions, each with an Experiment, of which one in a hundred waits for an approval.
func largeFleet(n int) (experiments []v1alpha1.Experiment, autos []v1alpha1.AutoPromotion) {
	for i := range n {
		name := metav1.ObjectMeta{Namespace: fmt.Sprint("team", i%100), Name: fmt.Sprint("service", i), CreationTimestamp: in(0)}
		auto, e := v1alpha1.AutoPromotion{ObjectMeta: name}, v1alpha1.Experiment{ObjectMeta: name}
		auto.Status = v1alpha1.AutoPromotionStatus{ObservedGeneration: 1, Serving: "v1", Message: "v1 serves."}
		e.Name, e.Labels = name.Name+"-1", map[string]string{v1alpha1.AutoPromotionLabel: name.Name}
		e.Status = status{Phase: v1alpha1.Promoted, Step: 4, Weight: 100, Message: "Promoted: " + strings.Repeat("evidence ", 20)}
		if i%100 == 99 {
			tell(&e.Status, v1alpha1.Paused, "AwaitingApproval", "Paused", "Warning", "The step needs `gavel approve`.")
		}
		experiments, autos = append(experiments, e), append(autos, auto)
	}
	return experiments, autos
}

func TestPagesLeadThroughTenThousandRollouts(t *testing.T) {
	experiments, autos := largeFleet(5000)
	l, seen := &listing{rows: rowsOf(experiments, autos, viewpoint{now: time.Now()})}, map[string]bool{}
	for link := "./"; link != ""; {
		address, err := url.Parse(link)
		noError(t, err)
		f, err := parseFilter(address.Query())
		noError(t, err)
		o := overviewOf(l, f, Scope{})
		for _, r := range o.Rows {
			if needy := r.State.Group == "attention"; needy != (len(seen) < 100) || seen[r.Link] {
				t.Fatalf("row %d is %+v", len(seen)+1, r)
			}
			seen[r.Link] = true
		}
		link = o.Next
	}
	if len(seen) != 10_000 {
		t.Errorf("the pages have %d rows", len(seen))
	}
	o := overviewOf(l, filter{Search: "service4", Group: "rest", Kind: "experiment", Page: 2}, Scope{})
	if o.Range != "51 to 100 of 1,100" || o.Next != "./?kind=experiment&page=3&q=service4&state=rest" {
		t.Errorf("a filtered page has rows %s, and leads on to %s", o.Range, o.Next)
	}
}

// A listing is made once for all open pages, and a page for each request.
func BenchmarkOverview(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		experiments, autos := largeFleet(n)
		l := &listing{rows: rowsOf(experiments, autos, viewpoint{now: time.Now()})}
		b.Run(fmt.Sprint("listing/", n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				rowsOf(experiments, autos, viewpoint{now: time.Now()})
			}
		})
		for name, f := range map[string]filter{"page": {Page: 2}, "search": {Search: "promoted service", Page: 1}} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := pages.ExecuteTemplate(io.Discard, "page", overviewPage(l, f, Scope{})); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestServerOnlyReadsAndOnlyForItsOwnNames(t *testing.T) {
	root := start(t, &Memory{}).URL()
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if status, _, _ := ask(t, method, root+"experiments/shop/model", nil); status != http.StatusMethodNotAllowed {
			t.Errorf("%s: status %d", method, status)
		}
	}
	for host, want := range map[string]int{
		"localhost:9999": 200, "LOCALHOST": 200, "[::1]:8686": 200, "127.0.0.1": 200, "gavel.example.com": 200,
		"example.com": 403, "localhost.example.com": 403, "127.0.0.1.example.com:8686": 403, ":80": 403,
	} {
		if status, _, _ := ask(t, http.MethodGet, root, func(r *http.Request) { r.Host = host }); status != want {
			t.Errorf("Host %s: status %d, want %d", host, status, want)
		}
	}
}

func TestUnchangedPageIsNotSentAgain(t *testing.T) {
	source, report := &Memory{}, simulated(t, 5, 1)
	source.Put(report.Experiment, report.History)
	url := start(t, source).URL() + "experiments/shop/classifier"
	_, header, _ := ask(t, http.MethodGet, url, nil)
	again := func() int {
		status, _, _ := ask(t, http.MethodGet, url, func(r *http.Request) { r.Header.Set("If-None-Match", header.Get("ETag")) })
		return status
	}
	unchanged := again()
	report = simulated(t, 6, 1)
	source.Put(report.Experiment, report.History)
	if changed := again(); unchanged != http.StatusNotModified || changed != http.StatusOK {
		t.Errorf("status %d before a change, and %d after it", unchanged, changed)
	}
}
