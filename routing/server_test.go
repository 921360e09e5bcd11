package routing_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gavel-judge/gavel/internal/testserver/kubetest"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/cluster"
	"github.com/gavel-judge/gavel/routing/internal/fixture"
)

var (
	running     *kubetest.Server
	startServer = sync.OnceValue(func() (err error) {
		running, err = kubetest.Start(kubetest.Options{GatewayAPI: true, ModelServers: true, CRDs: []string{"testdata/crds"}})
		return err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if running != nil {
		if err := running.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	os.Exit(code)
}

// onServer puts objects in a fresh namespace of the real API server.
func onServer(t *testing.T, objects string) (routing.Target, routing.Store) {
	t.Helper()
	if err := startServer(); err != nil {
		t.Fatal(err)
	}
	target := fixture.Target()
	target.Namespace = running.Namespace(t)
	running.Apply(t, target.Namespace, objects)
	return target, cluster.NewStore(running.Client, running.Client)
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "conformance", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
