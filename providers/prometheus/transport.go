package prometheus

import (
	"errors"
	"fmt"
	"net/http"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/credentials/idtoken"
	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	"golang.org/x/net/http/httpguts"

	"github.com/gavel-judge/gavel/providers"
)

// transport builds the chain that adds credentials and the tenant to a request.
func (c *Config) transport() (http.RoundTripper, error) {
	if err := c.HTTP.Validate(); err != nil {
		return nil, err
	}
	if err := c.checkCredentialFiles(); err != nil {
		return nil, err
	}
	authorized := c.HTTP.Authorization != nil || c.HTTP.BasicAuth != nil || c.HTTP.OAuth2 != nil
	next, err := config.NewRoundTripperFromConfig(c.HTTP, "gavel", config.WithUserAgent("gavel"))
	if err != nil {
		return nil, err
	}
	// This empty entry is not sent, and lets net/http repeat a query if an idle connection
	// was closed under it. It is added after signing, since a signature would cover it.
	next = headerTransport{next, func(r *http.Request) error {
		r.Header["Idempotency-Key"] = nil
		return nil
	}}
	if c.SigV4 != nil {
		if authorized || c.GoogleIDToken != nil {
			return nil, errors.New("sigv4: it cannot be combined with other credentials")
		}
		if err = c.SigV4.Validate(); err == nil {
			next, err = sigv4.NewSigV4RoundTripper(c.SigV4, next)
		}
		if err != nil {
			return nil, fmt.Errorf("sigv4: %w", err)
		}
	}
	if c.GoogleIDToken != nil {
		if next, err = c.GoogleIDToken.transport(next, authorized); err != nil {
			return nil, fmt.Errorf("google_id_token: %w", err)
		}
	}
	return c.withTenant(next)
}

func (c *Config) withTenant(next http.RoundTripper) (http.RoundTripper, error) {
	headers := map[Store][]string{
		"": {"X-Scope-OrgID", "THANOS-TENANT"}, Prometheus: {"X-Scope-OrgID"}, Mimir: {"X-Scope-OrgID"}, Thanos: {"THANOS-TENANT"},
	}[c.Store]
	switch {
	case c.Tenant == "":
		return next, nil
	case headers == nil:
		return nil, errors.New("tenant: VictoriaMetrics takes it in the URL, as in /select/TENANT/prometheus")
	case !httpguts.ValidHeaderFieldValue(c.Tenant):
		return nil, errors.New("tenant: it holds a character that a header cannot")
	}
	return headerTransport{next, func(r *http.Request) error {
		for _, name := range headers {
			r.Header.Set(name, c.Tenant)
		}
		return nil
	}}, nil
}

// transport leaves Authorization to the store's own credentials, if it has any.
func (g GoogleIDToken) transport(next http.RoundTripper, authorized bool) (http.RoundTripper, error) {
	if g.Audience == "" {
		return nil, errors.New("audience is required: the OAuth client ID of the proxy")
	}
	identity, err := g.identity()
	if err != nil {
		return nil, err
	}
	header := "Authorization"
	if authorized {
		header = "Proxy-Authorization"
	}
	return headerTransport{next, func(r *http.Request) error {
		token, err := identity.Token(r.Context())
		if refusal := new(auth.Error); errors.As(err, &refusal) && refusal.Response != nil {
			// Its own text holds the token server's whole reply.
			return fmt.Errorf("%w: the request for a Google ID token got status %d", providers.ErrAuthentication, refusal.Response.StatusCode)
		}
		if err != nil {
			return fmt.Errorf("%w: no Google ID token: %w", providers.ErrAuthentication, err)
		}
		r.Header.Set(header, "Bearer "+token.Value)
		return nil
	}}, nil
}

func (g GoogleIDToken) identity() (*auth.Credentials, error) {
	options := &idtoken.Options{Audience: g.Audience}
	if g.CredentialsFile == "" {
		return idtoken.NewCredentials(options)
	}
	// Given a file that it cannot read, NewCredentials would quietly use the machine's own identity.
	key, err := readCredential(g.CredentialsFile)
	if err != nil {
		return nil, err
	}
	return idtoken.NewCredentialsFromJSON(credentials.ServiceAccount, []byte(key), options)
}

// headerTransport sets headers on a copy of each request.
type headerTransport struct {
	next http.RoundTripper
	set  func(*http.Request) error
}

func (t headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if err := t.set(request); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(request)
}
