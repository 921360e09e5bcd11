package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/cmd/internal/service"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/controller"
	"github.com/gavel-judge/gavel/experiments/policy/watch"
	"github.com/gavel-judge/gavel/experiments/wire"
	"github.com/gavel-judge/gavel/internal/dashboard"
)

// gcPercent trades CPU against memory. At 20, collecting garbage took nearly half of a busy controller's time.
const gcPercent = 50

type controllerFlags struct {
	store     storeFlags
	webhooks  webhookFlags
	dashboard dashboardFlags
	service   service.Flags
	logLevel  string
}

func newController(g *globals) *cobra.Command {
	flags := &controllerFlags{}
	cmd := &cobra.Command{
		Use:   "controller --prometheus-url URL",
		Short: "Run the service that judges Experiments and shifts their traffic",
		Long: `Controller runs every Experiment and AutoPromotion of the cluster, or of some namespaces, until it is stopped.
Its CRDs are in deploy/crds/. With -o json it logs JSON.`,
		Args: cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runController(cmd, g, flags) },
	}
	flags.store.bind(cmd)
	flags.webhooks.bind(cmd)
	flags.dashboard.bind(cmd)
	flags.service.Bind(cmd.Flags())
	cmd.Flags().StringVar(&flags.logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func runController(cmd *cobra.Command, g *globals, flags *controllerFlags) error {
	logger, err := newLogger(cmd, g.output, flags.logLevel)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	provider, err := flags.store.open()
	if err != nil {
		return err
	}
	hooks, err := flags.webhooks.read(cmd, g)
	if err != nil {
		return err
	}
	if err := flags.dashboard.check(); err != nil {
		return err
	}
	mgr, err := service.Open(cmd.Context(), g.kube, &flags.service, logger)
	if err != nil {
		return err
	}
	objects, err := controller.NewStore(cmd.Context(), mgr, flags.service.Namespaces)
	if err != nil {
		return err
	}
	options := controller.Options{Routers: wire.Router, Objects: objects, Provider: provider, Shard: flags.service.Shard, Metrics: metrics.Registry}
	options.Gates, options.Notify = hooks.options(mgr.GetAPIReader())
	options.Lease = mgr.Lease()
	options.Notify.Lost = controller.CountLost(options.Metrics, options.Shard)
	options.Notify.Link = cmp.Or(options.Notify.Link, flags.dashboard.link("experiments"))
	options.Notify.AutoLink = flags.dashboard.link("autopromotions")
	shown := dashboard.Scope{Cluster: options.Notify.Cluster, Namespaces: flags.service.Namespaces}
	if err := flags.dashboard.addTo(mgr, &flags.store, shown); err != nil {
		return err
	}
	options.Policies, err = watch.Start(cmd.Context(), mgr.GetConfig(), logger, hooks.home, flags.service.Namespaces)
	if err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(options.Policies.Answer)); err != nil {
		return err
	}
	if err := controller.Add(cmd.Context(), mgr, options); err != nil {
		return err
	}
	scheduled := autopromotion.Options{Routers: options.Routers, Objects: objects, Provider: provider, Notify: options.Notify, Shard: options.Shard}
	scheduled.Policies = options.Policies
	if err := autopromotion.Add(mgr, scheduled); err != nil {
		return err
	}
	cli.Linger(cmd.Context())
	return mgr.Run(cmd.Context())
}

func newLogger(cmd *cobra.Command, output cli.Output, levelName string) (logr.Logger, error) {
	level, err := zapcore.ParseLevel(levelName)
	if err != nil {
		return logr.Logger{}, fmt.Errorf("--log-level: %w", err)
	}
	fields := zap.NewProductionEncoderConfig()
	fields.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewConsoleEncoder(fields)
	if output.JSON {
		encoder = zapcore.NewJSONEncoder(fields)
	}
	logger := zapr.NewLogger(zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(cmd.ErrOrStderr())), level)))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	return logger, nil
}
