{{- if not .Values.shadow.enabled }}
{{- $clientCas := dict }}
{{- range $file, $text := .Values.agones.allocator.clientCAs }}{{ $_ := set $clientCas $file (b64enc $text) }}{{ end }}
{{- if not .Values.certificates.certManager.enabled }}
{{- /* Clients have a CA of their own, so that no server's certificate can allocate. */}}
{{- range list "matchyard-ca" "matchyard-client-ca" }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: { name: {{ . }}, namespace: {{ quote $.Release.Namespace }} }
data: {{- include "matchyard.authority" (list $ .) | nindent 2 }}
{{- end }}
{{- range $secret, $names := include "matchyard.serverNames" . | fromYaml }}
---
{{ include "matchyard.issued" (list $ $secret "matchyard-ca" $names) }}
{{- end }}
{{- /* After a take-over, the allocator keeps the Secrets that matchmakers trust, and they stay as Agones made them. */}}
{{- if not .Values.takeover }}
{{- $client := include "matchyard.issued" (list . "allocator-client.default" "matchyard-client-ca" list) | fromYaml }}
{{- $_ := set $clientCas "matchyard-client-ca.crt" (get $client.data "ca.crt") }}
{{- range append .Values.gameservers.namespaces .Release.Namespace }}
{{- $_ := set $client.metadata "namespace" . }}
---
{{ toYaml $client }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: { name: allocator-tls-ca, namespace: {{ quote .Release.Namespace }} }
data:
  tls-ca.crt: {{ include "matchyard.caBundle" . }}
{{- end }}
{{- end }}
{{- if not .Values.takeover }}
---
apiVersion: v1
kind: Secret
metadata: { name: allocator-client-ca, namespace: {{ quote .Release.Namespace }} }
data: {{ toJson $clientCas }}
{{- end }}
{{- end }}
