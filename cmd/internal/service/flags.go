// Package service sets up the process in which Gavel's controllers run:
// its namespaces, its Lease, its probes and its metrics endpoint.
package service

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

const (
	leaderElectFlag = "leader-elect"
	// A Lease holds whole seconds, and a shorter one leaves no time to renew it.
	shortestLease = 3 * time.Second
)

// Flags are the settings of the process. Open completes them.
type Flags struct {
	// Namespaces are those to watch. None means all.
	Namespaces []string
	// Shard is the value of the shard label that this process serves.
	Shard string

	metricsAddress, probeAddress string
	profileAddress               string
	elect                        bool
	leaseNamespace, leaseName    string
	leaseDuration                time.Duration
	set                          *pflag.FlagSet
}

// Bind adds the flags to a command's.
func (f *Flags) Bind(set *pflag.FlagSet) {
	f.set = set
	set.StringSliceVar(&f.Namespaces, "namespaces", nil, "namespaces to watch, with that of -n (default all)")
	set.StringVar(&f.Shard, "shard", "", "run only what has the label "+v1alpha1.ShardLabel+" with this value (default what has none)")
	set.StringVar(&f.metricsAddress, "metrics-address", "", "host:port at which to serve /metrics (default none)")
	set.StringVar(&f.probeAddress, "probe-address", "", "host:port at which to serve /healthz and /readyz (default none)")
	set.StringVar(&f.profileAddress, "profile-address", "", "host:port at which to serve Go's profiles under /debug/pprof/, with no login (default none)")
	set.BoolVar(&f.elect, leaderElectFlag, false, "work only while holding a Lease, so that replicas can stand by (default true in a pod)")
	set.StringVar(&f.leaseNamespace, "lease-namespace", "", "namespace of the Lease (default the pod's, or the context's)")
	set.StringVar(&f.leaseName, "lease-name", "", "name of the Lease (default gavel, or gavel-SHARD)")
	set.DurationVar(&f.leaseDuration, "lease-duration", 15*time.Second, "how long a standby waits for a silent leader")
}

// complete checks the flags, and fills in the defaults that need no cluster.
func (f *Flags) complete(kube cli.Kube) error {
	if f.set.Changed("namespaces") && len(f.Namespaces) == 0 {
		// An empty variable in a script must not widen the controller to the whole cluster.
		return errors.New("--namespaces is empty; leave it out to watch all namespaces")
	}
	if kube.Namespace != "" {
		f.Namespaces = append(f.Namespaces, kube.Namespace)
	}
	var faults []error
	for i, namespace := range f.Namespaces {
		f.Namespaces[i] = strings.TrimSpace(namespace)
		faults = append(faults, checkName("--namespaces", f.Namespaces[i], validation.IsDNS1123Label))
	}
	slices.Sort(f.Namespaces)
	f.Namespaces = slices.Compact(f.Namespaces)

	if f.leaseName != "" {
		faults = append(faults, checkName("--lease-name", f.leaseName, validation.IsDNS1123Subdomain))
	} else {
		f.leaseName = strings.TrimSuffix("gavel-"+f.Shard, "-")
	}
	if f.Shard != "" {
		faults = append(faults, checkName("--shard", f.Shard, validation.IsDNS1123Label))
	}
	if f.leaseDuration < shortestLease || f.leaseDuration%time.Second != 0 {
		faults = append(faults, fmt.Errorf("--lease-duration: %s is not a whole number of seconds, of at least %s", f.leaseDuration, shortestLease))
	}
	return errors.Join(append(faults,
		checkAddress("--metrics-address", f.metricsAddress),
		checkAddress("--probe-address", f.probeAddress),
		checkAddress("--profile-address", f.profileAddress),
	)...)
}

func checkName(flag, name string, faults func(string) []string) error {
	if len(faults(name)) > 0 {
		return fmt.Errorf("%s: %.80q is not a Kubernetes name, of lower-case letters, digits and '-'", flag, name)
	}
	return nil
}

func checkAddress(flag, address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil && address != "" {
		return fmt.Errorf("%s: %q is not host:port, such as :8080", flag, address)
	}
	return nil
}

// elects says whether to hold a Lease: as the flag says, else when the cluster is the one that this process runs in.
func (f *Flags) elects(config *rest.Config) bool {
	if f.set.Changed(leaderElectFlag) {
		return f.elect
	}
	return config.Host == "https://"+net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
}
