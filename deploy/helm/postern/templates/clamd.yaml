{{- if not .Values.clamd.address }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "postern.name" . }}-clamd
  labels: {{- include "postern.clamd" . | nindent 4 }}
spec:
  replicas: {{ .Values.clamd.replicas }}
  selector:
    matchLabels: {{- include "postern.clamd" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "postern.clamd" . | nindent 8 }}
    spec:
      {{- include "postern.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: clamd
          image: {{ include "postern.image" . }}
          command: [tini, --, start-clamd]
          ports: [{name: clamd, containerPort: 3310}]
          startupProbe: {tcpSocket: {port: clamd}, failureThreshold: 180}
          readinessProbe: {tcpSocket: {port: clamd}}
          livenessProbe: {tcpSocket: {port: clamd}, periodSeconds: 30}
          resources: {{ toJson .Values.clamd.resources }}
          securityContext: {{- include "postern.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: signatures, mountPath: /var/lib/clamav, readOnly: true}
            - {name: tmp, mountPath: /tmp}
        - name: freshclam
          image: {{ include "postern.image" . }}
          command: [tini, --, freshclam, --daemon, --stdout]
          resources: {{ toJson .Values.clamd.freshclamResources }}
          securityContext: {{- include "postern.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: signatures, mountPath: /var/lib/clamav}
            - {name: freshclam-tmp, mountPath: /tmp}
      volumes:
        - {name: signatures, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: freshclam-tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "postern.name" . }}-clamd
  labels: {{- include "postern.clamd" . | nindent 4 }}
spec:
  selector: {{- include "postern.clamd" . | nindent 4 }}
  ports: [{name: clamd, port: 3310, targetPort: clamd}]
{{- end }}
