// Package secrets reads the Secrets of gates and notifications. It reads one at
// a time, so that the controller needs no right to list them.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/outbound"
	"github.com/gavel-judge/gavel/internal/formats/textfile"
)

// sharedLabel opens a Secret beside the controller's own to Experiments.
const sharedLabel = "gavel.dev/for-experiments"

// ForController reads the Secrets that the operator names.
func ForController(cluster client.Reader) outbound.Secrets {
	return reader(cluster, func(*corev1.Secret) error { return nil })
}

// ForExperiments reads the Secrets that Experiments name. An Experiment chooses what
// is sent with a token, so it gets none that may be the cluster's or the controller's.
func ForExperiments(cluster client.Reader, controllerNamespace string) outbound.Secrets {
	return reader(cluster, func(s *corev1.Secret) error {
		credentials := len(s.Data["token"])+len(s.Data["signingKey"])+len(s.Data["routingKey"]) > 0
		switch {
		case s.Type == corev1.SecretTypeServiceAccountToken:
			return errors.New("it is a service account's token, which Gavel sends nowhere")
		case s.Namespace == controllerNamespace && credentials && s.Labels[sharedLabel] != "true":
			return fmt.Errorf("it is in the controller's namespace and may be the controller's own; if it is not, label it %s=true", sharedLabel)
		}
		return nil
	})
}

func reader(cluster client.Reader, permit func(*corev1.Secret) error) outbound.Secrets {
	return func(ctx context.Context, namespace, name string) (outbound.Secret, error) {
		var secret corev1.Secret
		if err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", outbound.ErrNoAnswer, err)
		}
		if err := permit(&secret); err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
}

// InFolder reads Secrets as they are mounted: a folder for each, with a file for each key.
func InFolder(dir string) outbound.Secrets {
	return func(_ context.Context, _, name string) (outbound.Secret, error) {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
		secret := outbound.Secret{}
		for _, key := range []string{"url", "token", "signingKey", "apiURL", "routingKey"} {
			value, err := readFile(filepath.Join(dir, name, key))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			secret[key] = value
		}
		return secret, nil
	}
}

func readFile(path string) ([]byte, error) {
	file, err := textfile.Open(path, nil)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, corev1.MaxSecretSize))
}
