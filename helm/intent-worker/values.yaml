# docs/deploying.md walks through these. A key that the chart does not know is an error.

image:
  # No image is published: build the Dockerfile, push it and name it here.
  repository: intent-worker
  tag: ""       # default: the chart's appVersion
  digest: ""    # sha256:…, which wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []
nameOverride: ""
fullnameOverride: ""

# Ignored while KEDA is on.
replicas: 2

# The worker's configuration, with the keys of docs/configuration.md. A change rolls the pods.
# Relative paths start at /app/config. Without `providers` it is OpenAI, with the key in
# OPENAI_API_KEY; without `kafka.bootstrap_servers` it is kafka:9092.
config: {}
#  providers:
#    default: {kind: openai, api_key_file: /app/secrets/provider/api-key, model: the-model-to-use}
#  kafka: {bootstrap_servers: "kafka-1:9092,kafka-2:9092"}
#  shutdown_timeout: 60s
#  # Budgets, the journal, batch jobs and shared rates need a store that all pods share and that
#  # outlasts them. The password is that of a Secret `redis`, named in `secrets.files`.
#  store: {kind: redis, url: "redis://redis:6379/0", password_file: /app/secrets/redis/password}
#  journal: true
#  # Buckets are read as the service account's cloud identity, or with keys from `secrets.env`.
#  # A file:// folder is a volume from `extraVolumes`.
#  storage: {invoices: {url: "s3://invoices/in/", region: eu-west-1}}

# In place of `config`: a whole worker.yaml, which reaches the worker byte for byte.
#   --set-file configText=worker.yaml
configText: ""

# A change here reaches running pods without a restart. With neither key there is one example.
intents:
  # Each intent file as text, by name; ".intent.yaml" is added to a name without such an ending.
  #   --set-file intents.files.extract=intents/orders/extract.intent.yaml
  files: {}
  # Or a ConfigMap of yours, whose keys are file names.
  existingConfigMap: ""

# For intents that learn. Their files are too large for a ConfigMap.
learned:
  # A volume with the .learned files, mounted at /app/learned, such as
  #   {image: {reference: registry.example.com/learned:7}} or {persistentVolumeClaim: {claimName: learned}}
  volume: {}
  # A folder in that volume that holds the embedding model. Without it, each pod downloads the model.
  embeddingModel: ""

# References to Secrets in the release's namespace. The chart makes none, and holds no secret.
secrets:
  # Each is mounted at /app/secrets/NAME, a file for each key. For the `*_file` settings.
  files: []
  # VARIABLE: {name: SECRET, key: KEY}. For the `*_env` settings.
  env: {}

extraEnv: []
extraEnvFrom: []
# For plugins' code and data sources' files.
extraVolumes: []
extraVolumeMounts: []
initContainers: []
# The volume at /app/data, the default `data_dir`. Default: an emptyDir of 1Gi. An SQLite store needs
# one replica and a ReadWriteOnce claim: {persistentVolumeClaim: {claimName: data}}
dataVolume: {}

resources:
  # A worker is one event loop, so it gains little from more than one core.
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

# Seconds added to the configuration's shutdown_timeout to give the pod's grace period.
gracePeriodMargin: 5

probes:
  startup: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}

# An old pod stops only when a new one is ready, so a bad configuration takes no worker away.
# Ignored with an SQLite store, whose one pod stops first.
rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# A cloud identity is given by `annotations`, and on Azure also by `podLabels`: see
# docs/cloud-identity.md. A change to the annotations rolls the pods.
serviceAccount:
  create: true
  name: ""
  annotations: {}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Default: spread over nodes where that is possible.
topologySpreadConstraints: []

# Used only when the configuration has `http_api`, which then gets a Service of its own.
httpApi:
  service:
    type: ClusterIP
    annotations: {}
  # true: a pod stays in the Service while Kafka is away. A wrong Kafka setting then no longer
  # stops a rollout.
  readyWithoutKafka: false

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  scrapeTimeout: 10s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for each dashboard, for Grafana's sidecar to find.
dashboards:
  enabled: false
  namespace: ""   # default: the release's
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  # Who may read /metrics. An empty list admits nobody.
  ingressFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Who may call `http_api`. Default: the pods of the release's namespace.
  apiFrom:
    - podSelector: {}
  # Egress rules for brokers, providers, Redis, storage, a schema registry and token services, to
  # which DNS is added. With none, all egress is open.
  egress: []

# Scales on the lag of each route's group.
keda:
  enabled: false
  # With 0, one pod still runs for some minutes a day, so that the group's offsets do not expire.
  minReplicas: 1
  maxReplicas: 10
  # The lag that one replica may have. Default: twice the route's concurrency, since requests that
  # are running count as lag.
  lagThreshold: 0
  pollingInterval: 30
  # Each step rebalances the group, so scaling down waits this many seconds.
  scaleDownWindow: 600
  # For secured brokers. KEDA's parameter: {name: SECRET, key: KEY}, such as username, password, ca.
  authentication: {}
  # Or a TriggerAuthentication of yours: {name: …}, with `kind` if it is cluster-wide.
  authenticationRef: {}
  # Laid over each trigger's metadata. An empty text takes a key out.
  triggerMetadata: {}
