{{- if and .Values.certificates.certManager.enabled (not .Values.shadow.enabled) }}
{{- $namespace := quote .Release.Namespace }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: { name: matchyard-self-signed, namespace: {{ $namespace }} }
spec: { selfSigned: {} }
{{- range empty $issuer | ternary (list "matchyard-ca" "matchyard-client-ca") (list "matchyard-client-ca") }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: { name: {{ . }}, namespace: {{ $namespace }} }
spec:
  isCA: true
  commonName: {{ . }}
  secretName: {{ . }}
  duration: 87600h
  # With the same key, what it has signed stays good when it is renewed.
  privateKey: { rotationPolicy: Never }
  issuerRef: { name: matchyard-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: { name: {{ . }}, namespace: {{ $namespace }} }
spec: { ca: { secretName: {{ . }} } }
{{- end }}
{{- range $secret, $names := include "matchyard.serverNames" . | fromYaml }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: { name: {{ $secret }}, namespace: {{ $namespace }} }
spec:
  secretName: {{ $secret }}
  {{- include "matchyard.splitNames" $names | nindent 2 }}
  usages: [digital signature, key encipherment, server auth]
  issuerRef: {{ $issuer | default (dict "name" "matchyard-ca") | toJson }}
{{- end }}
{{- if not .Values.takeover }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: { name: allocator-client.default, namespace: {{ $namespace }} }
spec:
  secretName: allocator-client.default
  commonName: allocator-client.default
  usages: [digital signature, key encipherment, client auth]
  issuerRef: { name: matchyard-client-ca }
{{- end }}
{{- end }}
