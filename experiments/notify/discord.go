package notify

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

// maxDiscordEmbed is how many characters an embed may have in all.
const maxDiscordEmbed = 6000

var (
	discordEscape = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "~", `\~`, "`", "\\`", "|", `\|`, "[", `\[`, "<", `\<`, ">", `\>`, "#", `\#`)
	discordColors = [...]int{neutral: 0x3b82f6, good: 0x16a34a, warning: 0xf59e0b, bad: 0xdc2626}
)

// discord posts an embed to a channel's webhook.
type discord struct{}

type discordMessage struct {
	Embeds   []discordEmbed `json:"embeds"`
	Mentions struct {
		Parse [0]string `json:"parse"` // An empty list lets nothing be a mention.
	} `json:"allowed_mentions"`
}

type discordEmbed struct {
	Title       string         `json:"title"`
	Description string         `json:"description"`
	URL         string         `json:"url,omitempty"`
	Color       int            `json:"color"`
	Fields      []discordField `json:"fields,omitempty"`
	Footer      struct {
		Text string `json:"text"`
	} `json:"footer"`
}

type discordField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (discord) request(m message, secret outbound.Secret, _ string) (outbound.Request, error) {
	embed := discordEmbed{
		Title: fit(m.title(), 256, discordEscape), Description: fit(m.Message, 1200, discordEscape),
		URL: m.URL, Color: discordColors[m.tone()],
	}
	embed.Footer.Text = m.footer()
	embed.Fields = discordFields(m, maxDiscordEmbed-len(embed.Title+embed.Description+embed.Footer.Text))
	to := outbound.Endpoint{URL: secret.Text("url")}
	if address, err := url.Parse(to.URL); err == nil && to.URL != "" {
		// Without this, Discord does not report a message that it failed to save.
		query := address.Query()
		query.Set("wait", "true")
		address.RawQuery = query.Encode()
		to.URL = address.String()
	}
	data, err := json.Marshal(discordMessage{Embeds: []discordEmbed{embed}})
	return outbound.Request{To: to, Body: data}, err
}

// discordFields gives the room first to what a reader needs to act, then to the worst metric, the links and the rest.
func discordFields(m message, room int) []discordField {
	take := func(to *[]discordField, name, value string) {
		if size := len(name + value); size <= room {
			*to, room = append(*to, discordField{name, value}), room-size
		}
	}
	takeFacts := func(to *[]discordField, facts []fact) {
		for _, f := range facts {
			take(to, fit(f.label, 100, discordEscape), fit(f.text, 400, discordEscape))
		}
	}
	var metrics, rest []discordField
	evidence := m.evidence()
	worst := min(1, len(evidence))
	takeFacts(&rest, m.guidance())
	takeFacts(&metrics, evidence[:worst])
	for _, l := range m.links() {
		if l.URL != m.URL && len(l.URL) <= maxLink { // the title links to the dashboard
			take(&rest, l.Text, "<"+l.URL+">")
		}
	}
	takeFacts(&metrics, evidence[worst:])
	return append(metrics, rest...)
}

func (discord) read(reply outbound.Reply) receipt {
	result := readStatus(reply)
	var limit struct {
		RetryAfter float64 `json:"retry_after"`
	}
	if result.err != nil && json.Unmarshal(reply.Body, &limit) == nil {
		result.retryAfter = max(result.retryAfter, outbound.Seconds(limit.RetryAfter))
	}
	return result
}
