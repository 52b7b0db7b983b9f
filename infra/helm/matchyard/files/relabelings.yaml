# Gives Matchyard's pods the labels by which Agones's dashboards find theirs; see docs/reference/metrics.md.
# They are not labels of the pods, since Agones's own Services would then select them.
- { targetLabel: app, replacement: agones }
- sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
  targetLabel: agones_dev_role
  regex: archivist|autoscaler|fleet|kube-runtime|lifecycle|migration|sdk-gateway
  replacement: controller
- sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
  targetLabel: agones_dev_role
  regex: kube-resources
  replacement: extensions
- sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
  targetLabel: multicluster_agones_dev_role
  regex: allocator
  replacement: allocator
# Such as agones-controller-matchyard-fleet-7f6986dcf8-mjns2.
- sourceLabels: [agones_dev_role, multicluster_agones_dev_role, __meta_kubernetes_pod_name]
  targetLabel: kubernetes_pod_name
  regex: ;?(\w+);+(matchyard-.+)
  replacement: agones-$1-$2
