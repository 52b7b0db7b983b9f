# Where the benchmark leaves the chart's defaults. One node with two cores and no load balancers forces all but the
# plaintext gRPC, which is how Agones was measured.
image: { repository: localhost/matchyard }
defaults:
  resources:
    requests: { cpu: 10m, memory: 64Mi }
nats:
  image: { repository: localhost/nats, tag: test }
  resources:
    requests: { cpu: 10m, memory: 64Mi }
agones:
  allocator:
    disableTLS: true
    service:
      serviceType: ClusterIP
      http: { port: 8080 }
  ping:
    http: { serviceType: ClusterIP }
    udp: { serviceType: ClusterIP }
