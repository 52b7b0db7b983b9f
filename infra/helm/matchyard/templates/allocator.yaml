{{- with (include "matchyard.services" . | fromYaml).allocator }}
{{- $service := $.Values.agones.allocator.service }}
{{- if and (omit .ports "extension") (not $.Values.takeover) }}
# For matchmakers, under the name that they know. It leaves out the port of the aggregated API.
apiVersion: v1
kind: Service
metadata:
  name: agones-allocator
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "matchyard.selector" (list $ "allocator") | nindent 4 }}
  annotations: {{ toJson $service.annotations }}
spec:
  {{- include "matchyard.exposure" $service | nindent 2 }}
  selector: {{- include "matchyard.selector" (list $ "allocator") | nindent 4 }}
  ports:
    {{- range $port, $numbers := omit .ports "extension" }}
    - name: {{ $port }}
      port: {{ $numbers.port }}
      targetPort: {{ $port }}
      {{- /* Where both protocols share the port, either may name its nodePort. */}}
      {{- $nodePort := (get $service $port).nodePort | default (and (eq (int $service.grpc.port) (int $service.http.port)) $service.http.nodePort) }}
      {{- with and (ne $service.serviceType "ClusterIP") $nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- if and $.Values.agones.registerApiService (ne $.Values.takeover "prepared") }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.allocation.agones.dev
  {{- if $.Values.certificates.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/matchyard-extension-tls
  {{- end }}
spec:
  group: allocation.agones.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: { name: matchyard-allocator, namespace: {{ quote $.Release.Namespace }}, port: {{ .ports.extension.port }} }
  {{- if not $.Values.certificates.certManager.enabled }}
  caBundle: {{ include "matchyard.caBundle" $ }}
  {{- end }}
{{- end }}
{{- end }}
