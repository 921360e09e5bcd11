image:
  # No image is published: build one with `make release`, and push it to a registry of yours.
  repository: ""
  # The default is the chart's appVersion. A digest, sha256:..., replaces the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

prometheus:
  # Base URL of the Prometheus API. Required, here or in config, unless datadog is set.
  url: ""
  # The file of --prometheus-config: the kind of store, a tenant, authentication, TLS.
  config: {}
  # A Secret whose keys config can name as the files /etc/gavel/prometheus/KEY.
  secretName: ""

# Datadog, in place of Prometheus.
datadog:
  # Your organization's site, such as datadoghq.eu.
  site: ""
  # A Secret with the keys api-key and app-key. Required with site.
  secretName: ""
  # The rest of the file of --datadog-config, such as tags: [kube_cluster_name:eu-1].
  config: {}

# The name of this cluster in messages and pages.
clusterName: ""

# Namespaces to watch. With none, Gavel watches the cluster and gets a ClusterRole.
namespaces: []
# Each shard gets a Deployment and a Lease, and runs what has its name in the label gavel.dev/shard.
# One more Deployment always runs what has no such label.
shards: []
# For each shard. One leads and the others stand by.
replicas: 2
leaseDuration: 15s

rbac:
  create: true
  # The routers whose objects Gavel may read and patch.
  routers: [istio, gatewayAPI, knative, kserve, seldon, emissary, ingressNginx]
  # Whether Gavel may get the Secrets that Experiments name, and if names are listed, only those.
  secrets: true
  secretNames: []
  # Whether Gavel may scale Deployments, and read the routes that lead to them, for an AutoPromotion's scaleDown.
  scaleDown: true
  # Whether Gavel may hold and copy Deployments, for an AutoPromotion's workload. Whoever may create a Deployment
  # can run pods as any service account of its namespace, so list namespaces, or turn this off if you do not use it.
  workloads: true
  # Roles for people: RELEASE-view, RELEASE-steer and RELEASE-edit.
  userRoles: true

admissionPolicy:
  # Has the API server vouch for the name in a command, keep RELEASE-steer off everything but commands,
  # keep a held Deployment from rolling, and narrow what Gavel may write in a release.
  # The policies belong to the cluster. Turn this off only where an administrator applies them for you.
  create: true
  # Where the cluster serves MutatingAdmissionPolicy, pause a Deployment in the write that changes its template.
  # Without that, Gavel keeps it paused between releases.
  mutating: true

serviceAccount:
  create: true
  # The default is the release's name.
  name: ""
  annotations: {}

webhooks:
  # Experiments' gates and notifications may call public addresses and their own namespace's Services.
  # These hosts, *.domains and CIDR ranges are allowed too.
  allow: []
  # CIDR ranges that look public and are not to count as such, as when pods have global IPv6 addresses.
  private: []
  # Send them through HTTPS_PROXY and HTTP_PROXY, which go in env. A name must then be in allow, or in NO_PROXY.
  useProxy: false

notifications:
  # Told of every Experiment, and written as in an Experiment's spec. Their Secrets are in the release's namespace.
  shared: []
  # What messages link to. {namespace} and {name} stand for the Experiment's.
  link: ""
  # Where Gavel's runbook is read, if you keep a copy. Messages, pages and the alert rules link to its entries.
  runbookURL: ""

dashboard:
  # It has no login, so reach it with kubectl port-forward, or through a proxy that has one. Empty turns it off.
  address: 127.0.0.1:8686
  # Where people reach it. Notifications link there.
  url: ""

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard sidecar.
  grafanaDashboard: false
  # Added to all three, for selectors.
  labels: {}

log:
  level: info
  format: json

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# The default keeps a shard's replicas on different nodes where it can.
affinity: {}

args: []
env: []
volumes: []
volumeMounts: []
