package prometheus_test

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gavel-judge/gavel/providers/prometheus"
)

func TestAConfigurationIsReadAsPeopleSaveIt(t *testing.T) {
	const text = "---\r\n# The store.\r\nurl: http://127.0.0.1:1\r\n\r\ntimeout: 5s\r\nreplica_labels: []\r\n---\r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, content := range list(text, "\ufeff"+text, utf16, `{"url": "http://127.0.0.1:1", "timeout": "5s", "replica_labels": []}`) {
		cfg, err := prometheus.LoadConfig(newFolder(t).write("store.yaml", content))
		if err != nil || cfg.URL != "http://127.0.0.1:1" || cfg.Timeout != 5*time.Second || cfg.ReplicaLabels == nil {
			t.Errorf("%q: got %+v, %v", content, cfg, err)
		}
	}
}

func TestAConfigurationsAliasesAndNestedSettingsAreRead(t *testing.T) {
	cfg, err := prometheus.LoadConfig(newFolder(t).write("store.yaml", `
tls_config: &tls {min_version: TLS13}
proxy_url: http://127.0.0.1:2
http_headers: {X-Team: {values: [a]}}
basic_auth:
oauth2: {client_id: a, token_url: "http://127.0.0.1:3", tls_config: {<<: *tls, server_name: b}}`))
	if http := cfg.HTTP; err != nil || http.ProxyURL.Port() != "2" || http.BasicAuth != nil ||
		http.HTTPHeaders.Headers["X-Team"].Values[0] != "a" || http.OAuth2.TLSConfig.MinVersion.String() != "TLS13" {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestABadConfigurationIsRefusedWithoutItsSecrets(t *testing.T) {
	const address = "url: http://127.0.0.1:1\n"
	for settings, want := range map[string]string{
		"":                              "holds no settings",
		secret:                          "line 1: expected fields",
		address + "---\n" + address:     "several YAML documents",
		address + address:               "line 2: mapping key",
		strings.Repeat("# \n", 400_000): "larger than the limit",
		"tenant: a":                     "url: the address of Prometheus is required",
		"url: prometheus:9090":          "url: it is not an http",
		"url: http://a:" + secret + "%@127.0.0.1":                  "url: it is not an http",
		"url: http://a:1/" + secret + "@127.0.0.1":                 "needs escaping",
		"url: http://a:" + secret + "@127.0.0.1\nbasic_auth: {}":   "keep one",
		address + "basic_auth: {pasword: " + secret + "}":          `line 2: unknown field "pasword"; did you mean`,
		address + "password: " + secret:                            "another level",
		address + "basic_auth: " + secret:                          "line 2: expected fields",
		address + "bearer_token: *" + secret:                       "unknown anchor",
		address + "proxy_url: http://a:" + secret + "%@b":          "proxy_url",
		address + "basic_auth:\n  password: !" + secret:            "line 3: YAML takes a word that starts with !",
		address + "timeout: 30":                                    "line 2: expected a duration",
		address + "tls_config: {min_version: " + secret + "}":      "line 2: expected a version such as TLS12 for min_version",
		address + "http_headers: {A: {secrets: " + secret + "}}":   "line 2: expected a list for secrets",
		address + "tls_confg:\n  ca: a":                            `line 2: unknown field "tls_confg"; did you mean "tls_config"?`,
		address + "basic_auth: {<<: {password: [" + secret + "]}}": "line 2: expected text for password",
		address + "tenant: !!int " + secret:                        "line 2: expected text for tenant",
		address + "tls_config: {ca: " + secret + ", ca_file: b}":   "at most one of ca",
		address + "lookback: -5m":                                  "lookback: ",
		address + "max_series: -1":                                 "max_series: ",
		address + "store: cortex":                                  `store: "cortex" is not`,
		address + "store: victoriametrics\ntenant: a":              "in the URL",
		address + `tenant: "a\nb: c"`:                              "tenant: ",
		address + "follow_redirects: true":                         "never followed",
		address + "bearer_token_file: absent":                      "authorization: open ",
		address + "bearer_token_file: marked":                      "no byte order mark",
		address + "tls_config: {ca_file: marked}":                  "CA",
		address + "bearer_token: a\nsigv4: {region: a}":            "cannot be combined",
		address + "google_id_token: {credentials_file: marked}":    "audience is required",
	} {
		f := newFolder(t)
		f.write("marked", "\ufeff"+secret)
		cfg, err := prometheus.LoadConfig(f.write("store.yaml", settings))
		if err == nil {
			_, err = prometheus.New(cfg)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.80q: got %v, want %q", settings, err, want)
		}
	}
}
