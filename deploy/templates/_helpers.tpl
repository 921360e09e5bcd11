{{/* A Deployment's selector. It takes the root and a shard. */}}
{{- define "gavel.selector" -}}
app.kubernetes.io/name: gavel
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ printf "controller-%s" .shard | trimSuffix "-" }}
{{- end }}

{{/* The name of a shard's Deployment, Lease and disruption budget. It takes the root and a shard. */}}
{{- define "gavel.shardName" -}}
{{ printf "%s-%s" .root.Release.Name .shard | trimSuffix "-" | quote }}
{{- end }}

{{- define "gavel.labels" -}}
app.kubernetes.io/name: gavel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace, ending in its labels. */}}
{{- define "gavel.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "gavel.labels" . | nindent 2 }}
{{- end }}

{{- define "gavel.serviceAccount" -}}
{{ .Values.serviceAccount.name | default .Release.Name | quote }}
{{- end }}

{{- define "gavel.image" -}}
{{- with .Values.image }}
{{- $repository := required "set image.repository to where you have pushed the image" .repository }}
{{- if .digest }}{{ $repository }}@{{ .digest }}{{ else }}{{ $repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The controller's files, as a map. */}}
{{- define "gavel.files" -}}
{{- with .Values.prometheus.config }}
prometheus.yaml: {{ toYaml . | quote }}
{{- end }}
{{- with .Values.datadog.site }}
{{- $fixed := dict "site" . "api_key_file" "/etc/gavel/datadog/api-key" "app_key_file" "/etc/gavel/datadog/app-key" }}
datadog.yaml: {{ toYaml (merge $fixed $.Values.datadog.config) | quote }}
{{- end }}
{{- with .Values.notifications.shared }}
notifications.yaml: {{ toYaml (dict "notifications" .) | quote }}
{{- end }}
{{- end }}

{{/* The names of the shared notifications' Secrets, as a list. */}}
{{- define "gavel.sharedSecrets" -}}
{{- $names := list }}
{{- range $notification := .Values.notifications.shared }}
{{- range list "slack" "teams" "discord" "webhook" "alertmanager" "pagerDuty" }}
{{- $names = append $names (dig . "secretRef" "name" "" $notification) }}
{{- end }}
{{- end }}
{{- toYaml ($names | compact | uniq) }}
{{- end }}
