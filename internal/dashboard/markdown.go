package dashboard

import (
	"io"
	"strings"
	"text/template"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

var markdown = template.Must(template.New("report.md").
	Funcs(template.FuncMap{"text": markdownText, "when": when, "code": markdownCode, "change": statusview.ChangeOf}).
	ParseFS(files, "templates/report.md"))

// markdownEscapes keeps text from becoming markup. A word joiner breaks what GitHub and GitLab
// would turn into a mention, a reference or a link even when it is escaped.
var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "~", `\~`, "[", `\[`, "]", `\]`, "|", `\|`, "$", `\$`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;",
	"@", "@\u2060", "#", "\\#\u2060", "://", ":\u2060//", "www.", "www\u2060.",
)

func markdownText(text string) string { return markdownEscapes.Replace(printable.Line(text)) }

// WriteMarkdown writes the verdict, the metrics and the timeline, for a pull request.
func (r Report) WriteMarkdown(w io.Writer) error {
	return markdown.Execute(w, struct {
		*experimentView
		Origin string
	}{r.view(), r.Origin})
}

// markdownCode keeps a command fit to be copied, which escapes would not.
func markdownCode(text string) string {
	fence := strings.Repeat("`", strings.Count(text, "`")+1)
	return fence + " " + printable.Line(text) + " " + fence
}
