package deploy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/providers/datadog"
)

func TestDatadogValuesBecomeItsSettings(t *testing.T) {
	all := documents(t, "--set", "prometheus.url=,datadog.site=datadoghq.eu,datadog.secretName=keys",
		"--set", "datadog.config.tags={kube_cluster_name:eu-1}")
	text := strings.Join(all, "")
	for _, part := range []string{
		"--datadog-config=/etc/gavel/config/datadog.yaml", "mountPath: /etc/gavel/datadog", "secretName: keys",
	} {
		if !strings.Contains(text, part) {
			t.Errorf("the controller lacks %s", part)
		}
	}
	path := filepath.Join(t.TempDir(), "datadog.yaml")
	for _, document := range all {
		var secret struct{ Data map[string][]byte }
		if yaml.Unmarshal([]byte(document), &secret) == nil && secret.Data["datadog.yaml"] != nil {
			if err := os.WriteFile(path, secret.Data["datadog.yaml"], 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	c, err := datadog.LoadConfig(path)
	if err != nil || c.Site != "datadoghq.eu" || c.AppKeyFile != "/etc/gavel/datadog/app-key" ||
		!slices.Equal(c.Tags, []string{"kube_cluster_name:eu-1"}) {
		t.Errorf("got %+v and %v", c, err)
	}
}
