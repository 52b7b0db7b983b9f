# The release under test: small enough for one node of two cores, with a short grace.
gameservers:
  namespaces: [default, games-1, games-2, games-3]
defaults:
  replicas: 1
  resources:
    requests: { cpu: 10m, memory: 64Mi }
agones:
  image:
    sdk: { cpuRequest: 5m }
  allocator:
    service: { serviceType: ClusterIP }
  ping:
    http: { serviceType: ClusterIP }
    udp: { serviceType: ClusterIP }
nats:
  replicas: 1
  resources:
    requests: { cpu: 10m, memory: 64Mi }
settings:
  migration.graceSeconds: 20
  migration.allocatedGraceSeconds: 60
