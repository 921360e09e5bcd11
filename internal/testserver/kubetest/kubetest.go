// Package kubetest runs a real kube-apiserver and etcd on loopback, for tests.
//
// Start one server in TestMain and give each test a namespace of its own.
// No pod runs, and no controller acts unless it is asked for. Tests set statuses themselves, or use clustertest.
package kubetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// patience is generous because tests share their machine.
const patience = 3 * time.Minute

// Options adds to what every server has: Gavel's CRDs, and those of Istio's routing kinds.
type Options struct {
	// GatewayAPI installs the standard channel's GatewayClass, Gateway, routes, ReferenceGrant and policies.
	GatewayAPI bool
	// ModelServers installs Knative's, KServe's, Seldon's and Emissary's kinds: the real CRDs
	// from the folder that GAVEL_TEST_CRDS names, or else small ones that keep any field.
	ModelServers bool
	// CRDs are further files or folders.
	CRDs []string
	// MutatingPolicies serves MutatingAdmissionPolicy, which Kubernetes 1.34 does only when asked.
	MutatingPolicies bool
	// Controllers runs kube-controller-manager, for Deployments, their autoscalers, quotas and garbage.
	Controllers bool
}

// Server is a running API server.
type Server struct {
	// Config and Kubeconfig, a file's path, give an administrator's access.
	Config     *rest.Config
	Kubeconfig string
	// Client is uncached, and knows the built-in types and Gavel's.
	Client client.Client

	env *envtest.Environment
	dir string
	// stopControllers is nil if none run.
	stopControllers func()
}

// Start starts a server. The caller stops it, after cancelling its informers.
func Start(options Options) (*Server, error) {
	log.SetLogger(logr.Discard())
	// envtest waits only a few seconds for the default namespace, which a busy machine can miss.
	for retries := 2; ; retries-- {
		s, err := start(options)
		if retries == 0 || !errors.Is(err, context.DeadlineExceeded) {
			return s, err
		}
	}
}

// StartFor starts a server for one test, and stops it when that ends.
func StartFor(t testing.TB, options Options) *Server {
	t.Helper()
	server, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func start(options Options) (*Server, error) {
	env, err := environment(options)
	if err != nil {
		return nil, err
	}
	s := &Server{env: env}
	if s.dir, err = os.MkdirTemp("", "kubetest"); err != nil {
		return nil, err
	}
	env.ControlPlane.GetAPIServer().CertDir = s.dir // so that its certificates outlast Halt
	if s.Config, err = env.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting kube-apiserver: %w", err), s.Stop())
	}
	if err = s.connect(); err == nil && options.Controllers {
		err = s.startControllers()
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// Stop ends the server and removes its files.
func (s *Server) Stop() error {
	if s.stopControllers != nil {
		s.stopControllers()
	}
	return errors.Join(s.env.Stop(), os.RemoveAll(s.dir))
}

// EtcdURL is where the server keeps its objects.
func (s *Server) EtcdURL() string { return s.env.ControlPlane.Etcd.URL.String() }

// Halt stops the API server, and leaves etcd running.
func (s *Server) Halt() error { return s.env.ControlPlane.GetAPIServer().Stop() }

// Resume starts a halted API server at the same address.
func (s *Server) Resume() error { return s.env.ControlPlane.GetAPIServer().Start() }

func environment(options Options) (*envtest.Environment, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	crds, err := readCRDs(root, options)
	if err != nil {
		return nil, err
	}
	existing := false // never a developer's own cluster, whatever the environment says
	env := &envtest.Environment{
		UseExistingCluster:       &existing,
		CRDInstallOptions:        envtest.CRDInstallOptions{CRDs: crds, MaxTime: patience},
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	env.ControlPlane.Etcd = &envtest.Etcd{}
	if env.ControlPlane.Etcd.Path, err = Program("etcd"); err != nil {
		return nil, err
	}
	api := env.ControlPlane.GetAPIServer()
	if api.Path, err = Program("kube-apiserver"); err != nil {
		return nil, err
	}
	api.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("service-cluster-ip-range", "127.96.0.0/16")
	if options.MutatingPolicies {
		api.Configure().
			Append("feature-gates", "MutatingAdmissionPolicy=true").
			Set("runtime-config", "admissionregistration.k8s.io/v1beta1=true")
	}
	return env, nil
}

func (s *Server) connect() error {
	scheme := runtime.NewScheme()
	err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	if s.Client, err = client.New(s.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	s.Kubeconfig = filepath.Join(s.dir, "kubeconfig")
	return os.WriteFile(s.Kubeconfig, s.env.KubeConfig, 0o600)
}
