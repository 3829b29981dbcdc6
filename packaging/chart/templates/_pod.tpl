{{- define "arauto.selector" -}}
app.kubernetes.io/name: arauto
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "arauto.metadata" -}}
name: {{ .Release.Name | quote }}
labels: {{- include "arauto.selector" . | nindent 2 }}
{{- end }}

{{- define "arauto.pod" -}}
metadata:
  labels: {{- include "arauto.selector" . | nindent 4 }}
  annotations: {{- merge (dict "checksum/config" (sha256sum .Values.config)) .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
  enableServiceLinks: false
  automountServiceAccountToken: false
  serviceAccountName: {{ .Values.serviceAccountName | quote }}
  imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "arauto.selector" . | nindent 10 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: arauto
      image: {{ required "image: name the one that you built from the Dockerfile" .Values.image | quote }}
      env:
        - { name: ARAUTO_LISTEN, value: ":8080" }
        - { name: ARAUTO_METRICS_LISTEN, value: ":9090" }
        - { name: ARAUTO_DATA_DIR, value: /data }
        - { name: ARAUTO_CONFIG, value: /etc/arauto/arauto.toml }
        {{- range .Values.secrets.settings }}
        - { name: ARAUTO_{{ . | upper | replace "-" "_" }}_FILE, value: /run/secrets/arauto/{{ . }} }
        {{- end }}
        {{- if .Values.tlsSecret }}
        - { name: ARAUTO_TLS_CERT, value: /run/secrets/tls/tls.crt }
        - { name: ARAUTO_TLS_KEY, value: /run/secrets/tls/tls.key }
        {{- end }}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
      ports:
        - { name: api, containerPort: 8080 }
        - { name: metrics, containerPort: 9090 }
      # A node listens only once it has migrated the database, for which this allows an hour.
      startupProbe: { httpGet: { path: /healthz, port: metrics }, periodSeconds: 2, failureThreshold: 1800 }
      livenessProbe: { httpGet: { path: /healthz, port: metrics }, periodSeconds: 10, timeoutSeconds: 5 }
      readinessProbe: { httpGet: { path: /readyz, port: metrics }, periodSeconds: 3, timeoutSeconds: 3 }
      # The Service stops sending requests here a moment after the pod is told to end.
      lifecycle: { preStop: { sleep: { seconds: 5 } } }
      resources: {{ toJson .Values.resources }}
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: data, mountPath: /data }
        - { name: config, mountPath: /etc/arauto, readOnly: true }
        - { name: secrets, mountPath: /run/secrets/arauto, readOnly: true }
        {{- if .Values.tlsSecret }}
        - { name: tls, mountPath: /run/secrets/tls, readOnly: true }
        {{- end }}
  volumes:
    - { name: config, configMap: { name: {{ .Release.Name | quote }} } }
    - { name: secrets, secret: { secretName: {{ .Values.secrets.name | quote }}, defaultMode: 0440 } }
    {{- with .Values.tlsSecret }}
    - { name: tls, secret: { secretName: {{ quote . }}, defaultMode: 0440 } }
    {{- end }}
    {{- if eq .Values.database "postgres" }}
    - { name: data, emptyDir: {} }
    {{- end }}
{{- end }}
