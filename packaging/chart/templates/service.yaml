apiVersion: v1
kind: Service
metadata: {{- include "arauto.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "arauto.selector" . | nindent 4 }}
  # The metrics need no key, so they are not here. Scrape the pods.
  ports:
    - { name: api, port: {{ .Values.service.port }}, targetPort: api }
