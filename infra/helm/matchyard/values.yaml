# docs/how-to/kubernetes.md explains how these fit together. Keys under `gameservers` and `agones` mean what they do in Agones.

# Runs every service and each game pod's sidecar. Build it from the Dockerfile and push it where the nodes can pull it.
image:
  repository: matchyard
  tag: "" # empty: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets, needed in the release's namespace and in each game namespace

# `separate` gives each service a Deployment. `compact` has three: allocator, which also runs api, sdk-gateway and
# kube-resources; kube-runtime, which also runs the services that listen on no port; and ping. Size and place them by
# `services.allocator`, `services.kube-runtime` and `services.ping`.
layout: separate

shadow:
  enabled: false # only record the Agones that runs this cluster, with read-only rights; see docs/how-to/shadow.md

gameservers:
  namespaces: [default] # they must exist; each gets the SDK's service account and a client certificate
  minPort: 7000
  maxPort: 8000
  additionalPortRanges: {} # NAME: [MIN, MAX]
  anyNamespace: false # game pods may also be made in any other namespace that has the SDK's service account
  lists: { maxItems: 1000 }

# For a cluster that runs Agones: `prepared`, and then `active` for good. Follow docs/how-to/takeover.md.
takeover: ""

# Any setting of docs/reference/settings.md that is no secret, for every service: `migration.graceSeconds: 120`.
settings: {}

agones:
  crds: { install: true }
  registerWebhooks: true
  registerApiService: true
  createPriorityClass: true
  priorityClassName: matchyard-system # empty: none
  serviceaccount:
    sdk:
      name: agones-sdk
      annotations: {} # NAMESPACE: { KEY: VALUE }
  image:
    sdk: # the sidecar; 0 leaves a quantity unset
      cpuRequest: 30m
      cpuLimit: 0
      memoryRequest: 0
      memoryLimit: 0
      alwaysPull: false
  allocator:
    disableTLS: false
    disableMTLS: false
    generateTLS: true # false: the allocator's certificate is tlsCert and tlsKey, or else your own Secret allocator-tls
    tlsCert: ""
    tlsKey: ""
    clientCAs: {} # FILE.crt: PEM text; trusted beside the generated client certificate
    service: # the Service agones-allocator
      serviceType: LoadBalancer
      loadBalancerIP: ""
      loadBalancerSourceRanges: []
      annotations: {}
      externalTrafficPolicy: "" # Cluster or Local
      ipFamilyPolicy: "" # PreferDualStack for addresses of both families
      grpc: { enabled: true, port: 443, nodePort: 0 } # 0: Kubernetes chooses
      http: { enabled: true, port: 443, nodePort: 0 }
  ping: # the Services agones-ping-http-service and agones-ping-udp-service
    # Each also takes nodePort, and the allocator's keys from loadBalancerIP to ipFamilyPolicy.
    http: { expose: true, port: 80, serviceType: LoadBalancer, response: ok }
    udp: { expose: true, port: 50000, serviceType: LoadBalancer, rateLimit: 20 }

certificates:
  allocatorNames: [] # further DNS names and IP addresses by which clients reach the allocator
  certManager:
    enabled: false
    issuerRef: {} # signs the server certificates and must fill in ca.crt; empty: a CA of the release's own

api:
  existingSecret: "" # with the key `token`, and `readToken` if you want one; empty: both are generated
  # Tokens that can only allocate, by name; see docs/how-to/matchmakers.md. Each takes:
  #   namespaces      where it may allocate; absent: everywhere
  #   readMatches     it may also list the matches of those namespaces, and hear of their ends
  #   multiCluster    it may follow those namespaces' allocation policies, wherever they lead
  #   existingSecret  with the key `token`, one token a line; empty: matchyard-matchmaker-NAME is generated
  #   clients         the NetworkPolicy peers from which it reaches the api
  matchmakers: {}

gateway:
  existingSecret: "" # with the key `secret`, which signs the tokens of dev servers; empty: generated

nats:
  replicas: 3 # 1 or 3, fixed at installation; with `external`, the copies of the stream
  external:
    url: "" # servers, separated by commas; if set, the chart runs no NATS
    urlFromSecret: false # instead, read the URL, which may hold a user and password, from the key `url`
    caSecret: "" # with the key `ca.crt`, for a tls:// server with a private CA
  # Keys: `token`, and for three replicas of the chart's own, `route-password` (letters and digits). Empty: generated.
  existingSecret: ""
  image:
    repository: nats
    tag: 2.15.1-alpine
    pullPolicy: IfNotPresent
  storage:
    size: 20Gi
    usable: "" # what NATS may fill; empty: 75% of size. Raise it after enlarging the volumes
    className: "" # empty: the cluster's default
  resources:
    requests: { cpu: 250m, memory: 512Mi }
  # Also nodeSelector, tolerations, affinity, topologySpreadConstraints, labels and annotations, as in `defaults`.

networkPolicy:
  enabled: true
  metricsClients: [] # NetworkPolicy peers that may reach each service's health port

# Objects for the Prometheus Operator, whose custom resources must be installed. See docs/reference/metrics.md.
prometheus:
  podMonitor: false # scrapes every service; also name Prometheus in networkPolicy.metricsClients
  rules: false # the alerts of docs/how-to/runbook.md
  labels: {} # on both, for a Prometheus that selects them by label

# For every service. An entry of `services` may set any of these for itself.
defaults:
  enabled: true
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  nodeSelector: {}
  tolerations:
    - { key: agones.dev/agones-system, operator: Equal, value: "true", effect: NoExecute }
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference:
            matchExpressions: [{ key: agones.dev/agones-system, operator: Exists }]
  topologySpreadConstraints: [] # empty: over nodes and zones, where possible. One without labelSelector gets the service's
  labels: {} # of the pods
  annotations: {} # of the pods
  hostNetwork: false # for an API server that cannot reach pods; see docs/how-to/clouds.md
  healthPort: 8080
  env: []

# Each entry becomes a Deployment, a ServiceAccount, a disruption budget and a network policy called matchyard-NAME,
# unless the compact layout runs it in another's pods.
#   settings      its own settings. An empty host is every address, of IPv4 and IPv6
#   ports         of its Service. `from` opens one to `anywhere` or to `games`, the game namespaces
#   clients       further NetworkPolicy peers that may reach those ports
#   callsOut      its network policy lets it connect to any address
#   withoutLog    it never connects to NATS, and is given no credential for it
#   clusterRules  its rights in the whole cluster
#   gameRules     its rights in each game namespace
#   systemRoles   Roles of kube-system that it is given
# A service with no rights gets no token. templates/_wiring.tpl adds what follows from the values above.
services:
  lifecycle: {}
  migration: {}
  fleet: {}
  autoscaler:
    # Two are safe, but each calls the webhooks and runs its own instance of a module.
    replicas: 1
    callsOut: true
  archivist:
    replicas: 1
  api:
    settings: { api.host: "", api.port: 8470 }
    ports:
      http: { port: 8470 }
  allocator:
    settings: { allocator.host: "", allocator.extensionPort: 8444 }
    ports:
      # The API server has no address that a policy could name. This port takes only its certificate.
      extension: { port: 8444, from: anywhere }
    systemRoles: [extension-apiserver-authentication-reader]
    # The client certificates that allocation policies name. Without multi-cluster allocation, set this to [].
    gameRules:
      - { apiGroups: [""], resources: [secrets], verbs: [get] }
  ping:
    withoutLog: true
    settings: { ping.host: "", ping.httpPort: 8474, ping.udpPort: 8474 }
    ports:
      http: { port: 8474, from: anywhere }
      udp: { port: 8474, protocol: UDP, from: anywhere }
  sdk-gateway:
    settings: { gateway.host: "", gateway.port: 8473, gateway.kubernetesTokens: true }
    ports:
      sidecars: { port: 8473, from: games }
    clusterRules:
      - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  # A namespace that is deleted loses its RoleBindings first, so whatever cleans up after it needs cluster rules.
  kube-runtime:
    # Two are safe, but both try to create each pod, and a resource quota is charged for both tries.
    replicas: 1
    clusterRules:
      - { apiGroups: [""], resources: [nodes], verbs: [get, list, watch] }
      - { apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete] }
    gameRules:
      - { apiGroups: [""], resources: [pods], verbs: [create] }
      # For `matchyard logs`.
      - { apiGroups: [""], resources: [pods/log], verbs: [get] }
      # Some clusters ask for this before a Pod may block its owner's deletion.
      - { apiGroups: [agones.dev], resources: [gameservers/finalizers], verbs: [update] }
  kube-resources:
    settings: { admission.host: "", admission.port: 8443 }
    ports:
      admission: { port: 443, targetPort: 8443, from: anywhere }
    clusterRules:
      - apiGroups: [agones.dev]
        resources: [fleets, gameserversets, gameservers]
        verbs: [get, list, watch, create, update, patch, delete]
      - apiGroups: [agones.dev]
        resources: [fleets/status, gameserversets/status]
        verbs: [update, patch]
      - apiGroups: [agones.dev]
        resources: [fleets/finalizers, gameserversets/finalizers, gameservers/finalizers]
        verbs: [update]
      - apiGroups: [autoscaling.agones.dev]
        resources: [fleetautoscalers]
        verbs: [get, list, watch, create, update, patch, delete]
      - { apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers/status], verbs: [update, patch] }
      - apiGroups: [multicluster.agones.dev]
        resources: [gameserverallocationpolicies]
        verbs: [get, list, watch, create, update, patch, delete]
      - { apiGroups: [""], resources: [events], verbs: [create] }
  # Only with shadow.enabled, which leaves out all others but the api and the archivist.
  shadow:
    clusterRules:
      - { apiGroups: [""], resources: [nodes, pods, events], verbs: [get, list, watch] }
      - { apiGroups: [agones.dev], resources: [fleets, gameserversets, gameservers], verbs: [get, list, watch] }
