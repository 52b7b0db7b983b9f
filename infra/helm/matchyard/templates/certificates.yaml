{{- if not .Values.shadow.enabled }}
{{- $allocator := .Values.agones.allocator }}
{{- $generates := dig "generateTLS" true $allocator }}
{{- if or (ne (empty $allocator.tlsCert) (empty $allocator.tlsKey)) (and $generates $allocator.tlsCert) }}
  {{- fail "agones.allocator.tlsCert and tlsKey go together, and with generateTLS=false" }}
{{- end }}
{{- if and $allocator.tlsCert (not .Values.takeover) }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: { name: allocator-tls, namespace: {{ quote .Release.Namespace }} }
data: { tls.crt: {{ b64enc $allocator.tlsCert }}, tls.key: {{ b64enc $allocator.tlsKey }} }
{{- end }}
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
{{- if $generates }}
---
apiVersion: v1
kind: Secret
metadata: { name: allocator-tls-ca, namespace: {{ quote .Release.Namespace }} }
data:
  tls-ca.crt: {{ include "matchyard.caBundle" . }}
{{- end }}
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
