{{- $name := include "postern.name" . }}
{{- if not (has .Values.confinement (list "jail" "flags")) }}{{ fail "confinement must be jail or flags" }}{{ end }}
{{- $jail := eq .Values.confinement "jail" }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secretName) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "postern.gateway" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "postern.gateway" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "postern.gateway" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "postern.pod" . | nindent 6 }}
      {{- if $jail }}
      hostUsers: false
      {{- end }}
      serviceAccountName: {{ default "default" .Values.serviceAccountName }}
      automountServiceAccountToken: {{ not (empty .Values.serviceAccountName) }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "postern.gateway" . | nindent 14 }}
      containers:
        - name: postern
          image: {{ include "postern.image" . }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          envFrom: {{ toJson .Values.envFrom }}
          ports:
            - {name: proxy, containerPort: 8080}
            - {name: api, containerPort: 8081}
            - {name: replicas, containerPort: 8082}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: {sleep: {seconds: 5}} # until the Service sends no more calls
          resources: {{ toJson .Values.resources }}
          securityContext:
            {{- include "postern.unprivileged" . | nindent 12 }}
            {{- if $jail }}
            # The jail creates namespaces and mounts in them, which the runtime's profiles forbid.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/postern, readOnly: true}
            - {name: keys, mountPath: /run/postern/keys, readOnly: true}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /run/postern/tls, readOnly: true}
            {{- end }}
            - {name: data, mountPath: /var/lib/postern}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
            items:
              - {key: postern.hcl, path: postern.hcl}
              {{- range $file, $_ := .Values.policies }}
              - {key: {{ quote $file }}, path: {{ print "policies/" $file | quote }}}
              {{- end }}
        - name: keys
          secret: {secretName: {{ required "set secretName" .Values.secretName | quote }}, defaultMode: 288} # 0440
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288}
        {{- end }}
        - name: data
          emptyDir: {sizeLimit: {{ .Values.dataSize }}}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "postern.gateway" . | nindent 4 }}
spec:
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{- include "postern.gateway" . | nindent 4 }}
  ports:
    - {name: proxy, port: 8080, targetPort: proxy}
    - {name: api, port: 8081, targetPort: api}
