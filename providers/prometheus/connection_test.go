package prometheus_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/providers/prometheus"
)

const secret = "hunter2"

// folder holds a configuration file and the files that it names.
type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

func (f folder) write(name, content string) string {
	path := filepath.Join(f.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		f.Fatal(err)
	}
	return path
}

func (f folder) connect(settings string) providers.Source {
	f.Helper()
	cfg, err := prometheus.LoadConfig(f.write("store.yaml", settings))
	if err != nil {
		f.Fatal(err)
	}
	return open(f, cfg, providers.Query{Namespace: "empty", Metrics: list(errorRate)})
}

func (f folder) try(source providers.Source) error {
	_, err := source.Read(f.Context(), at(0), at(1))
	return err
}

// guarded stands before the real Prometheus, and admits the requests that a check accepts.
func guarded(t *testing.T, admit func(*http.Request) bool) http.HandlerFunc {
	next := forward(t)
	return func(w http.ResponseWriter, r *http.Request) {
		if !admit(r) {
			http.Error(w, fmt.Sprint("not ", r.Header), http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func hasHeader(name, value string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Header.Get(name) == value }
}

func TestCredentialsAndTenants(t *testing.T) {
	basic := hasHeader("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("gavel:"+secret)))
	tokens := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			http.Error(w, "wrong secret", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "granted", "token_type": "Bearer"}`)
	})
	for name, c := range map[string]struct {
		settings string
		admit    func(*http.Request) bool
	}{
		"a bearer token file": {"url: http://HOST\nauthorization: {credentials_file: secret}", hasHeader("Authorization", "Bearer "+secret)},
		"basic auth":          {"url: http://HOST\nbasic_auth: {username: gavel, password_file: secret}", basic},
		"a user in the URL":   {"url: http://gavel:SECRET@HOST/", basic},
		"OAuth2":              {"url: http://HOST\noauth2: {client_id: gavel, client_secret_file: secret, token_url: " + tokens + "}", hasHeader("Authorization", "Bearer granted")},
		"a header":            {"url: http://HOST\nhttp_headers: {X-Key: {files: [secret]}}", hasHeader("X-Key", secret)},
		"a Mimir tenant":      {"url: http://HOST\nstore: mimir\ntenant: SECRET", hasHeader("X-Scope-OrgID", secret)},
		"a Thanos tenant":     {"url: http://HOST\nstore: thanos\ntenant: SECRET", hasHeader("THANOS-TENANT", secret)},
	} {
		t.Run(name, func(t *testing.T) {
			f, host := newFolder(t), strings.TrimPrefix(serve(t, guarded(t, c.admit)), "http://")
			attempt := func(value string) error {
				f.write("secret", value+"\r\n")
				return f.try(f.connect(strings.NewReplacer("HOST", host, "SECRET", value).Replace(c.settings)))
			}
			if err := attempt(secret); err != nil {
				t.Errorf("with the right value: %v", err)
			}
			if err := attempt(secret + "x"); !errors.Is(err, providers.ErrAuthentication) || strings.Contains(err.Error(), secret) {
				t.Errorf("with a wrong value: %v", err)
			}
		})
	}
}

func TestARotatedTokenIsPickedUp(t *testing.T) {
	f := newFolder(t)
	file := f.write("token", "expired")
	source := f.connect("bearer_token_file: token\nurl: " + serve(t, guarded(t, hasHeader("Authorization", "Bearer fresh"))))
	f.write("token", "fresh")
	if err := f.try(source); err != nil {
		t.Error(err)
	}
	if err := errors.Join(os.Remove(file), f.try(source)); !errors.Is(err, providers.ErrAuthentication) {
		t.Errorf("with the file gone: %v", err)
	}
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func newKey(t *testing.T) (*rsa.PrivateKey, string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return key, pemOf("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))
}

func TestAPrivateCAAndAClientCertificate(t *testing.T) {
	key, keyPEM := newKey(t)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(forward(t))
	// In TLS 1.2 a refusal is part of the handshake, so the client always sees its cause.
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(), MaxVersion: tls.VersionTLS12}
	server.TLS.ClientCAs.AppendCertsFromPEM([]byte(pemOf("CERTIFICATE", certificate)))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	f := newFolder(t)
	f.write("ca.pem", pemOf("CERTIFICATE", server.Certificate().Raw))
	f.write("client.pem", pemOf("CERTIFICATE", certificate))
	f.write("client.key", keyPEM)
	attempt := func(tls string) error { return f.try(f.connect("url: " + server.URL + "\ntls_config: {" + tls + "}")) }
	if err := attempt("ca_file: ca.pem, cert_file: client.pem, key_file: client.key"); err != nil {
		t.Error(err)
	}
	if err := attempt("ca_file: ca.pem"); err == nil || !strings.Contains(err.Error(), "remote error: tls") {
		t.Errorf("without a certificate: %v", err)
	}
	if err := attempt("cert_file: client.pem, key_file: client.key"); err == nil || !strings.Contains(err.Error(), "x509") {
		t.Errorf("without the CA: %v", err)
	}
}

func TestSigV4(t *testing.T) {
	f := newFolder(t)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", f.write("aws", ""))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", f.write("aws", ""))
	address := serve(t, guarded(t, func(r *http.Request) bool {
		signature := r.Header.Get("Authorization")
		return strings.HasPrefix(signature, "AWS4-HMAC-SHA256 Credential=EXAMPLE/") &&
			strings.Contains(signature, "/eu-west-1/aps/aws4_request") && signedHeadersArrived(r, signature)
	}))
	if err := f.try(f.connect("url: " + address + "\ntenant: a\nsigv4: {region: eu-west-1, access_key: EXAMPLE, secret_key: " + secret + "}")); err != nil {
		t.Error(err)
	}
}

// signedHeadersArrived is false if a header was signed but not sent, which would void the signature.
func signedHeadersArrived(r *http.Request, signature string) bool {
	_, names, _ := strings.Cut(signature, "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	for name := range strings.SplitSeq(names, ";") {
		if name != "host" && r.Header.Get(name) == "" {
			return false
		}
	}
	return true
}

func TestAGoogleIDToken(t *testing.T) {
	encode := base64.RawURLEncoding.EncodeToString
	token := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Hour).Unix())) + ".c2ln"
	tokens := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, payload, _ := strings.Cut(r.FormValue("assertion"), ".")
		payload, _, _ = strings.Cut(payload, ".")
		if claims, _ := base64.RawURLEncoding.DecodeString(payload); !strings.Contains(string(claims), `"target_audience":"proxy"`) {
			http.Error(w, secret, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"id_token": %q}`, token)
	})
	f := newFolder(t)
	_, key := newKey(t)
	account, _ := json.Marshal(map[string]string{"type": "service_account", "client_email": "gavel@example.com", "private_key": key, "token_uri": tokens})
	f.write("key.json", string(account))
	attempt := func(header, audience, more string) error {
		address := serve(t, guarded(t, hasHeader(header, "Bearer "+token)))
		return f.try(f.connect("url: " + address + "\ngoogle_id_token: {credentials_file: key.json, audience: " + audience + "}\n" + more))
	}
	if err := attempt("Authorization", "proxy", ""); err != nil {
		t.Error(err)
	}
	if err := attempt("Proxy-Authorization", "proxy", "bearer_token: inner"); err != nil {
		t.Errorf("beside the store's own token: %v", err)
	}
	if err := attempt("Authorization", "other", ""); !errors.Is(err, providers.ErrAuthentication) || strings.Contains(err.Error(), secret) {
		t.Errorf("with a wrong audience: %v", err)
	}
}

func TestStoresAreAskedForWholeAnswers(t *testing.T) {
	for settings, want := range map[string]string{
		"":                        "dedup=true&deny_partial_response=1&latency_offset=1ms&max_source_resolution=0s&nocache=1&partial_response=false",
		"\nstore: thanos":         "dedup=true&max_source_resolution=0s&partial_response=false",
		"\nstore: mimir":          "",
		"?a=b\nstore: prometheus": "a=b",
	} {
		f := newFolder(t)
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			_ = r.ParseForm()
			r.Form.Del("query")
			r.Form.Del("time")
			if r.Form.Encode() != want || r.URL.Path != "/base/api/v1/query" {
				t.Errorf("%q: got %s with %s, want %s", settings, r.URL.Path, r.Form.Encode(), want)
			}
			fmt.Fprint(w, `{"status":"success","data":{"result":[]}}`)
		})
		if err := f.try(f.connect("url: " + address + "/base/" + settings)); err != nil {
			t.Error(err)
		}
	}
}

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
		"url: http://a:" + secret + "%@127.0.0.1":                "url: it is not an http",
		"url: http://a:1/" + secret + "@127.0.0.1":               "needs escaping",
		"url: http://a:" + secret + "@127.0.0.1\nbasic_auth: {}": "keep one",
		address + "basic_auth: {pasword: " + secret + "}":        `line 2: unknown field "pasword"; did you mean`,
		address + "password: " + secret:                          "another level",
		address + "basic_auth: " + secret:                        "line 2: expected fields",
		address + "bearer_token: *" + secret:                     "unknown anchor",
		address + "proxy_url: http://a:" + secret + "%@b":        "proxy_url",
		address + "timeout: 30":                                  "line 2: expected a duration",
		address + "lookback: -5m":                                "lookback: ",
		address + "max_series: -1":                               "max_series: ",
		address + "store: cortex":                                `store: "cortex" is not`,
		address + "store: victoriametrics\ntenant: a":            "in the URL",
		address + `tenant: "a\nb: c"`:                            "tenant: ",
		address + "follow_redirects: true":                       "never followed",
		address + "bearer_token_file: absent":                    "authorization: open ",
		address + "bearer_token_file: marked":                    "no byte order mark",
		address + "tls_config: {ca_file: marked}":                "CA",
		address + "bearer_token: a\nsigv4: {region: a}":          "cannot be combined",
		address + "google_id_token: {credentials_file: marked}":  "audience is required",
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
