{{- if .Values.networkPolicy.enabled }}
{{- $name := include "postern.name" . }}
{{- $agents := .Values.networkPolicy.agents }}
{{- $namespaces := $agents.namespaces | default (list .Release.Namespace) }}
{{- if and (not $agents.label) (has .Release.Namespace $namespaces) }}
{{- fail "with no networkPolicy.agents.label, Postern's own pods would count as agents: name other namespaces" }}
{{- end }}
{{- range $namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-agents
  namespace: {{ quote . }}
spec:
  podSelector: {{ include "postern.agents" $ }}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {{- include "postern.gateway" $ | nindent 14 }}
      ports: [{port: 8080}, {port: 8081}]
    {{- if $agents.allowDNS }}
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
spec:
  podSelector:
    matchLabels: {{- include "postern.gateway" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $namespaces }}}]
          podSelector: {{ include "postern.agents" . }}
      ports: [{port: 8080}, {port: 8081}]
    - from:
        - podSelector:
            matchLabels: {{- include "postern.gateway" . | nindent 14 }}
      ports: [{port: 8082}]
    {{- with .Values.networkPolicy.apiFrom }}
    - from: {{ toJson . }}
      ports: [{port: 8081}]
    {{- end }}
{{- if not .Values.clamd.address }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-clamd
spec:
  podSelector:
    matchLabels: {{- include "postern.clamd" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "postern.gateway" . | nindent 14 }}
      ports: [{port: 3310}]
{{- end }}
{{- end }}
