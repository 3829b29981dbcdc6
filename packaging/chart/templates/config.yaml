apiVersion: v1
kind: ConfigMap
metadata: {{- include "arauto.metadata" . | nindent 2 }}
data:
  arauto.toml: {{ toJson .Values.config }}
