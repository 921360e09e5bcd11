{{- $metadata := mergeOverwrite (include "gavel.metadata" . | fromYaml) (dict "labels" .Values.monitoring.labels) }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gavel.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- $runbook := "https://github.com/gavel-judge/gavel/blob/main/docs/runbook.md" }}
  {{- .Files.Get "monitoring/alerts.yaml" | replace $runbook (.Values.notifications.runbookURL | default $runbook) | trim | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml (merge $metadata (dict "labels" (dict "grafana_dashboard" "1"))) | nindent 2 }}
data:
  gavel.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
