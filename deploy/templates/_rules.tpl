{{/* What the controller may do where it watches. It deletes no route, and lists no Secret. */}}
{{- define "gavel.controllerRules" -}}
{{- $rbac := .Values.rbac -}}
# AutoPromotions create Experiments, and delete old ones.
- {apiGroups: [gavel.dev], resources: [experiments], verbs: [get, list, watch, patch, create, delete]}
- {apiGroups: [gavel.dev], resources: [autopromotions], verbs: [get, list, watch, patch]}
- {apiGroups: [gavel.dev], resources: [experiments/status, autopromotions/status], verbs: [update]}
- {apiGroups: [gavel.dev], resources: [rolloutpolicies], verbs: [get, list, watch]}
- {apiGroups: [gavel.dev], resources: [rolloutpolicies/status], verbs: [patch]}
# A RolloutPolicy selects namespaces by their labels. A Role can grant only a get, of its own namespace.
- {apiGroups: [""], resources: [namespaces], verbs: [{{ if .Values.namespaces }}get{{ else }}list, watch{{ end }}]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [""], resources: [pods, services], verbs: [get, list, watch]}
# A gate or a webhook may call a Service whose endpoints are its own namespace's pods.
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
{{- if $rbac.scaleDown }}
- {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
{{- end }}
{{- if $rbac.workloads }}
# A release holds a Deployment and copies it. An admission policy narrows each of these writes.
- {apiGroups: [apps], resources: [deployments], verbs: [patch, create, delete]}
- {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch, delete]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [patch]}
- {apiGroups: [""], resources: [services], verbs: [create]}
{{- if or (has "istio" $rbac.routers) (has "gatewayAPI" $rbac.routers) (has "emissary" $rbac.routers) }}
- {apiGroups: [networking.istio.io], resources: [destinationrules], verbs: [create]}
{{- end }}
{{- if has "emissary" $rbac.routers }}
- {apiGroups: [getambassador.io], resources: [mappings], verbs: [create]}
{{- end }}
{{- if has "ingressNginx" $rbac.routers }}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create]}
{{- end }}
# The checks look at what the pods need, and at what selects them.
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
- apiGroups: [security.istio.io]
  resources: [authorizationpolicies, peerauthentications, requestauthentications]
  verbs: [get, list, watch]
- {apiGroups: [networking.istio.io], resources: [sidecars], verbs: [get, list, watch]}
- {apiGroups: [gateway.networking.k8s.io], resources: [backendtlspolicies], verbs: [list]}
- {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [list]}
{{- end }}
{{- if or $rbac.scaleDown $rbac.workloads }}
# Pods stay while a route of any kind leads to them, and a release finds its own route.
- {apiGroups: [networking.istio.io], resources: [virtualservices, destinationrules], verbs: [list, watch]}
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes, grpcroutes, tlsroutes, tcproutes], verbs: [list, watch]}
- {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
- {apiGroups: [getambassador.io], resources: [mappings], verbs: [list, watch]}
- {apiGroups: [traefik.io], resources: [ingressroutes, ingressroutetcps, traefikservices], verbs: [list, watch]}
- {apiGroups: [route.openshift.io], resources: [routes], verbs: [list, watch]}
- {apiGroups: [projectcontour.io], resources: [httpproxies], verbs: [list, watch]}
{{- end }}
{{- if $rbac.secrets }}
- {apiGroups: [""], resources: [secrets], verbs: [get]{{ with $rbac.secretNames }}, resourceNames: {{ toJson . }}{{ end }}}
{{- end }}
{{- if has "istio" $rbac.routers }}
- {apiGroups: [networking.istio.io], resources: [virtualservices, destinationrules], verbs: [get, list, watch, patch]}
- {apiGroups: [networking.istio.io], resources: [gateways], verbs: [get, list, watch]}
{{- end }}
{{- if has "gatewayAPI" $rbac.routers }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes, grpcroutes, tcproutes, tlsroutes]
  verbs: [get, list, watch, patch]
- {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [get, list, watch]}
- {apiGroups: [inference.networking.k8s.io], resources: [inferencepools], verbs: [get, list, watch]}
{{- end }}
{{- if has "ingressNginx" $rbac.routers }}
# An admission policy keeps the writes to canary Ingresses.
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, patch]}
{{- if not .Values.namespaces }}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [get, list, watch]}
{{- end }}
{{- end }}
{{- if has "knative" $rbac.routers }}
- {apiGroups: [serving.knative.dev], resources: [services], verbs: [get, list, watch, patch]}
- {apiGroups: [serving.knative.dev], resources: [revisions], verbs: [get, list, watch]}
{{- end }}
{{- if has "kserve" $rbac.routers }}
- {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [get, list, watch, patch]}
# KServe keeps the revision that serves in the status alone.
- {apiGroups: [serving.kserve.io], resources: [inferenceservices/status], verbs: [patch]}
# In Standard mode, KServe's own route shows whether a percentage takes effect.
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, list, watch]}
# `gavel rollback` returns only to a revision that is ready.
- {apiGroups: [serving.knative.dev], resources: [revisions], verbs: [get, list, watch]}
{{- end }}
{{- if has "seldon" $rbac.routers }}
- {apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [get, list, watch, patch]}
{{- end }}
{{- if has "emissary" $rbac.routers }}
- {apiGroups: [getambassador.io], resources: [mappings], verbs: [get, list, watch, patch]}
# These decide which Mappings form a group, and the names of their clusters.
- {apiGroups: [getambassador.io], resources: [hosts, modules, consulresolvers], verbs: [get, list, watch]}
{{- else if has "istio" $rbac.routers }}
# The checks look for an edge proxy that bypasses the VirtualService.
- {apiGroups: [getambassador.io], resources: [mappings], verbs: [get, list, watch]}
{{- end }}
{{- end }}

{{- define "gavel.viewRules" -}}
- {apiGroups: [gavel.dev], resources: [experiments, autopromotions, rolloutpolicies], verbs: [get, list, watch]}
{{- if .Values.rbac.workloads }}
# `gavel wait` reads which template a Deployment has now.
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
{{- end }}
{{- end }}

{{- define "gavel.steerRules" -}}
{{ include "gavel.viewRules" . }}
- {apiGroups: [gavel.dev], resources: [experiments, autopromotions], verbs: [patch]}
{{- end }}

{{- define "gavel.editRules" -}}
{{ include "gavel.viewRules" . }}
- {apiGroups: [gavel.dev], resources: [experiments, autopromotions], verbs: [create, update, patch, delete]}
{{- end }}
