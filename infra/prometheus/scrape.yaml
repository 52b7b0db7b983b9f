# For a Prometheus without the operator: name this file in `scrape_config_files`, or copy its job.
# It scrapes every service, with the labels of the chart's files/relabelings.yaml.
scrape_configs:
  - job_name: matchyard
    honor_labels: true # `namespace` must stay the game server's
    kubernetes_sd_configs:
      - role: pod
        selectors: [{ role: pod, label: app.kubernetes.io/name=matchyard }]
    relabel_configs:
      - { source_labels: [__meta_kubernetes_pod_container_port_name], regex: health, action: keep }
      - { source_labels: [__meta_kubernetes_pod_name], target_label: pod }
      - { target_label: app, replacement: agones }
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        target_label: agones_dev_role
        regex: archivist|autoscaler|fleet|kube-runtime|lifecycle|migration|sdk-gateway
        replacement: controller
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        target_label: agones_dev_role
        regex: kube-resources
        replacement: extensions
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        target_label: multicluster_agones_dev_role
        regex: allocator
        replacement: allocator
      - source_labels: [agones_dev_role, multicluster_agones_dev_role, __meta_kubernetes_pod_name]
        target_label: kubernetes_pod_name
        regex: ;?(\w+);+(matchyard-.+)
        replacement: agones-$1-$2
