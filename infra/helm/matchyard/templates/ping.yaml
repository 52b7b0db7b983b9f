{{- if (include "matchyard.services" . | fromYaml).ping }}
{{- range $port, $protocol := dict "http" "TCP" "udp" "UDP" }}
{{- $values := get $.Values.agones.ping $port }}
{{- if $values.expose }}
---
# One Service for each protocol, since not every load balancer can mix them.
apiVersion: v1
kind: Service
metadata:
  name: agones-ping-{{ $port }}-service
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "matchyard.selector" (list $ "ping") | nindent 4 }}
  annotations: {{ $values.annotations | default dict | toJson }}
spec:
  {{- include "matchyard.exposure" $values | nindent 2 }}
  selector: {{- include "matchyard.selector" (list $ "ping") | nindent 4 }}
  ports:
    - name: {{ $port }}
      port: {{ $values.port }}
      targetPort: {{ $port }}
      protocol: {{ $protocol }}
      {{- with and (ne $values.serviceType "ClusterIP") $values.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
