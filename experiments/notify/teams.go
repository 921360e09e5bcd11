package notify

import (
	"bytes"
	"encoding/json"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

var teamsColors = [...]string{neutral: "default", good: "good", warning: "warning", bad: "attention"}

// teams posts an Adaptive Card to a Workflows webhook.
type teams struct{}

type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string    `json:"contentType"`
	Content     teamsCard `json:"content"`
}

type teamsCard struct {
	Type    string        `json:"type"`
	Version string        `json:"version"`
	Body    []teamsBlock  `json:"body"`
	Actions []teamsAction `json:"actions,omitempty"`
}

// teamsBlock is a RichTextBlock, which unlike a TextBlock reads no Markdown.
type teamsBlock struct {
	Type    string     `json:"type"`
	Inlines []teamsRun `json:"inlines"`
}

type teamsRun struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	Weight string `json:"weight,omitempty"`
	Color  string `json:"color,omitempty"`
	Subtle bool   `json:"isSubtle,omitempty"`
}

type teamsAction struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

func (teams) request(m message, secret outbound.Secret, _ string) (outbound.Request, error) {
	card := teamsCard{Type: "AdaptiveCard", Version: "1.4"}
	line := func(runs ...teamsRun) {
		for i := range runs {
			runs[i].Type = "TextRun"
		}
		card.Body = append(card.Body, teamsBlock{"RichTextBlock", runs})
	}
	// JSON writes some characters as two bytes, and the whole may have 28 KB.
	line(teamsRun{Text: fit(m.title(), 250, verbatim), Weight: "bolder", Color: teamsColors[m.tone()]})
	line(teamsRun{Text: fit(m.Message, 1000, verbatim)})
	for _, f := range m.facts() {
		line(teamsRun{Text: fit(f.label, 90, verbatim) + ". ", Weight: "bolder"}, teamsRun{Text: fit(f.text, 500, verbatim)})
	}
	line(teamsRun{Text: m.footer(), Subtle: true})
	for _, l := range m.links() {
		card.Actions = append(card.Actions, teamsAction{"Action.OpenUrl", l.Text, l.URL})
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(teamsMessage{"message", []teamsAttachment{{"application/vnd.microsoft.card.adaptive", card}}})
	return outbound.Request{To: outbound.Endpoint{URL: secret.Text("url")}, Body: data.Bytes()}, err
}

func (teams) read(reply outbound.Reply) receipt { return readStatus(reply) }
