package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/dashboard"
	"github.com/gavel-judge/gavel/internal/steering"
)

const noLogin = "the dashboard has no login, and other machines can reach this address"

func newDashboard(g *globals) *cobra.Command {
	var store storeFlags
	var address string
	var everywhere bool
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Serve the dashboard on this machine, from a kubeconfig",
		Long: `Dashboard serves live, read-only pages of a namespace's Experiments and AutoPromotions,
until it is stopped. With a metrics store it also draws how the evidence grew.`,
		Example:           "  gavel dashboard -A --prometheus-url http://localhost:9090",
		Args:              cli.Args(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			source, err := clusterSource(cmd, g, &store, everywhere)
			if err != nil {
				return err
			}
			return serveDashboard(cmd, g, address, source)
		},
	}
	store.bind(cmd)
	cmd.Flags().StringVar(&address, "address", dashboard.DefaultAddress, "host:port to listen on; port 0 takes any that is free")
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "show every namespace")
	return cmd
}

// clusterFlags are those by which the user chose a cluster, for the commands that are shown to reach the same one.
func clusterFlags(cmd *cobra.Command) (flags []string) {
	for _, name := range []string{"kubeconfig", "context"} {
		if flag := cmd.Flag(name); flag.Changed {
			flags = append(flags, "--"+name+"="+flag.Value.String())
		}
	}
	return flags
}

func clusterSource(cmd *cobra.Command, g *globals, store *storeFlags, everywhere bool) (source dashboard.Cluster, err error) {
	var namespace string
	if source.Live, namespace, err = g.connect(); err != nil {
		return source, err
	}
	if source.Covers.Cluster, source.Covers.Flags = g.kube.Context(), clusterFlags(cmd); everywhere {
		namespace = ""
	} else {
		source.Covers.Namespaces = []string{namespace}
	}
	if store.given() {
		if source.Histories, err = store.histories(); err != nil {
			return source, err
		}
	}
	// A cluster that cannot be read is better told here than on a page.
	_, err = steering.List(cmd.Context(), source.Live, namespace)
	return source, err
}

func serveDashboard(cmd *cobra.Command, g *globals, address string, source dashboard.Source) error {
	server, err := dashboard.Listen(address, source)
	if err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	if !server.Private() {
		remark(cmd, noLogin)
	}
	url := server.URL()
	err = g.output.Print(cmd.OutOrStdout(), map[string]string{"url": url}, "The dashboard is at "+url+"\n")
	if err != nil {
		return err
	}
	return server.Serve(cmd.Context())
}
