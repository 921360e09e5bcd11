package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestKubectlRunsGavelAsAPlugin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"kubectl-gavel", "kubectl_complete-gavel"} {
		noError(t, os.Symlink(gavelPath, filepath.Join(dir, name)))
	}
	for args, want := range map[string]string{
		"gavel status --help":  "kubectl gavel status",
		"__complete gavel app": "approve",
	} {
		kubectl := exec.CommandContext(t.Context(), "kubectl", strings.Fields(args)...)
		kubectl.Env = append(os.Environ(), "PATH="+dir, "KUBECONFIG="+os.DevNull)
		if output, err := kubectl.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("kubectl %s: %v; want %q in:\n%s", args, err, want, output)
		}
	}
}
