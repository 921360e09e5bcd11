{{- with include "gavel.files" . }}
# A Secret, since the files may hold a password or a webhook's address.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}-config
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "gavel.labels" $ | nindent 4 }}
data:
  {{- range $name, $text := fromYaml . }}
  {{ $name }}: {{ b64enc $text }}
  {{- end }}
{{- end }}
