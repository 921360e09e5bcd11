package outbound

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

var errNotURL = errors.New("the url is not an http:// or https:// address")

// ErrNoAnswer marks a failure to read a Secret that says nothing of the Secret.
var ErrNoAnswer = errors.New("no answer from the cluster")

// Secret is the data of a Kubernetes Secret.
type Secret map[string][]byte

// Secrets reads a Secret.
type Secrets func(ctx context.Context, namespace, name string) (Secret, error)

// Read calls s, and names the Secret in its errors.
func (s Secrets) Read(ctx context.Context, namespace, name string) (Secret, error) {
	if s == nil {
		return nil, fmt.Errorf("the Secret %q cannot be read without a cluster", name)
	}
	secret, err := s(ctx, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %q: %w", name, err)
	}
	return secret, nil
}

// Text returns a key's value without the byte order mark and line end that a file may have given it.
func (s Secret) Text(key string) string {
	return strings.TrimSpace(strings.TrimPrefix(string(s[key]), "\ufeff"))
}

// Endpoint returns what the keys url, token and signingKey hold.
func (s Secret) Endpoint() Endpoint {
	return Endpoint{URL: s.Text("url"), Token: s.Text("token"), SigningKey: s.Text("signingKey")}
}

// EndpointFor is Endpoint for an address that an Experiment may have given too. A Secret's
// credentials go only to the address that it names itself:
// whoever wrote the Experiment may not be allowed to read them.
func (s Secret) EndpointFor(address string) (Endpoint, error) {
	switch own := s.Endpoint(); {
	case own.URL == "":
		return Endpoint{}, errors.New("the Secret has no url, and its credentials go only to the url that it names")
	case address != "" && address != own.URL:
		return Endpoint{}, errors.New("the url differs from the Secret's; set only one, or make them the same")
	default:
		return own, nil
	}
}

// Endpoint is an address with the credentials that belong to it.
type Endpoint struct {
	URL string
	// Token is sent as a bearer token.
	Token string
	// SigningKey holds one Standard Webhooks key, or several with white space between them.
	SigningKey string
}

// Validate reports what would keep any request from being sent.
func (e Endpoint) Validate() error {
	address, err := url.Parse(e.URL)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errNotURL
	}
	if strings.ContainsFunc(e.Token, unicode.IsControl) {
		return errors.New("the token holds a line break or another control character")
	}
	_, err = decodeKeys(e.SigningKey)
	return err
}

func decodeKeys(text string) ([][]byte, error) {
	const minKeyBytes = 24
	var keys [][]byte
	for field := range strings.FieldsSeq(text) {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(field, "whsec_"), "="))
		if err != nil || len(key) < minKeyBytes {
			return nil, fmt.Errorf("the signingKey is not whsec_ followed by at least %d bytes in base64", minKeyBytes)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// sign returns the Standard Webhooks signature header, with one signature for each key.
func sign(signingKey, id, timestamp string, body []byte) (string, error) {
	keys, err := decodeKeys(signingKey)
	var signatures []string
	for _, key := range keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return strings.Join(signatures, " "), err
}
