package prometheus

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/common/config"
)

// credential is a secret that is given in place or in a file.
type credential struct {
	field  string
	inline config.Secret
	file   string
}

func (c *Config) credentials() []credential {
	var all []credential
	if a := c.HTTP.Authorization; a != nil {
		all = append(all, credential{"authorization", a.Credentials, a.CredentialsFile})
	}
	if b := c.HTTP.BasicAuth; b != nil {
		all = append(all, credential{"basic_auth", b.Password, b.PasswordFile})
	}
	if o := c.HTTP.OAuth2; o != nil {
		all = append(all, credential{"oauth2", o.ClientSecret, o.ClientSecretFile})
	}
	if c.HTTP.HTTPHeaders == nil {
		return all
	}
	for _, header := range c.HTTP.HTTPHeaders.Headers {
		for _, secret := range header.Secrets {
			all = append(all, credential{field: "http_headers", inline: secret})
		}
		for _, file := range header.Files {
			all = append(all, credential{field: "http_headers", file: file})
		}
	}
	return all
}

// checkCredentialFiles finds at the start what would otherwise show only as a refusal of every query.
func (c *Config) checkCredentialFiles() error {
	for _, credential := range c.credentials() {
		if credential.file == "" {
			continue
		}
		if _, err := readCredential(credential.file); err != nil {
			return fmt.Errorf("%s: %w", credential.field, err)
		}
	}
	return nil
}

func readCredential(file string) (string, error) {
	content, err := os.ReadFile(file)
	text := strings.TrimSpace(string(content))
	switch {
	case err != nil:
		return "", err
	case text == "":
		return "", fmt.Errorf("%s is empty", file)
	case !utf8.ValidString(text) || strings.ContainsAny(text, "\ufeff\x00"):
		return "", fmt.Errorf("%s is sent as it is, so save it as UTF-8 with no byte order mark", file)
	}
	return text, nil
}

// secrets returns the credentials as they now are, in the forms that a server might echo.
func (c *Config) secrets() []string {
	var secrets []string
	for _, credential := range c.credentials() {
		stored, _ := readCredential(credential.file)
		secret := cmp.Or(stored, string(credential.inline))
		if b := c.HTTP.BasicAuth; b != nil {
			secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(b.Username+":"+secret)))
		}
		secrets = append(secrets, secret)
	}
	return secrets
}
