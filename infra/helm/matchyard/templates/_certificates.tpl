{{/* For each server certificate's Secret, the DNS names and IP addresses that it is for. */}}
{{- define "matchyard.serverNames" -}}
{{- $namespace := .Release.Namespace }}
matchyard-admission-tls: [matchyard-kube-resources.{{ $namespace }}.svc]
matchyard-extension-tls: [matchyard-allocator.{{ $namespace }}.svc]
{{- if and (dig "allocator" "generateTLS" true .Values.agones) (not .Values.takeover) }}
allocator-tls:
  {{- range $service := list "agones-allocator" "matchyard-allocator" }}
  {{- range list "" ".svc" ".svc.cluster.local" }}
  - {{ $service }}.{{ $namespace }}{{ . }}
  {{- end }}
  {{- end }}
  {{- range append .Values.certificates.allocatorNames .Values.agones.allocator.service.loadBalancerIP | compact }}
  - {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "matchyard.splitNames" -}}
{{- $split := dict "dnsNames" list "ipAddresses" list }}
{{- range . }}
  {{- $kind := regexMatch "^[0-9.]+$|:" . | ternary "ipAddresses" "dnsNames" }}
  {{- $_ := set $split $kind (append (get $split $kind) .) }}
{{- end }}
{{- toYaml $split }}
{{- end }}

{{/*
The data of a CA's Secret: the installed one, or else a new one. Takes (list ROOT NAME).
Several files ask, and must get the same answer, so it is remembered among the values.
*/}}
{{- define "matchyard.authority" -}}
{{- $root := first . }}
{{- $name := last . }}
{{- if not (hasKey $root.Values $name) }}
  {{- $data := (lookup "v1" "Secret" $root.Release.Namespace $name).data }}
  {{- if not $data }}
    {{- $made := genCA $name 3650 }}
    {{- $data = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
  {{- end }}
  {{- $_ := set $root.Values $name (pick $data "tls.crt" "tls.key") }}
{{- end }}
{{- get $root.Values $name | toYaml }}
{{- end }}

{{- define "matchyard.caBundle" -}}
{{ get (include "matchyard.authority" (list . "matchyard-ca") | fromYaml) "tls.crt" }}
{{- end }}

{{/* A certificate's Secret, issued anew only if its CA or its names have changed. Takes (list ROOT SECRET CA NAMES). */}}
{{- define "matchyard.issued" -}}
{{- $root := first . }}
{{- $name := index . 1 }}
{{- $ca := include "matchyard.authority" (list $root (index . 2)) | fromYaml }}
{{- $inputs := print (get $ca "tls.crt") (last .) | sha256sum }}
{{- $kept := lookup "v1" "Secret" $root.Release.Namespace $name }}
{{- $data := $kept.data }}
{{- if ne $inputs (dig "metadata" "annotations" "matchyard.dev/issued-from" "" $kept) }}
  {{- $names := include "matchyard.splitNames" (last .) | fromYaml }}
  {{- $made := genSignedCert $name $names.ipAddresses $names.dnsNames 3650 (buildCustomCert (get $ca "tls.crt") (get $ca "tls.key")) }}
  {{- $data = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) "ca.crt" (get $ca "tls.crt") }}
{{- end -}}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ quote $root.Release.Namespace }}
  annotations: { matchyard.dev/issued-from: {{ quote $inputs }} }
data: {{- toYaml $data | nindent 2 }}
{{- end }}
