package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/gavel-judge/gavel/internal/demo/mesh"
	"github.com/gavel-judge/gavel/internal/testserver/clustertest"
)

var practice = flag.String("practice", "", "keep the tutorial's cluster up for a person, and write its shell settings to this file")

// The tutorial's further images.
const missingTag, slowTag = "1.3", "1.4"

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// landmarks are the parts of the output that carry the story, and are the same in every run.
	landmarks = regexp.MustCompile(`exit status \d|[A-Z][a-z]+ (?:back )?(?:at|from) \d+%|serves, and|and serves|Nothing found|Fail\b`)
)

// TestTutorial types each command of the tutorial. The real output must have the landmarks of the output that it shows.
func TestTutorial(t *testing.T) {
	tm := newTeam(t)
	settings := tm.practiceCluster()
	if *practice != "" {
		keepUp(t, settings)
		return
	}
	page, err := os.ReadFile("../../../docs/tutorial.md")
	noError(t, err)
	blocks := consoleBlock.FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	for _, block := range blocks {
		for _, typed := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			line, shown, _ := strings.Cut(typed, "\n")
			shell := tm.command("timeout", fmt.Sprint(patience.Seconds()), "sh", "-ec", settings+line)
			shell.Dir = "../../.."
			output, err := shell.CombinedOutput()
			t.Logf("$ %s\n%s", line, output)
			noError(t, err)
			for _, want := range landmarks.FindAllString(shown, -1) {
				if !strings.Contains(string(output), want) {
					t.Fatalf("the output lacks %q", want)
				}
			}
		}
	}
}

// practiceCluster runs the tutorial's service under load, and returns the settings for a shell that works on it.
func (tm *team) practiceCluster() string {
	kubelet := tm.runPods(clustertest.Network{})
	kubelet.Set(repository+missingTag, clustertest.Image{Waiting: "ImagePullBackOff"})
	kubelet.Set(repository+slowTag, clustertest.Image{Behavior: mesh.Behavior{Latency: 3 * healthy.Latency}})
	tm.applyExample("tutorial/cluster.yaml")
	tm.awaitPods(4, firstTag)
	tm.steadyLoad(tm.istioProxy(mesh.Caller{Service: reviews}))

	config, err := clientcmd.LoadFromFile(tm.kube.Kubeconfig)
	noError(tm.t, err)
	config.Contexts[config.CurrentContext].Namespace = tm.namespace
	dir := tm.t.TempDir()
	noError(tm.t, clientcmd.WriteToFile(*config, filepath.Join(dir, "kubeconfig")))
	return fmt.Sprintf("export KUBECONFIG='%[1]s/kubeconfig' KUBECACHEDIR='%[1]s/cache' GAVEL_PROMETHEUS_URL=%[2]s\nexport PATH='%[3]s:%[4]s':\"$PATH\"\n",
		dir, tm.prometheus.URL, filepath.Dir(gavelPath), os.Getenv("KUBEBUILDER_ASSETS"))
}

func keepUp(t *testing.T, settings string) {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	noError(t, os.WriteFile(*practice, []byte(settings), 0o600))
	defer os.Remove(*practice)
	fmt.Printf("The practice cluster runs until you press Ctrl-C. In another terminal, run:\n\n    . %s\n\n", *practice)
	<-ctx.Done()
}
