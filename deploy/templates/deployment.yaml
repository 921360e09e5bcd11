{{- if and .Values.datadog.site (or .Values.prometheus.url .Values.prometheus.config) }}
{{- fail "set prometheus or datadog, and not both" }}
{{- else if not (or .Values.prometheus.url .Values.prometheus.config.url .Values.datadog.site) }}
{{- fail "set prometheus.url to the base URL of your Prometheus, or datadog.site" }}
{{- end }}
{{- $values := .Values }}
{{- $mounts := list }}
{{- $volumes := list }}
{{- range include "gavel.mounts" . | fromYamlArray }}
{{- $mounts = append $mounts (dict "name" .name "mountPath" .path "readOnly" true) }}
{{- $volumes = append $volumes (omit . "path") }}
{{- end }}
{{- $annotations := dict }}
{{- if not $values.monitoring.podMonitor }}
{{- $annotations = dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
{{- end }}
{{- with include "gavel.files" . }}
{{- $_ := set $annotations "gavel.dev/config-checksum" (sha256sum .) }}
{{- end }}
{{- range prepend $values.shards "" }}
{{- $shard := dict "root" $ "shard" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gavel.shardName" $shard }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gavel.selector" $shard | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- include "gavel.selector" $shard | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml (merge (include "gavel.selector" $shard | fromYaml) $values.podLabels) | nindent 8 }}
      annotations:
        {{- toYaml (merge dict $values.podAnnotations $annotations) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "gavel.serviceAccount" $ }}
      securityContext:
        {{- toYaml $values.podSecurityContext | nindent 8 }}
      containers:
        - name: gavel
          image: {{ include "gavel.image" $ | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            {{- include "gavel.args" $shard | nindent 12 }}
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            {{- with $values.prometheus.url }}
            - {name: GAVEL_PROMETHEUS_URL, value: {{ quote . }}}
            {{- end }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          startupProbe: {httpGet: {path: /healthz, port: probes}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: probes}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, timeoutSeconds: 5, periodSeconds: 5}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            {{- toYaml $values.securityContext | nindent 12 }}
          {{- with concat $mounts $values.volumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      affinity:
        {{- with $values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "gavel.selector" $shard | nindent 20 }}
        {{- end }}
      {{- $optional := pick $values "priorityClassName" "nodeSelector" "tolerations" }}
      {{- $_ := set $optional "volumes" (concat $volumes $values.volumes) }}
      {{- $_ := set $optional "imagePullSecrets" $values.image.pullSecrets }}
      {{- range $field, $value := $optional }}
      {{- if $value }}
      {{- toYaml (dict $field $value) | nindent 6 }}
      {{- end }}
      {{- end }}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "gavel.shardName" $shard }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gavel.selector" $shard | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gavel.selector" $shard | nindent 6 }}
{{- end }}
{{- end }}
