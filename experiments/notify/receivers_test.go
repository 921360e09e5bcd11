package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// The receivers here stand in for the services. Each enforces its service's documented
// rules, and decodes into types of its own so that it shares no mistake with the sender.

const (
	botToken   = "xoxb-for-tests"
	signingKey = "a key of at least 24 bytes"
)

// rules judges a request, and writes the service's answer to a good one.
type rules func(w http.ResponseWriter, r *http.Request, body []byte) error

type inbox struct {
	url string

	mu       sync.Mutex
	accepted []string
	attempts []attempt
	// faults answer the next requests in place of the service.
	faults []http.HandlerFunc
}

type attempt struct {
	id string
	at time.Time
}

func newInbox(t *testing.T, check rules, faults ...http.HandlerFunc) *inbox {
	box := &inbox{faults: faults}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if fault := box.note(r); fault != nil {
			fault(w, r)
			return
		}
		box.mu.Lock()
		defer box.mu.Unlock()
		if err := errors.Join(require(r.Method == http.MethodPost && utf8.Valid(body), "not a POST of UTF-8"), check(w, r, body)); err != nil {
			t.Errorf("the service would refuse this: %v\n%.2000s", err, body)
		}
		box.accepted = append(box.accepted, string(body))
	}))
	t.Cleanup(server.Close)
	box.url = server.URL
	return box
}

func (b *inbox) note(r *http.Request) (fault http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.attempts = append(b.attempts, attempt{r.Header.Get("Webhook-Id"), time.Now()})
	if len(b.faults) > 0 {
		fault, b.faults = b.faults[0], b.faults[1:]
	}
	return fault
}

func (b *inbox) read() ([]string, []attempt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.accepted), slices.Clone(b.attempts)
}

func answer(status int, retryAfter, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func require(ok bool, fault string) error {
	if ok {
		return nil
	}
	return errors.New(fault)
}

func length(text string) int { return len(utf16.Encode([]rune(text))) }

type slackPost struct {
	Channel, Text string
	Thread        string `json:"thread_ts"`
	Broadcast     bool   `json:"reply_broadcast"`
	Blocks        []struct {
		Type     string
		Text     *slackPostText
		Elements []*slackPostText
	}
}

type slackPostText struct {
	Type, Text string
	Verbatim   bool
}

var slackMarkup = regexp.MustCompile(`&amp;|&lt;|&gt;|<https://[^|<>]*\|(Open the dashboard|Runbook|What this means|Repository)>`)

func checkSlackPost(r *http.Request, body []byte) (slackPost, error) {
	var post slackPost
	inert := func(text string) error {
		return require(!strings.ContainsAny(slackMarkup.ReplaceAllString(text, ""), "<>&"), "a mention, a link or a broken escape")
	}
	errs := []error{json.Unmarshal(body, &post), require(strings.HasPrefix(r.Header.Get("Content-Type"), "application/json"), "not JSON")}
	errs = append(errs, inert(post.Text), require(post.Text != "" && length(post.Text) <= 40000 && len(post.Blocks) <= 50, "invalid_payload"))
	total := 0
	for _, block := range post.Blocks {
		texts := block.Elements
		if block.Type == "section" {
			texts = []*slackPostText{block.Text}
		}
		errs = append(errs, require(len(texts) > 0 && len(texts) <= 10 && (block.Type == "section") == (block.Text != nil), "invalid_blocks"))
		for _, text := range texts {
			total += length(text.Text)
			errs = append(errs, inert(text.Text), require(text.Verbatim && text.Text != "" && length(text.Text) <= 3000, "invalid text"))
		}
	}
	return post, errors.Join(append(errs, require(total <= 13000, "msg_blocks_too_long"))...)
}

func slackWebhookRules(w http.ResponseWriter, r *http.Request, body []byte) error {
	post, err := checkSlackPost(r, body)
	answer(http.StatusOK, "", "ok")(w, r)
	return errors.Join(err, require(post.Channel == "" && post.Thread == "" && r.Header.Get("Authorization") == "", "a bot's fields"))
}

func slackBotRules() rules {
	var posted []string
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		post, err := checkSlackPost(r, body)
		posted = append(posted, fmt.Sprintf("1700000000.%05d0", len(posted)+1))
		answer(http.StatusOK, "", `{"ok":true,"ts":"`+posted[len(posted)-1]+`"}`)(w, r)
		return errors.Join(err,
			require(r.URL.Path == "/chat.postMessage", "unknown_method"),
			require(r.Header.Get("Authorization") == "Bearer "+botToken, "invalid_auth"),
			require(post.Channel == "#releases", "channel_not_found"),
			require(post.Thread == "" || slices.Contains(posted, post.Thread), "thread_not_found"))
	}
}

func teamsRules(w http.ResponseWriter, _ *http.Request, body []byte) error {
	var post struct {
		Type        string
		Attachments []struct {
			ContentType string
			Content     struct {
				Type, Version string
				Body          []struct{ Type string }
			}
		}
	}
	w.WriteHeader(http.StatusAccepted)
	if err := json.Unmarshal(body, &post); err != nil || post.Type != "message" || len(post.Attachments) != 1 {
		return errors.Join(err, errors.New("not a message with one attachment"))
	}
	card := post.Attachments[0].Content
	return errors.Join(
		require(len(body) <= 28000, "too large"),
		require(post.Attachments[0].ContentType == "application/vnd.microsoft.card.adaptive", "wrong content type"),
		require(card.Type == "AdaptiveCard" && card.Version == "1.4" && len(card.Body) > 0, "not a card"),
		require(!strings.Contains(string(body), `"TextBlock"`) && !strings.Contains(string(body), `"entities"`), "Markdown or mentions"))
}

func discordRules(_ http.ResponseWriter, r *http.Request, body []byte) error {
	var post struct {
		Mentions struct{ Parse []string } `json:"allowed_mentions"`
		Embeds   []struct {
			Title, Description string
			Footer             struct{ Text string }
			Fields             []struct{ Name, Value string }
		}
	}
	if err := json.Unmarshal(body, &post); err != nil || len(post.Embeds) != 1 {
		return errors.Join(err, errors.New("not one embed"))
	}
	embed := post.Embeds[0]
	total := length(embed.Title + embed.Description + embed.Footer.Text)
	for _, field := range embed.Fields {
		if total += length(field.Name + field.Value); field.Name == "" || field.Value == "" || length(field.Name) > 256 || length(field.Value) > 1024 {
			return errors.New("invalid field")
		}
	}
	return errors.Join(
		require(r.URL.Query().Get("wait") == "true" && r.URL.Query().Get("thread_id") == "7", "wrong query"),
		require(post.Mentions.Parse != nil && len(post.Mentions.Parse) == 0, "mentions are allowed"),
		require(length(embed.Title) <= 256 && length(embed.Description) <= 4096 && len(embed.Fields) <= 25 && total <= 6000, "too long"))
}

func cloudEventRules(_ http.ResponseWriter, r *http.Request, body []byte) error {
	var event struct {
		SpecVersion, ID, Source, Type string
		Time                          time.Time
		Data                          struct{ Name string }
	}
	err := json.Unmarshal(body, &event)
	return errors.Join(err,
		require(strings.HasPrefix(r.Header.Get("Content-Type"), "application/cloudevents+json") && len(body) <= 64<<10, "not structured, or too large"),
		require(event.SpecVersion == "1.0" && event.ID == r.Header.Get("Webhook-Id") && event.Source != "", "attributes are missing"),
		require(event.Type == "dev.gavel.experiment."+strings.ToLower(event.Data.Name), "wrong type"))
}

func signedCloudEventRules(w http.ResponseWriter, r *http.Request, body []byte) error {
	id, timestamp := r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	mac := hmac.New(sha256.New, []byte(signingKey))
	_, _ = fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return errors.Join(err, cloudEventRules(w, r, body),
		require(id != "" && !strings.Contains(id, "."), "bad id"),
		require(time.Since(time.Unix(seconds, 0)).Abs() < 5*time.Minute, "stale"),
		require(r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), "bad signature"))
}
