package dashboard

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/testserver/browsertest"
	"github.com/gavel-judge/gavel/providers"
)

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
	r.Origin = markup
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

func TestPagesInABrowser(t *testing.T) {
	f := newFleet(t)
	root := start(t, f).URL()
	tab := browsertest.Start(t, root)
	for name, path := range map[string]string{
		"overview": "", "promoted": "experiments/shop/classifier-1", "rolled-back": "experiments/shop/classifier-2",
		"paused": "experiments/shop/ranker", "unseen": "experiments/search/unseen",
	} {
		tab.Open(root + path)
		tab.Await(`document.querySelector("#live").innerText == "Live"`)
		tab.CheckLayouts(name)
	}

	checkLiveUpdates(t, tab, root, f)

	// The markup arrives once by a live update, and once with a page.
	tab.Open(root)
	r := hostile(t)
	f.Put(r.Experiment, r.History)
	tab.Await(`document.body.innerText.includes("hostile")`)
	checkStaysText(t, tab, 3)
	tab.Open(root + "experiments/shop/hostile")
	checkStaysText(t, tab, 12)
	tab.CheckLayouts("hostile")
	tab.Open(root + "?namespace=" + url.QueryEscape(markup))
	checkStaysText(t, tab, 1)
	if faults := tab.Faults(); len(faults) > 0 {
		t.Errorf("the browser reports:\n%s", strings.Join(faults, "\n"))
	}
}

// checkLiveUpdates requires a patched page to be the same as one loaded afresh, and to keep what the reader has opened.
func checkLiveUpdates(t *testing.T, tab *browsertest.Tab, root string, f *fleet) {
	const content = `document.querySelector("main").innerHTML.replace(' open=""', "")`
	put := func(intervals int) {
		r := simulated(t, intervals, 1.6)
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
