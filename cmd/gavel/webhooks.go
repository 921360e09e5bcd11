package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/gates"
	"github.com/gavel-judge/gavel/experiments/notify"
	"github.com/gavel-judge/gavel/experiments/outbound"
	"github.com/gavel-judge/gavel/experiments/outbound/secrets"
	"github.com/gavel-judge/gavel/experiments/outbound/services"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

// maxClusterName holds an EKS cluster's ARN, and leaves a title room for the rest.
const maxClusterName = 160

// webhookFlags are the controller's settings for gates and notifications.
type webhookFlags struct {
	allow, private                  []string
	useProxy                        bool
	notifications, secretsDir, link string
	cluster, runbook                string
}

func (f *webhookFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.allow, "webhook-allow", nil,
		"hosts, *.domains and CIDR ranges that Experiments' gates and notifications may call, "+
			"beside public addresses and their own namespace's Services")
	flags.StringSliceVar(&f.private, "webhook-private", nil,
		"CIDR ranges that look public and are not to count as such, as when pods have global IPv6 addresses")
	flags.BoolVar(&f.useProxy, "webhook-use-proxy", false, "send gates and notifications through HTTPS_PROXY and HTTP_PROXY, except to NO_PROXY")
	flags.StringVar(&f.notifications, "notifications", "", "YAML `file` of destinations that are told of every Experiment")
	flags.StringVar(&f.secretsDir, "notifications-secrets-dir", "",
		"`folder` with the Secrets of --notifications as NAME/KEY files (default: the controller's namespace)")
	flags.StringVar(&f.link, "notifications-link", "", "`URL` that messages link to, in which {namespace} and {name} stand for the Experiment's")
	flags.StringVar(&f.cluster, "cluster-name", "", "`name` of this cluster in messages and pages")
	flags.StringVar(&f.runbook, "runbook-url", notify.DefaultRunbook, "`URL` of Gavel's runbook, to whose entries messages link")
}

// webhooks are the flags, read and checked.
type webhooks struct {
	webhookFlags
	policy outbound.Policy
	shared []v1alpha1.Notification
	// home is the namespace of the controller's own Secrets, if it has any.
	home string
}

func (f *webhookFlags) read(cmd *cobra.Command, g *globals) (w webhooks, err error) {
	w.webhookFlags = *f
	if w.policy, err = outbound.ParsePolicy(f.allow); err != nil {
		return w, fmt.Errorf("--webhook-allow: %w", err)
	}
	for _, text := range f.private {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return w, fmt.Errorf("--webhook-private: %q is not a CIDR range", text)
		}
		w.policy.Private = append(w.policy.Private, prefix)
	}
	if err := (outbound.Endpoint{URL: f.link}).Validate(); f.link != "" && err != nil {
		return w, fmt.Errorf("--notifications-link: %w", err)
	}
	if err := (outbound.Endpoint{URL: f.runbook}).Validate(); err != nil {
		return w, fmt.Errorf("--runbook-url: %w", err)
	}
	if len(f.cluster) > maxClusterName || printable.Line(f.cluster) != f.cluster {
		return w, fmt.Errorf("--cluster-name: must be one printable line of at most %d characters", maxClusterName)
	}
	if f.notifications != "" {
		if w.shared, err = manifest.Notifications(f.notifications, cmd.InOrStdin()); err != nil {
			return w, fmt.Errorf("--notifications: %w", err)
		}
	}
	if f.secretsDir != "" {
		if f.notifications == "" {
			return w, errors.New("--notifications-secrets-dir needs --notifications")
		} else if _, err := os.ReadDir(f.secretsDir); err != nil {
			return w, fmt.Errorf("--notifications-secrets-dir: %w", err)
		}
	}
	inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != ""
	if w.home = os.Getenv("POD_NAMESPACE"); w.home == "" && (inPod || len(w.shared) > 0 && f.secretsDir == "") {
		w.home, err = g.kube.NamespaceOr("")
	}
	return w, err
}

func (w webhooks) options(cluster client.Reader) (gates.Options, notify.Options) {
	var proxy outbound.Proxy
	if w.useProxy {
		proxy = http.ProxyFromEnvironment
	}
	shared := notify.Shared{
		Notifications: w.shared, Namespace: w.home,
		Secrets: secrets.ForController(cluster), Client: outbound.NewClient(outbound.OperatorPolicy(), proxy),
	}
	if w.secretsDir != "" {
		shared.Secrets = secrets.InFolder(w.secretsDir)
	}
	w.policy.Services = services.In(cluster)
	guarded, tenants := outbound.NewClient(w.policy, proxy), secrets.ForExperiments(cluster, w.home)
	return gates.Options{Client: guarded, Secrets: tenants}, notify.Options{
		Client: guarded, Secrets: tenants, Shared: shared, Link: w.link, Cluster: w.cluster, Runbook: w.runbook,
	}
}
