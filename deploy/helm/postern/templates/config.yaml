apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "postern.name" . }}
  labels: {{- include "postern.gateway" . | nindent 4 }}
data:
  postern.hcl: |
    {{- include "postern.config" . | nindent 4 }}
  {{- range $name, $text := .Values.policies }}
  {{- if not (hasSuffix ".rego" $name) }}{{ fail (printf "policies: %s does not end in .rego" $name) }}{{ end }}
  {{ quote $name }}: {{ toJson $text }}
  {{- end }}
