package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/serve"
	"github.com/gavel-judge/gavel/internal/serve/advice"
)

const (
	serveTokenVariable = "GAVEL_SERVE_TOKEN"
	// minTokenLength refuses what can be guessed, and takes any generated token. Chosen.
	minTokenLength = 16
)

type serveFlags struct {
	store                       storeFlags
	listen, tokenFile, logLevel string
	rules                       []string
	maxSpan                     time.Duration
}

func newServe(g *globals) *cobra.Command {
	var s serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Judge for Argo Rollouts, Flagger or Kayenta over HTTP, moving no traffic",
		Long: `Serve answers other tools' questions about their rollouts:

  POST /argo          Argo Rollouts' web provider
  POST /flagger/HOOK  Flagger's confirm-traffic-increase, confirm-promotion and rollback hooks
  POST /judge         Kayenta's remote judge, which needs no metrics store

It keeps no state, so any replica can answer. Off loopback it needs a token.`,
		Example: "  gavel serve --prometheus-url http://localhost:9090 --rules examples/model-rollout.yaml",
		Args:    cli.Args(0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return s.run(cmd, g) },
	}
	s.store.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8090", "address to listen on")
	flags.StringVar(&s.tokenFile, "token-file", "", "file with the token that callers must send (default $"+serveTokenVariable+")")
	flags.StringArrayVar(&s.rules, "rules", nil, "Experiment file whose metrics and tolerances callers may ask for by its name; may be repeated")
	flags.DurationVar(&s.maxSpan, "max-span", 4*time.Hour, "how much of a rollout's past is read at most")
	flags.StringVar(&s.logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func (s *serveFlags) run(cmd *cobra.Command, g *globals) error {
	server, err := s.server(cmd)
	if err != nil {
		return err
	}
	if server.Log, err = newLogger(cmd, g.output, s.logLevel); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	web := &http.Server{
		Handler: server.Handler(), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: serve.Timeout, WriteTimeout: 2 * serve.Timeout,
	}
	server.Log.Info("Listening", "address", listener.Addr().String())
	cli.Linger(cmd.Context())
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-cmd.Context().Done():
	}
	// Answers under way are finished, within a pod's usual grace period.
	grace, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), 25*time.Second)
	defer cancel()
	return web.Shutdown(grace)
}

func (s *serveFlags) server(cmd *cobra.Command) (*serve.Server, error) {
	if s.maxSpan < 10*time.Minute || s.maxSpan > 24*time.Hour {
		return nil, errors.New("--max-span: must be from 10m to 24h")
	}
	token, err := s.token()
	if err != nil {
		return nil, err
	}
	server := &serve.Server{Token: token, Rules: map[string]*spec.Rules{}}
	for _, path := range s.rules {
		experiment, rules, err := manifest.Experiment(path, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		if err := s.store.validate(rules.Query("default", spec.NewRun(experiment.Spec))); err != nil {
			return nil, fmt.Errorf("%s: spec.%w", path, err)
		}
		if experiment.Name == "" || server.Rules[experiment.Name] != nil {
			return nil, fmt.Errorf("%s: metadata.name: callers ask for rules by name, so each file needs one of its own", path)
		}
		server.Rules[experiment.Name] = rules
	}
	if s.store.given() || len(s.rules) > 0 {
		provider, err := s.store.open()
		if err != nil {
			return nil, err
		}
		server.Adviser = &advice.Adviser{Provider: provider, Clock: clock.RealClock{}, MaxSpan: s.maxSpan}
	}
	return server, nil
}

func (s *serveFlags) token() (string, error) {
	host, _, err := net.SplitHostPort(s.listen)
	if err != nil {
		return "", fmt.Errorf("--listen: %w", err)
	}
	token := os.Getenv(serveTokenVariable)
	if s.tokenFile != "" {
		text, err := os.ReadFile(s.tokenFile)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		token = string(text)
	}
	switch token = strings.TrimSpace(token); {
	case token == "" && s.tokenFile == "" && serve.IsLoopback(host):
	case token == "" && s.tokenFile == "":
		return "", fmt.Errorf("--listen: %s is not loopback, so it needs a token; pass --token-file, or set %s", s.listen, serveTokenVariable)
	case len(token) < minTokenLength:
		return "", fmt.Errorf("the token must have at least %d characters; `openssl rand -hex 24` makes one", minTokenLength)
	}
	return token, nil
}
