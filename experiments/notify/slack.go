package notify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

// slackTokenPrefix keeps the token of another service from being sent to Slack.
const slackTokenPrefix = "xox"

var (
	errNotSlacks = errors.New("the Secret's token is not one of Slack's, which start with " + slackTokenPrefix)

	// slackEscape keeps text such as <!channel> from being a mention or a link.
	slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	slackIcons  = [...]string{neutral: ":large_blue_circle:", good: ":white_check_mark:", warning: ":warning:", bad: ":red_circle:"}
	slackThread = regexp.MustCompile(`^[0-9.]{1,32}$`)
	// slackPassing are the errors of chat.postMessage that go away by themselves.
	slackPassing = []string{"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
)

// slack posts by an incoming webhook, or as a bot to a channel.
type slack struct{ channel string }

type slackMessage struct {
	Channel   string       `json:"channel,omitempty"`
	Thread    string       `json:"thread_ts,omitempty"`
	Broadcast bool         `json:"reply_broadcast,omitempty"`
	Unfurl    bool         `json:"unfurl_links"`
	Text      string       `json:"text"`
	Blocks    []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     slackText   `json:"text,omitzero"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Verbatim keeps Slack from making mentions of words such as @here.
	Verbatim bool `json:"verbatim"`
}

func (s slack) request(m message, secret outbound.Secret, thread string) (outbound.Request, error) {
	body, held := slackBody(m), secret.Endpoint()
	var to outbound.Endpoint
	switch {
	case held.Token != "" && s.channel != "":
		if secret.Text("apiURL") == "" && !strings.HasPrefix(held.Token, slackTokenPrefix) {
			return outbound.Request{}, errNotSlacks
		}
		api := cmp.Or(secret.Text("apiURL"), "https://slack.com/api")
		to = outbound.Endpoint{URL: strings.TrimRight(api, "/") + "/chat.postMessage", Token: held.Token}
		body.Channel, body.Thread = s.channel, thread
		// Outcomes and trouble must not hide in a thread.
		body.Broadcast = thread != "" && m.tone() != neutral
	case held.URL != "":
		to.URL = held.URL
	case held.Token != "":
		return outbound.Request{}, errors.New("a Slack bot's token needs slack.channel")
	default:
		return outbound.Request{}, errors.New("the Slack Secret has neither url nor token")
	}
	data, err := json.Marshal(body)
	return outbound.Request{To: to, Body: data}, err
}

func slackBody(m message) slackMessage {
	markup := func(text string) slackText { return slackText{"mrkdwn", text, true} }
	section := func(label, text string, limit int) slackBlock {
		return slackBlock{Type: "section", Text: markup("*" + label + "*\n" + fit(text, limit, slackEscape))}
	}
	title := fit(m.title(), 400, slackEscape)
	blocks := []slackBlock{section(slackIcons[m.tone()]+" "+title, m.Message, 1500)}
	for _, f := range m.facts() {
		blocks = append(blocks, section(fit(f.label, 120, slackEscape), f.text, 500))
	}
	footer := []slackText{markup(fit(m.footer(), 200, slackEscape))}
	for _, l := range m.links() {
		if address := slackEscape.Replace(l.URL); len(address) <= maxLink {
			footer = append(footer, markup("<"+address+"|"+l.Text+">"))
		}
	}
	blocks = append(blocks, slackBlock{Type: "context", Elements: footer})
	return slackMessage{Text: title + ". " + fit(m.Message, 2000, slackEscape), Blocks: blocks}
}

// read looks into the body, because the bot API reports most failures with status 200.
func (slack) read(reply outbound.Reply) receipt {
	var answer struct {
		OK        *bool
		TS, Error string
	}
	if reply.OK() && bytes.HasPrefix(bytes.TrimSpace(reply.Body), []byte("<")) {
		return receipt{err: errors.New("a web page answered in place of Slack")}
	}
	if !reply.OK() || json.Unmarshal(reply.Body, &answer) != nil || answer.OK == nil {
		return readStatus(reply)
	}
	if *answer.OK {
		return receipt{thread: slackThread.FindString(answer.TS)}
	}
	err := fmt.Errorf("refused by Slack: %s", reply.Excerpt(answer.Error))
	if slices.Contains(slackPassing, answer.Error) {
		return receipt{retryAfter: reply.RetryAfter, err: err}
	}
	return receipt{err: rejection{err}}
}
