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
spec:
  type: {{ $values.serviceType }}
  selector: {{- include "matchyard.selector" (list $ "ping") | nindent 4 }}
  ports:
    - { name: {{ $port }}, port: {{ $values.port }}, targetPort: {{ $port }}, protocol: {{ $protocol }} }
{{- end }}
{{- end }}
{{- end }}
