// Package dashboard shows rollouts and their evidence: as live, read-only web pages, and as reports in one file.
// The pages are rendered here, with their charts as inline SVG, and load nothing from elsewhere.
package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

//go:embed templates assets
var files embed.FS

//go:embed assets/style.css
var stylesheet string

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"tone":    func(s v1alpha1.Severity) statusview.Tone { return statusview.ToneOf(string(s)) },
	"badgeOf": badgeOf,
	"change":  statusview.ChangeOf,
	"pieces":  pieces,
	"words":   func(line string) []string { return strings.Split(line, " ") },
	"when":    when,
	"instant": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"day":     func(t time.Time) string { return t.UTC().Format("Jan 2") },
	"state":   func(s statusview.State) badge { return badge{s.Name, s.Tone} },
}).ParseFS(files, "templates/*.html"))

// page has one of Experiment, Auto, Overview and Problem.
type page struct {
	Title, Cluster string
	// Root leads from the page to the dashboard's own, so that links hold behind a proxy that adds a path.
	Root       string
	Experiment *experimentView
	Auto       *autoView
	Overview   *overview
	Problem    string
	// Headline is the Experiment's or the AutoPromotion's.
	Headline *headline
	// Unattended says that no controller is judging something on the page.
	Unattended bool
	// Report is set for a page that stands alone.
	Report *standalone

	readAt time.Time
}

func pageOf(h *headline) page {
	return page{Title: h.Name + ": " + h.State.Name, Root: "../../", Headline: h, Unattended: !h.Unattended.IsZero()}
}

type standalone struct {
	Origin string
	Style  template.CSS
	Policy string
}

// Report is a rollout's evidence as a document.
type Report struct {
	Experiment *v1alpha1.Experiment
	History    evidence.History
	// Origin says in a few words where the data is from.
	Origin string
	// ReadAt is when the Experiment was read from a cluster, and Flags chose that cluster. A replay has neither.
	ReadAt time.Time
	Flags  []string
}

func (r Report) view() *experimentView {
	return viewOf(r.Experiment, r.History, viewpoint{r.ReadAt, r.Flags})
}

// WriteHTML writes the Experiment's page as one file, with no script.
func (r Report) WriteHTML(w io.Writer) error {
	sum := sha256.Sum256([]byte(stylesheet))
	policy := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; img-src data:; base-uri 'none'; form-action 'none'"
	p := experimentPage(r.view())
	for i := range p.Experiment.Facts {
		p.Experiment.Facts[i].Link = "" // there is no dashboard for it to lead to
	}
	p.Report = &standalone{r.Origin, template.CSS(stylesheet), policy}
	return pages.ExecuteTemplate(w, "page", p)
}

func experimentPage(view *experimentView) page {
	p := pageOf(&view.headline)
	p.Experiment = view
	return p
}

type piece struct {
	Text string
	Code bool
}

// pieces finds the commands that Gavel's sentences set between backticks.
func pieces(sentence string) []piece {
	parts := strings.Split(sentence, "`")
	if len(parts)%2 == 0 {
		return []piece{{Text: sentence}}
	}
	all := make([]piece, len(parts))
	for i, text := range parts {
		all[i] = piece{text, i%2 == 1}
	}
	return all
}

func when(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") }
