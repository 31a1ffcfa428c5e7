image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # If set, it is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The gateway's. With 0, only the webhook runs.
replicas: 2

# In place of `replicas`. It needs Valkey.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # The CPU that a replica should use on average.
  cpu: 500m
  # Or metrics of your own. These two are a HorizontalPodAutoscaler's fields.
  metrics: []
  behavior: {}

policy:
  # The policy's text: --set-file policy.text=lazaret.yaml. A change reloads without a restart.
  text: ""
  # Or a ConfigMap of your own, with the key lazaret.yaml.
  configMap: ""
  # Public files beside the policy, such as its ca_files, by name.
  files: {}
  # Secrets whose keys appear as files beside the policy, for `from: file:NAME`.
  secrets: []

# The Secret that holds the files made by `lazaret ca init` and `lazaret ca rotate`.
keysSecret: lazaret-keys

# For `from: env:NAME` and secret managers, in the form of a container's fields.
env: []
envFrom: []
extraArgs: []
# For the gateway's pods, such as a CSI secret store or Valkey's CA.
extraVolumes: []
extraVolumeMounts: []

serviceAccount:
  # Lets sandboxes identify themselves by service account. It grants `create` on tokenreviews.
  reviewTokens: false
  # Mounts the gateway's own token without that, as Vault's Kubernetes login needs.
  mountToken: false
  annotations: {}

# Shares rates, budgets and revocations between replicas.
valkey:
  # redis[s]://HOST[:PORT][/DB], or redis[s]+sentinel://HOST:PORT,HOST:PORT/PRIMARY_NAME[/DB].
  url: ""
  # Secrets with the key `password`.
  passwordSecret: ""
  sentinelPasswordSecret: ""

# A Secret with the key `token` turns the admin API on. It needs Valkey.
admin:
  tokenSecret: ""

# A kubernetes.io/tls Secret puts TLS on the proxy and admin ports.
tlsSecret: ""

service:
  # A fixed address, for sandboxes in other namespaces: they have no DNS.
  clusterIP: ""

sandboxes:
  # Default: the release's namespace.
  namespaces: []
  # A label selector. Default: lazaret/sandbox=true.
  podSelector: {}
  # Or every pod in those namespaces.
  everyPod: false

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach these ports. With none, only the node can.
  metricsFrom: []
  adminFrom: []
  # Those that may reach the webhook: the API server. With none, anyone can.
  webhookFrom: []

# Adds the sidecar to each new pod that has the annotation lazaret/task.
webhook:
  enabled: false
  replicas: 2
  # A ConfigMap with the key lazaret.yaml. Default: the gateway's policy.
  policyConfigMap: ""
  # The user id for containers that have no runAsUser. With 0, their pods are denied.
  agentUid: 0
  # NAME: SECRET/KEY. Where sidecars find their keys, in each pod's own namespace.
  secrets: {}
  # NAME: VALUE. Variables for the sidecars, such as VAULT_ADDR.
  sidecarEnv: {}
  # Default: every namespace. In those left out, an annotated pod runs unconfined.
  namespaceSelector: {}
  # By default Helm makes a certificate for ten years, and keeps it across upgrades.
  tls:
    # Or cert-manager does, which suits `helm template` and GitOps.
    certManager: false
    # Or a kubernetes.io/tls Secret of your own, with its CA in PEM form.
    secret: ""
    caBundle: ""
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 512Mi}

monitoring:
  # For the ServiceMonitor and the PrometheusRule, so that your Prometheus selects them.
  labels: {}
  serviceMonitor:
    enabled: false
    interval: 15s
  alerts:
    enabled: false
    # The names of alerts to leave out.
    without: []
  dashboard:
    enabled: false
    # By which Grafana finds the ConfigMap. Default: grafana_dashboard=1.
    labels: {}

# How long open requests may go on when a replica stops.
drainSeconds: 25

disruptionBudget:
  maxUnavailable: 1

resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 1Gi}

# For the gateway's and the webhook's pods.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
