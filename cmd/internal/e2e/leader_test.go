//go:build unix

package e2e

import (
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

type replica struct {
	*process
	t               *testing.T
	metrics, probes string
}

func (w *world) startReplica() replica {
	r := replica{t: w.t, metrics: freeAddress(w.t).String(), probes: freeAddress(w.t).String()}
	r.process = w.ownController("--leader-elect", "--lease-namespace", w.namespace, "--metrics-address", r.metrics, "--probe-address", r.probes)
	awaitOK(w.t, r.probes, "/healthz", "ok")
	awaitOK(w.t, r.probes, "/readyz", "ok")
	return r
}

func (r replica) awaitLeading(value string) {
	r.t.Helper()
	awaitOK(r.t, r.metrics, "/metrics", `gavel_leader{shard="own"} `+value)
}

func (r replica) signal(s syscall.Signal) { noError(r.t, r.command.Process.Signal(s)) }

func (w *world) leaseHolder() string {
	var lease coordinationv1.Lease
	noError(w.t, w.client.Get(w.t.Context(), client.ObjectKey{Namespace: w.namespace, Name: "gavel-own"}, &lease))
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// The leader is frozen, as by a stalled node. It wakes believing in a weight that its successor has taken away.
func TestLeaderReplaced(t *testing.T) {
	w := shared.newWorld(t)
	s := w.istioService(healthy)
	route := w.record(w.get(virtualServiceKind, app))
	first := w.startReplica()
	first.awaitLeading("1")
	second := w.startReplica()
	r := w.start(inShard(ownShard, lingering()))
	awaitWeights(t, route, 0, 50)
	second.awaitLeading("0")

	first.signal(syscall.SIGSTOP)
	s.canary.Set(failing)
	ended := r.endsAs(v1alpha1.RolledBack)
	second.awaitLeading("1")
	successor := w.leaseHolder()
	first.signal(syscall.SIGCONT)
	awaitExit(t, first.process, 2, "lost the Lease")
	if holder := w.leaseHolder(); holder != successor {
		t.Errorf("the deposed leader gave the Lease of %s to %q", successor, holder)
	}
	awaitWeights(t, route, 0, 50, 0)
	if diff := cmp.Diff(ended.Status, w.stored().Status); diff != "" {
		t.Errorf("the status was written after the end:\n%s", diff)
	}

	second.signal(syscall.SIGTERM)
	awaitExit(t, second.process, 0, "")
	if holder := w.leaseHolder(); holder != "" {
		t.Errorf("after a shutdown, the Lease is still held by %s", holder)
	}
}
