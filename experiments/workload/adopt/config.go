package adopt

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/gavel-judge/gavel/internal/finding"
)

// ConfigMissing is the code of the findings of MissingConfig.
const ConfigMissing = "ConfigMissing"

// hashed matches a name that ends in Kustomize's hash, or in eight or more hexadecimal digits, as of a checksum.
var hashed = regexp.MustCompile(`[-.]([2456789bcdfghkmt]{10}|[0-9a-f]{8,})$`)

// config is a ConfigMap or a Secret that pods read.
type config struct {
	kind, name string
	optional   bool
}

func (c config) String() string { return c.kind + " " + c.name }

func configsOf(pod corev1.PodSpec) (configs []config) {
	add := func(kind, name string, optional *bool) {
		configs = append(configs, config{kind, name, ptr.Deref(optional, false)})
	}
	for _, volume := range pod.Volumes {
		if source := volume.ConfigMap; source != nil {
			add("ConfigMap", source.Name, source.Optional)
		}
		if source := volume.Secret; source != nil {
			add("Secret", source.SecretName, source.Optional)
		}
		for _, projected := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source := projected.ConfigMap; source != nil {
				add("ConfigMap", source.Name, source.Optional)
			}
			if source := projected.Secret; source != nil {
				add("Secret", source.Name, source.Optional)
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range container.EnvFrom {
			if source := from.ConfigMapRef; source != nil {
				add("ConfigMap", source.Name, source.Optional)
			}
			if source := from.SecretRef; source != nil {
				add("Secret", source.Name, source.Optional)
			}
		}
		for _, variable := range container.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if source := from.ConfigMapKeyRef; source != nil {
				add("ConfigMap", source.Name, source.Optional)
			}
			if source := from.SecretKeyRef; source != nil {
				add("Secret", source.Name, source.Optional)
			}
		}
	}
	return configs
}

// MissingConfig warns of each ConfigMap and Secret that the serving pods need in order to start, and that is gone.
// exists is asked once about each, by the kind "ConfigMap" or "Secret".
func MissingConfig(
	ctx context.Context, exists func(ctx context.Context, kind, name string) (bool, error), pod corev1.PodSpec,
) ([]finding.Finding, error) {
	needed := keep(configsOf(pod), func(c config) bool { return !c.optional })
	slices.SortFunc(needed, func(a, b config) int { return strings.Compare(a.String(), b.String()) })
	var findings []finding.Finding
	for _, c := range slices.Compact(needed) {
		found, err := exists(ctx, c.kind, c.name)
		if err != nil {
			return nil, fmt.Errorf("looking for %s: %w", c, err)
		}
		if !found {
			findings = append(findings, finding.Finding{Code: ConfigMissing, Severity: finding.Warning,
				Message: fmt.Sprintf("the serving pods need %s, which is gone, so no new one of them can start; "+
					"put it back, and keep it from being pruned until a release has ended", c)})
		}
	}
	return findings, nil
}
