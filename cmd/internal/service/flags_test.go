package service

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
)

func parse(t *testing.T, args ...string) *Flags {
	t.Helper()
	flags, set := &Flags{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Bind(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

func TestDefaultsFollowTheOtherFlags(t *testing.T) {
	flags := parse(t, "--namespaces=shop, ml", "--namespaces=shop", "--shard=blue")
	if err := flags.complete(cli.Kube{Namespace: "ads"}); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(flags.Namespaces, []string{"ads", "ml", "shop"}) || flags.leaseName != "gavel-blue" {
		t.Errorf("got the namespaces %q and the Lease %q", flags.Namespaces, flags.leaseName)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, arg := range []string{
		"--namespaces=", "--namespaces=shop,,ml", "--namespaces=shop;ml", "--shard=Blue", "--shard=a=b", "--lease-name=a/b",
		"--lease-duration=1s", "--lease-duration=5500ms", "--metrics-address=8080", "--probe-address=localhost", "--profile-address=6060",
	} {
		name, _, _ := strings.Cut(arg, "=")
		if err := parse(t, arg).complete(cli.Kube{}); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestElectionIsOnInThePodsOwnCluster(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "::1")
	t.Setenv("KUBERNETES_SERVICE_PORT", "443")
	own, other := &rest.Config{Host: "https://[::1]:443"}, &rest.Config{Host: "https://127.0.0.1:6443"}
	if !parse(t).elects(own) || parse(t).elects(other) {
		t.Error("the default does not follow the cluster")
	}
	if parse(t, "--leader-elect=false").elects(own) || !parse(t, "--leader-elect").elects(other) {
		t.Error("the flag does not overrule the default")
	}
}
