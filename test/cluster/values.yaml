# The release under test has the chart's own shape: three NATS servers, and its default replicas of each service.

# What one node with two cores and no load balancers forces.
defaults:
  resources:
    requests: { cpu: 10m, memory: 64Mi }
nats:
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

# What the tests ask for: namespaces to play in, and waits of seconds where the defaults are minutes.
gameservers:
  namespaces: [default, games-1, games-2, games-3]
settings:
  migration.graceSeconds: 20
  migration.allocatedGraceSeconds: 60
  archivist.snapshotSeconds: 20
