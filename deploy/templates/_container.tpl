{{/* The controller's arguments. It takes the root and a shard. */}}
{{- define "gavel.args" -}}
{{- $values := .root.Values -}}
- controller
- --output={{ $values.log.format }}
- --log-level={{ $values.log.level }}
- --metrics-address=:8080
- --probe-address=:8081
- --leader-elect
- --lease-name={{ include "gavel.shardName" . | trimAll "\"" }}
- --lease-duration={{ $values.leaseDuration }}
{{- with .shard }}
- --shard={{ . }}
{{- end }}
{{- with $values.namespaces }}
- --namespaces={{ join "," . }}
{{- end }}
{{- if $values.prometheus.config }}
- --prometheus-config=/etc/gavel/config/prometheus.yaml
{{- end }}
{{- if $values.datadog.site }}
- --datadog-config=/etc/gavel/config/datadog.yaml
{{- end }}
{{- if ne $values.dashboard.address "127.0.0.1:8686" }}
- {{ printf "--dashboard-address=%s" $values.dashboard.address | quote }}
{{- end }}
{{- with $values.dashboard.url }}
- {{ printf "--dashboard-url=%s" . | quote }}
{{- end }}
{{- with $values.webhooks.allow }}
- {{ printf "--webhook-allow=%s" (join "," .) | quote }}
{{- end }}
{{- with $values.webhooks.private }}
- {{ printf "--webhook-private=%s" (join "," .) | quote }}
{{- end }}
{{- if $values.webhooks.useProxy }}
- --webhook-use-proxy
{{- end }}
{{- if $values.notifications.shared }}
- --notifications=/etc/gavel/config/notifications.yaml
{{- end }}
{{- if include "gavel.sharedSecrets" .root | fromYamlArray }}
- --notifications-secrets-dir=/etc/gavel/secrets
{{- end }}
{{- with $values.notifications.link }}
- {{ printf "--notifications-link=%s" . | quote }}
{{- end }}
{{- with $values.notifications.runbookURL }}
- {{ printf "--runbook-url=%s" . | quote }}
{{- end }}
{{- with $values.clusterName }}
- {{ printf "--cluster-name=%s" . | quote }}
{{- end }}
{{- range $values.args }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* The Secrets that the pod mounts, as a list. */}}
{{- define "gavel.mounts" -}}
{{- if include "gavel.files" . }}
- {name: config, path: /etc/gavel/config, secret: {secretName: {{ .Release.Name }}-config}}
{{- end }}
{{- with .Values.prometheus.secretName }}
- {name: prometheus, path: /etc/gavel/prometheus, secret: {secretName: {{ quote . }}}}
{{- end }}
{{- if .Values.datadog.site }}
- {name: datadog, path: /etc/gavel/datadog, secret: {secretName: {{ required "set datadog.secretName to a Secret with the keys api-key and app-key" .Values.datadog.secretName | quote }}}}
{{- end }}
{{- /* Optional, because a missing chat Secret must not keep the judge from starting. */}}
{{- range $i, $name := include "gavel.sharedSecrets" . | fromYamlArray }}
- {name: notifications-{{ $i }}, path: {{ printf "/etc/gavel/secrets/%s" $name | quote }}, secret: {secretName: {{ quote $name }}, optional: true}}
{{- end }}
{{- end }}
