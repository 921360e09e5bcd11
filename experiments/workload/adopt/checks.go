package adopt

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// checkDeployment reports what keeps two versions from running side by side, or from being judged.
func (s *survey) checkDeployment(ctx context.Context) {
	name, pod := s.deployment.Name, s.deployment.Spec.Template.Spec
	if s.deployment.Labels[v1alpha1.CopyOfLabel] != "" || s.podLabels()[v1alpha1.VersionLabel] != "" {
		s.refuse(codeIsCopy, "Deployment %s is a copy that Gavel made, or has the labels of one; name the original", name)
	}
	if s.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		s.refuse(codeRecreateStrategy, "Deployment %s has the strategy Recreate, which says that two versions must not "+
			"run at once; use RollingUpdate if they may", name)
	}
	const clash = "which pods of both versions cannot share on a node, and where no route divides requests"
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, port := range container.Ports {
			if port.HostPort != 0 && !pod.HostNetwork {
				s.refuse(codeHostPort, "container %s listens on host port %d, %s; reach it through a Service",
					container.Name, port.HostPort, clash)
			}
		}
	}
	if pod.HostNetwork {
		s.refuse(codeHostPort, "Deployment %s has hostNetwork, and so listens on its node's ports, %s; turn that off",
			name, clash)
	}
	for _, volume := range pod.Volumes {
		if why := s.exclusive(ctx, volume); why != "" {
			s.refuse(codeVolumeNotShareable, "volume %s is %s, so the copy cannot count on mounting it beside the "+
				"baseline; use a ReadWriteMany, ReadOnlyMany or ephemeral volume", volume.Name, why)
		}
	}
	var plain []string
	for _, c := range configsOf(pod) {
		if !hashed.MatchString(c.name) && c.name != "kube-root-ca.crt" {
			plain = append(plain, c.String())
		}
	}
	if len(plain) > 0 {
		s.warn(codeConfigInPlace, "both versions read %s, so an edit in place reaches both and cannot be judged; "+
			"put a hash of the content in the name", series(plain))
	}
}

// exclusive says why only one pod, or the pods of one node, can mount a volume.
func (s *survey) exclusive(ctx context.Context, volume corev1.Volume) string {
	v := volume.VolumeSource
	if v.PersistentVolumeClaim != nil {
		name := v.PersistentVolumeClaim.ClaimName
		object, err := s.objects.Get(ctx, claimKind, s.deployment.Namespace, name)
		if s.failed(claimKind.Kind, err) {
			return ""
		}
		modes := decode[corev1.PersistentVolumeClaimSpec](s, object, "spec").AccessModes
		readers := slices.Contains(modes, corev1.ReadOnlyMany) &&
			(v.PersistentVolumeClaim.ReadOnly || !slices.Contains(modes, corev1.ReadWriteOnce))
		if len(modes) == 0 || readers || slices.Contains(modes, corev1.ReadWriteMany) {
			return ""
		}
		return fmt.Sprintf("the %s claim %s", modes[0], name)
	}
	// Of the block devices, these four can be attached to several nodes that only read.
	if v.AWSElasticBlockStore != nil || v.AzureDisk != nil || v.Cinder != nil || v.VsphereVolume != nil ||
		v.PhotonPersistentDisk != nil || v.ScaleIO != nil || v.StorageOS != nil || v.Flocker != nil ||
		v.GCEPersistentDisk != nil && !v.GCEPersistentDisk.ReadOnly || v.RBD != nil && !v.RBD.ReadOnly ||
		v.ISCSI != nil && !v.ISCSI.ReadOnly || v.FC != nil && !v.FC.ReadOnly {
		return "a disk that one node attaches"
	}
	return ""
}
