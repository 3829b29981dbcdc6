{{- if eq .Values.database "sqlite" }}
{{- if has "database-url" .Values.secrets.settings }}{{ fail "secrets.settings has database-url, so set database to postgres" }}{{ end }}
# A StatefulSet never runs two pods on the volume, and leaves the volume when it is deleted.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "arauto.metadata" . | nindent 2 }}
spec:
  replicas: 1
  # By default a pod is replaced only while it is ready, so a rollback would wait for ever on the pod that it is meant to fix.
  podManagementPolicy: Parallel
  serviceName: {{ .Release.Name | quote }}
  selector:
    matchLabels: {{- include "arauto.selector" . | nindent 6 }}
  template: {{- include "arauto.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ .Values.volume.size | quote }} } }
        {{- with .Values.volume.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- else if ne .Values.database "postgres" }}{{ fail "database must be sqlite or postgres" }}
{{- end }}
