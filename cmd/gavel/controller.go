package main

import (
	"fmt"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/gavel-judge/gavel/cmd/internal/wire"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/controller"
	"github.com/gavel-judge/gavel/internal/cli"
)

type controllerFlags struct {
	prometheus prometheusFlags
	webhooks   webhookFlags
	logLevel   string
}

func newController(g *globals) *cobra.Command {
	flags := &controllerFlags{}
	cmd := &cobra.Command{
		Use:   "controller --prometheus-url URL",
		Short: "Run the service that judges Experiments and shifts their traffic",
		Long: `Controller runs every Experiment and AutoPromotion of the cluster until it is stopped.
Its CRDs are in deploy/crds/. With -o json it logs JSON.`,
		Args: cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runController(cmd, g, flags) },
	}
	flags.prometheus.bind(cmd)
	flags.webhooks.bind(cmd)
	cmd.Flags().StringVar(&flags.logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func runController(cmd *cobra.Command, g *globals, flags *controllerFlags) error {
	logger, err := newLogger(cmd, g.output, flags.logLevel)
	if err != nil {
		return err
	}
	provider, err := flags.prometheus.open()
	if err != nil {
		return err
	}
	hooks, err := flags.webhooks.read(cmd, g)
	if err != nil {
		return err
	}
	mgr, err := newManager(g, logger)
	if err != nil {
		return err
	}
	options := controller.Options{Routers: wire.Router, Objects: controller.NewStore(mgr), Provider: provider}
	options.Gates, options.Notify = hooks.options(mgr.GetAPIReader())
	if err = controller.Add(cmd.Context(), mgr, options); err == nil {
		err = autopromotion.Add(mgr, autopromotion.Options{Routers: options.Routers, Objects: options.Objects})
	}
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w; install Gavel's CRDs with `kubectl apply -f deploy/crds/`", err)
	} else if err != nil {
		return err
	}
	return mgr.Start(cmd.Context())
}

func newManager(g *globals, logger logr.Logger) (manager.Manager, error) {
	config, err := g.kube.Config()
	if err != nil {
		return nil, err
	}
	scheme, err := cli.Scheme()
	if err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{Scheme: scheme, Logger: logger, Metrics: metricsserver.Options{BindAddress: "0"}})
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
