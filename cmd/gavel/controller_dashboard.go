package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gavel-judge/gavel/internal/dashboard"
)

// dashboardFlags are the controller's.
type dashboardFlags struct{ address, url string }

func (f *dashboardFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.address, "dashboard-address", dashboard.DefaultAddress, "host:port at which to serve the dashboard, or empty for none")
	cmd.Flags().StringVar(&f.url, "dashboard-url", "", "`URL` at which people reach the dashboard; notifications link to it")
}

func (f *dashboardFlags) check() error {
	if _, _, err := net.SplitHostPort(f.address); err != nil && f.address != "" {
		return fmt.Errorf("--dashboard-address: %q is not host:port, such as %s", f.address, dashboard.DefaultAddress)
	}
	u, err := url.Parse(f.url)
	if f.url != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(f.url, "?#")) {
		return errors.New("--dashboard-url: give an http or https address with no password and no query, such as https://gavel.example.com")
	}
	return nil
}

// link is the notifier's pattern for the pages of a kind.
func (f *dashboardFlags) link(kind string) string {
	if f.url == "" {
		return ""
	}
	return strings.TrimRight(f.url, "/") + "/" + kind + "/{namespace}/{name}"
}

func (f *dashboardFlags) addTo(mgr manager.Manager, store *storeFlags, scope dashboard.Scope) error {
	if f.address == "" {
		return nil
	}
	histories, err := store.histories()
	if err != nil {
		return err
	}
	source := dashboard.Cluster{Live: mgr.GetAPIReader(), Cache: mgr.GetCache(), Covers: scope, Histories: histories}
	return mgr.Add(onEveryReplica(func(ctx context.Context) {
		server, err := dashboard.Listen(f.address, source)
		if err == nil {
			if server.PublicURL = f.url; !server.Private() {
				mgr.GetLogger().Info(noLogin, "address", f.address)
			}
			mgr.GetLogger().Info("Serving the dashboard", "url", server.URL())
			err = server.Serve(ctx)
		}
		if err != nil {
			mgr.GetLogger().Error(err, "Rollouts go on without the dashboard")
		}
	}))
}

// onEveryReplica is work that needs no Lease, and whose failure must not stop the manager.
type onEveryReplica func(context.Context)

func (work onEveryReplica) Start(ctx context.Context) error {
	work(ctx)
	return nil
}

func (onEveryReplica) NeedLeaderElection() bool { return false }
