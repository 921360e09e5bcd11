package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// Kube holds kubectl's flags for reaching a cluster.
type Kube struct {
	kubeconfig, context string
	// Namespace is the -n flag as given. See NamespaceOr.
	Namespace string
}

// Bind adds the flags to a command and its subcommands.
func (k *Kube) Bind(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "path to the kubeconfig file")
	flags.StringVar(&k.context, "context", "", "kubeconfig context to use")
	flags.StringVarP(&k.Namespace, "namespace", "n", "", "namespace to work in")
}

func (k *Kube) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.context})
}

// Config finds the cluster as kubectl does, or from inside a pod.
func (k *Kube) Config() (*rest.Config, error) {
	config, err := k.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1 // the API server's own fairness does this better
	return config, nil
}

// Context names the kubeconfig's context in use. It is empty where there is none.
func (k *Kube) Context() string {
	config, _ := k.loader().RawConfig() // Config reports a file that cannot be read
	return cmp.Or(k.context, config.CurrentContext)
}

// NamespaceOr returns the namespace that a file names, else the flag's, else the context's.
// As with kubectl, a file and a flag must not disagree.
func (k *Kube) NamespaceOr(inFile string) (string, error) {
	switch {
	case inFile != "" && k.Namespace != "" && inFile != k.Namespace:
		return "", errors.New("the file's namespace, " + inFile + ", is not that of -n " + k.Namespace)
	case inFile != "" || k.Namespace != "":
		return cmp.Or(inFile, k.Namespace), nil
	}
	namespace, _, err := k.loader().Namespace()
	if clientcmd.IsEmptyConfig(err) {
		return "default", nil
	}
	return namespace, err
}

// Client connects to the cluster, with no cache.
func (k *Kube) Client() (client.WithWatch, error) {
	config, err := k.Config()
	if err != nil {
		return nil, err
	}
	scheme, err := Scheme()
	if err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// Scheme knows Kubernetes's own kinds and Gavel's.
func Scheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}
