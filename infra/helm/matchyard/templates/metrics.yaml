{{- $services := include "matchyard.services" . | fromYaml }}
{{- /* The archivist serves the series that Agones's controller does. */}}
{{- range $component, $agones := dict "archivist" (list "controller" "metrics") "allocator" (list "allocator" "http") }}
{{- if and (hasKey $services $component) (not $.Values.shadow.enabled) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ empty $.Values.takeover | ternary "agones" "matchyard" }}-{{ first $agones }}-metrics-service
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "matchyard.selector" (list $ $component) | nindent 4 }}
spec:
  # A pod that is not ready has the most to say.
  publishNotReadyAddresses: true
  selector: {{- include "matchyard.podsOf" (list $ $component) | nindent 4 }}
  ports: [{ name: {{ last $agones }}, port: 8080, targetPort: health }]
{{- end }}
{{- end }}
{{- if .Values.prometheus.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "matchyard.monitoringMetadata" (list . "services") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "matchyard.selector" (list . "") | nindent 6 }}
    matchExpressions: [{ key: app.kubernetes.io/component, operator: In, values: {{ keys (include "matchyard.deployments" . | fromYaml) | sortAlpha | toJson }} }]
  podMetricsEndpoints:
    # `namespace` must stay the game server's, and not become the pod's.
    - port: health
      honorLabels: true
      {{- if not .Values.shadow.enabled }}
      relabelings: {{ .Files.Get "files/relabelings.yaml" | fromYamlArray | toJson }}
      {{- end }}
{{- end }}
{{- if .Values.prometheus.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "matchyard.monitoringMetadata" (list . "alerts") | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- define "matchyard.monitoringMetadata" -}}
{{- $metadata := include "matchyard.metadata" . | fromYaml }}
{{- toYaml (merge $metadata (dict "labels" (first .).Values.prometheus.labels)) }}
{{- end }}
