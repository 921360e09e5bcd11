// Package e2e holds the tests of the whole product: the built gavel program, a real
// kube-apiserver, a real Prometheus and real HTTP requests.
//
// A test asks the shared stack for a world, which is a namespace with a loopback mesh
// that Prometheus scrapes, and starts a rollout in it:
//
//	w := shared.newWorld(t)
//	w.istioService(healthy)
//	e := w.start(experiment()).endsAs(v1alpha1.Promoted)
//
// A test that stops servers, or runs controllers of its own, takes a stack from ownStack.
package e2e
