package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/controller"
)

const (
	// connectTimeout bounds each request of the first look at the cluster.
	connectTimeout = 20 * time.Second
	// shutdownTimeout leaves time to release the Lease within a pod's usual grace period.
	shutdownTimeout = 15 * time.Second
)

// Service is a manager to which controllers can be added before Run.
type Service struct {
	manager.Manager
	// lease is nil without leader election.
	lease *lease
}

// Open checks that the cluster is fit for Gavel, and returns a Service on it.
func Open(ctx context.Context, kube cli.Kube, flags *Flags, logger logr.Logger) (*Service, error) {
	if err := flags.complete(kube); err != nil {
		return nil, err
	}
	if flags.profileAddress == "" {
		runtime.MemProfileRate = 0 // nobody could read the profile
	}
	config, err := kube.Config()
	if err != nil {
		return nil, err
	}
	options, err := flags.managerOptions(logger)
	if err != nil {
		return nil, err
	}
	if err := checkCluster(ctx, config, client.Options{Scheme: options.Scheme}, flags.Namespaces); err != nil {
		return nil, err
	}
	s := &Service{}
	if flags.elects(config) {
		if s.lease, err = openLease(ctx, kube, config, flags); err != nil {
			return nil, err
		}
		s.lease.configure(&options)
		config.Wrap(s.lease.fence)
	}
	if s.Manager, err = manager.New(config, options); err != nil {
		return nil, err
	}
	return s, errors.Join(s.AddHealthzCheck("alive", healthz.Ping), s.AddReadyzCheck("cache", s.synced))
}

// Lease returns nil without leader election.
func (s *Service) Lease() controller.Lease {
	if s.lease == nil {
		return nil
	}
	return s.lease
}

// Run works until the context ends or the Lease is lost, which is an error.
func (s *Service) Run(ctx context.Context) error {
	if s.lease == nil {
		return s.Start(ctx)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(s.lease.term, stop)
	err := s.Start(ctx)
	s.lease.lingering.Wait() // a manager that has lost the election waits for nothing
	return cmp.Or(context.Cause(s.lease.term), err)
}

func (f *Flags) managerOptions(logger logr.Logger) (manager.Options, error) {
	scheme, err := cli.Scheme()
	options := manager.Options{
		Scheme: scheme, Logger: logger, MapperProvider: newMapper,
		Metrics:                 metricsserver.Options{BindAddress: cmp.Or(f.metricsAddress, "0")},
		HealthProbeBindAddress:  f.probeAddress,
		PprofBindAddress:        f.profileAddress,
		GracefulShutdownTimeout: new(shutdownTimeout),
		Cache:                   cache.Options{DefaultTransform: trim},
	}
	if len(f.Namespaces) > 0 {
		options.Cache.DefaultNamespaces = map[string]cache.Config{}
	}
	for _, namespace := range f.Namespaces {
		options.Cache.DefaultNamespaces[namespace] = cache.Config{}
	}
	return options, err
}

// trim drops what nothing reads from the manager's cache. Of Deployments and AutoPromotions that leaves what shows a
// change, and whose it is.
// Routes, which are in another cache, keep their managed fields: those name the writer that reverts them.
func trim(object any) (any, error) {
	if m, is := object.(*metav1.PartialObjectMetadata); is {
		m.ObjectMeta = metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion, Labels: m.Labels}
	}
	return cache.TransformStripManagedFields()(object)
}

// synced makes a replica ready once it could take over. A standby is ready too, or an upgrade would never end.
func (s *Service) synced(request *http.Request) error {
	informer, err := s.GetCache().GetInformer(request.Context(), &v1alpha1.Experiment{}, cache.BlockUntilSynced(false))
	if err == nil && !informer.HasSynced() {
		return errors.New("the Experiments have not been listed yet")
	}
	return err
}

// checkCluster finds the faults on which a manager would wait for ever, or fail with less to say.
func checkCluster(ctx context.Context, config *rest.Config, options client.Options, namespaces []string) error {
	config = rest.CopyConfig(config)
	config.Timeout = connectTimeout
	c, err := client.New(config, options)
	if err != nil {
		return err
	}
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		for _, list := range []client.ObjectList{&v1alpha1.ExperimentList{}, &v1alpha1.AutoPromotionList{}} {
			switch err := c.List(ctx, list, client.InNamespace(namespace), client.Limit(1)); {
			case meta.IsNoMatchError(err):
				return fmt.Errorf("the cluster at %s lacks Gavel's CRDs; install them with `kubectl apply --server-side -f deploy/crds/`", config.Host)
			case apierrors.IsForbidden(err):
				return fmt.Errorf("%w; grant it the chart's role, or pass --namespaces with those in which it has that role", err)
			case apierrors.IsUnauthorized(err):
				return fmt.Errorf("the cluster at %s refuses the credentials: %w", config.Host, err)
			case err != nil:
				return fmt.Errorf("cannot reach the cluster at %s: %w", config.Host, err)
			}
		}
	}
	return nil
}
