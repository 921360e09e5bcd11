package prometheus

import (
	"fmt"
	"path/filepath"

	"github.com/prometheus/common/config"

	"github.com/gavel-judge/gavel/providers/internal/settings"
)

// LoadConfig reads a Config from a YAML file, and refuses fields that it does not know.
// Paths in the file are relative to its folder. New checks the rest, so that the URL may be set afterwards.
func LoadConfig(path string) (Config, error) {
	var cfg Config
	if err := settings.Load(path, &cfg); err != nil {
		return Config{}, err
	}
	if cfg.HTTP.FollowRedirects {
		return Config{}, fmt.Errorf("%s: follow_redirects: redirects are never followed, since the credentials would go along", path)
	}
	dir := filepath.Dir(path)
	cfg.HTTP.SetDirectory(dir)
	if g := cfg.GoogleIDToken; g != nil {
		g.CredentialsFile = config.JoinDir(dir, g.CredentialsFile)
	}
	return cfg, nil
}
