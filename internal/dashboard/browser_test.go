package dashboard

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/browsertest"
	"github.com/gavel-judge/gavel/providers"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

const markup = `"><img src=x onerror=alert(1)></title></svg><script>alert(2)</script>`

// hostile has markup wherever users' text can reach a page.
func hostile(t *testing.T) Report {
	r := simulated(t, 12, 1, markup)
	r.Experiment.Name = "hostile"
	s := &r.Experiment.Status
	s.Run.Canary.Version.Version, s.Message, s.Timeline[0].Message = markup+strings.Repeat("v", 180), markup+"`"+markup+"`", markup
	s.Metrics[0].Name, s.Metrics[0].Message = markup, markup
	s.Findings = []v1alpha1.Finding{{Code: markup, Severity: markup, Message: markup}}
	r.History.Missing, r.History.Selections = markup, map[string]providers.Selection{markup: {Canary: []string{markup}}}
	s.Metrics[0].Segments = []v1alpha1.SegmentStatus{{Name: markup, Verdict: "Fail", Message: markup}}
	r.Experiment.Spec.Release = &v1alpha1.Release{Changes: []v1alpha1.TemplateChange{{Field: markup, To: markup}}}
	s.About = &v1alpha1.About{Images: []string{markup}, Owner: markup, Commit: markup}
	r.Origin, r.ReadAt = markup, time.Now()
	return r
}

func checkStaysText(t *testing.T, tab *browsertest.Tab, least int) {
	t.Helper()
	if n := strings.Count(tab.Text("document.body.textContent"), markup); n < least {
		t.Errorf("the markup shows as text %d times, want at least %d", n, least)
	}
	if n := tab.Text(`document.querySelectorAll("body img, body script").length`); n != "0" {
		t.Errorf("%s elements came from users' text", n)
	}
}

func checkNoFaults(t *testing.T, tab *browsertest.Tab) {
	t.Helper()
	if faults := tab.Faults(); len(faults) > 0 {
		t.Errorf("the browser reports:\n%s", strings.Join(faults, "\n"))
	}
}

// texts is an expression for the texts of some elements, joined by commas.
func texts(selector string) string {
	return `[...document.querySelectorAll("` + selector + `")].map(e => e.innerText.replace(/\s+/g, " "))`
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	f := &fleet{}
	root := start(t, f).URL()
	tab := browsertest.Start(t, root)
	// The markup arrives once by a live update, and once with a page.
	tab.Open(root)
	tab.CheckLayouts("empty")
	f.put(hostile(t))
	tab.Await(`document.body.innerText.includes("hostile")`)
	checkStaysText(t, tab, 3)
	tab.Open(root + "experiments/shop/hostile")
	checkStaysText(t, tab, 20)
	tab.CheckLayouts("hostile")
	tab.Open(root + "?namespace=" + url.QueryEscape(markup) + "&q=" + url.QueryEscape(markup))
	checkStaysText(t, tab, 1)
	checkNoFaults(t, tab)
}

func TestAutoPromotionsHavePages(t *testing.T) {
	t.Parallel()
	root := start(t, newFleet(t)).URL()
	tab := browsertest.Start(t, root)
	tab.Open(root)
	tab.CheckLayouts("overview")
	var want []string
	for days, run := range []string{"v5 %s nightly-11", "v4 %s nightly-10", "v3 %s nightly-9", "v2 %s nightly-8"} {
		want = append(want, fmt.Sprintf(run, began.AddDate(0, 0, -days).Format("Jan 2")))
	}
	const chips = `[...document.getElementById("autopromotions/shop/nightly").querySelectorAll(".runs a")]`
	if got := tab.Text(chips + `.map(a => a.textContent + " " + a.href.split("/").pop())`); got != strings.Join(want, ",") {
		t.Errorf("the chips are %s, want %s", got, want)
	}

	for name, parts := range map[string]map[string][]string{
		"nightly": {
			"#headline": {"Judging", "Europe/Berlin"}, "#serving": {"v4", "nightly-10"}, "#pending": {"v5", "30.0% observed"},
			"#releases": {"nightly-9", "Rolled back at 70%", "Earlier Superseded v1"},
		},
		"reviews": {
			"#headline": {"Rejected", "gavel retry reviews -n shop --canary t321c9b38cb"}, "#serving": {"reviews:1.4.0"},
			"#pending": {"reviews:1.5.0", "env[API_KEY].value changed"}, "#releases": {"reviews:1.5.0", "Harm"},
		},
		"ratings": {"#verdict": {"without metrics"}, "#headline": {"No metrics", "gavel abort ratings-1 -n shop"}, "#pending": {"canary 2 ready, 3 wanted"}},
		"details": {"#headline": {"Serving", "gavel rollback details -n shop"}, "#pending": {"No version is held"}},
	} {
		tab.Open(root + "autopromotions/shop/" + name + "/")
		for part, words := range parts {
			checkWords(t, name+part, tab.Text(texts(part)), words, nil)
		}
		tab.CheckLayouts("auto-" + name)
	}
	tab.Open(root + "experiments/shop/reviews-1")
	checkWords(t, "a release", tab.Text(texts("body")), []string{"reviews:1.4.0 → registry", "prod-eu", "4f2a9c1", "team-shop", "wiki.example"}, nil)
	tab.CheckLayouts("release")
	tab.Text(`document.querySelector(".actions button").focus()`)
	tab.Type("\r")
	tab.Await(`getSelection() == "gavel retry reviews -n shop --canary t321c9b38cb"`)
	checkNoFaults(t, tab)
}

func TestPageSaysHowOldItIs(t *testing.T) {
	t.Parallel()
	f := &fleet{}
	f.put(stateNamed("progressing").report(t))
	root := start(t, f).URL()
	tab := browsertest.Start(t, root)
	const corner, banner = `document.querySelector("#live").innerText`, `document.querySelector("#stale")`
	tab.Open(root)
	tab.Await(corner + ` == "Live" && ` + banner + `.hidden`)

	f.down.Store(true)
	tab.Await(corner + ` == "Not live" && ` + banner + `.querySelector("time").dataset.ago.endsWith("s ago")`)
	checkWords(t, "the page", tab.Text(`document.title + document.body.innerText`),
		[]string{"Not live · Rollouts", "Its data is from", "no controller is judging", "connection refused", "progressing"}, nil)
	tab.CheckLayouts("stale")
	f.down.Store(false)
	tab.Await(corner + ` == "Live" && ` + banner + `.hidden`)

	// A request that hangs reports nothing, so the clock must.
	tab.Text(`window.fetch = () => new Promise(() => { const now = Date.now; Date.now = () => now() + 300000 })`)
	tab.Await(corner + ` == "Not live" && ` + banner + `.querySelector("time").dataset.ago.startsWith("5 min")`)
}

func TestWhatIsSelectedOrTypedOutlastsUpdates(t *testing.T) {
	t.Parallel()
	f := &fleet{scope: Scope{Flags: []string{"--context=prod eu"}}}
	put := func(name, state string, age time.Duration) {
		r := stateNamed(state).report(t)
		r.Experiment.Name, r.Experiment.CreationTimestamp = name, in(-age)
		r.Experiment.Status.Message = strings.Replace(r.Experiment.Status.Message, "approve approval", "approve "+name, 1)
		f.put(r)
	}
	put("b", "approval", 2*time.Minute)
	put("c", "approval", 3*time.Minute)
	root := start(t, f).URL()
	tab := browsertest.Start(t, root)
	const selected, command = `getSelection()`, "gavel approve c -n shop '--context=prod eu'"
	awaitRows := func(names string) { t.Helper(); tab.Await(texts(".name > a") + ` == "` + names + `"`) }
	tab.Open(root + "?state=attention")
	tab.Text(`getSelection().selectAllChildren(document.querySelector("tbody tr:last-child code"))`)
	put("a", "approval", time.Minute)
	put("b", "approval", time.Hour)
	awaitRows("a,c,b")
	if got := tab.Text(selected); got != command {
		t.Errorf("after the rows have moved, the selection is %q", got)
	}
	put("c", "harmed", 0)
	awaitRows("c,a,b")
	if got := tab.Text(selected); got != "" {
		t.Errorf("a selected command has become %q", got)
	}

	tab.Text(`document.querySelector("[type=search]").focus()`)
	tab.Type("SHOP")
	put("d", "unattended", 0)
	put("e", "progressing", 0)
	awaitRows("c,d,a,b")
	tab.Type("/A\r")
	awaitRows("a")
	if got := tab.Text("location.search"); got != "?q=SHOP%2FA&state=attention" {
		t.Errorf("the search has led to %s", got)
	}
	checkWords(t, "a search", tab.Text(texts("main")), []string{"a person is needed for 3 more", noController}, nil)
	tab.CheckLayouts("search")
	checkNoFaults(t, tab)
}

func TestPatchedPageIsAsAFreshOneAndKeepsWhatIsOpen(t *testing.T) {
	t.Parallel()
	f := &fleet{}
	root := start(t, f).URL()
	tab := browsertest.Start(t, root)
	const content = `document.querySelector("main").innerHTML.replace(/ (open|data-ago)="[^"]*"/g, "")`
	put := func(intervals int) {
		r := variant(t, "classifier", intervals, 1.6)
		r.History.Selections = map[string]providers.Selection{"errors": {Canary: []string{"requests_total"}}}
		f.Put(r.Experiment, r.History)
	}
	put(2)
	tab.Open(root + "experiments/shop/classifier")
	tab.Text(`document.querySelector("#metric-errors summary").click()`)
	put(200)
	tab.Await(`document.querySelector("article").id == "metric-p99"`)
	if tab.Text(`document.querySelector("#metric-errors details").open`) != "true" {
		t.Error("a query closed when another metric moved above it")
	}
	patched := tab.Text(content)
	tab.Open(root + "experiments/shop/classifier")
	if diff := cmp.Diff(tab.Text(content), patched); diff != "" {
		t.Errorf("the patched page differs from a fresh one:\n%s", diff)
	}
}

func TestReportStandsAlone(t *testing.T) {
	t.Parallel()
	var text bytes.Buffer
	noError(t, hostile(t).WriteHTML(&text))
	path := filepath.Join(t.TempDir(), "report.html")
	noError(t, os.WriteFile(path, text.Bytes(), 0o600))
	tab := browsertest.Start(t, "file://"+path)
	tab.Open("file://" + path)
	checkStaysText(t, tab, 13)
	tab.CheckLayouts("report")
	if faults := tab.Faults(); len(faults) > 0 || strings.Contains(text.String(), "s3cret") {
		t.Errorf("the report holds a webhook's address, or the browser reports:\n%s", strings.Join(faults, "\n"))
	}

	tab.Text(`document.body.append(Object.assign(new Image, {src: "beside.png"}))`)
	tab.Await(`document.images[0].complete`)
	if len(tab.Faults()) == 0 {
		t.Error("the browser did not report an image from outside the report")
	}
}
