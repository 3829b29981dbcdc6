{{- if eq .Values.database "postgres" }}
{{- range list "database-url" "master-key" }}{{ if not (has . $.Values.secrets.settings) }}{{ fail (print "a cluster needs " . " in secrets.settings") }}{{ end }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "arauto.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  selector:
    matchLabels: {{- include "arauto.selector" . | nindent 6 }}
  template: {{- include "arauto.pod" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "arauto.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "arauto.selector" . | nindent 6 }}
{{- end }}
