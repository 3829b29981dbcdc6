# The image that you built from the Dockerfile, with its tag.
image: ""
imagePullSecrets: []

# sqlite is one node on a volume. postgres is a cluster, and needs database-url among the secrets.
database: sqlite
replicas: 3 # on postgres
volume: # on sqlite
  size: 20Gi
  storageClass: ""

# A Secret that you made. All of it is in /run/secrets/arauto, and each of these keys gives the setting of its name.
secrets:
  name: arauto
  settings: [master-key, operator-key] # For single sign-on, add oidc-client-secret.

# The settings file, in TOML.
config: ""

# A kubernetes.io/tls Secret, to serve HTTPS with. A renewed one is taken up without a restart.
tlsSecret: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# Enough for a request to a receiver that takes the longest timeout, and for storing its outcome.
terminationGracePeriodSeconds: 90

resources:
  requests: { cpu: 500m, memory: 512Mi }
  limits: { memory: 1Gi }

env: []
podAnnotations: {}
serviceAccountName: ""
nodeSelector: {}
tolerations: []
