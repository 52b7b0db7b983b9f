{{/*
The part of each service's entry that follows from other values. Beside the keys of values.yaml, there are
`secretEnv` (VARIABLE: a secretKeyRef) and `mounts` (NAME: projected sources, shown at /etc/matchyard/NAME).
*/}}
{{- define "matchyard.wiring" -}}
{{- $agones := .Values.agones }}
{{- $allocator := $agones.allocator }}
{{- $tls := not $allocator.disableTLS }}
{{- $mtls := and $tls (not $allocator.disableMTLS) }}
{{- $grpc := dig "enabled" true $allocator.service.grpc }}
{{- $http := dig "enabled" true $allocator.service.http }}
{{- $onePort := and $grpc $http (eq (int $allocator.service.grpc.port) (int $allocator.service.http.port)) }}
{{- /* Agones's Service, which a take-over keeps, leads to 8443. */}}
{{- $httpPort := or $onePort (not $grpc) | ternary 8443 8445 }}
{{- $gatewayUrl := printf "http://matchyard-sdk-gateway.%s.svc:8473" .Release.Namespace }}
{{- $apiSecret := .Values.api.existingSecret | default "matchyard-api" | quote }}
{{- $gatewaySecret := dict "name" (.Values.gateway.existingSecret | default "matchyard-sdk-gateway") "key" "secret" }}
lifecycle:
  settings:
    {{- range $key := list "minPort" "maxPort" "additionalPortRanges" }}
    gameservers.{{ $key }}: {{ get $.Values.gameservers $key | toJson }}
    {{- end }}
sdk-gateway:
  secretEnv:
    MATCHYARD_GATEWAY_SECRET: {{ toJson $gatewaySecret }}
  {{- if eq (include "matchyard.hostOf" (list . "api")) "api" }}
  # The api relays the sidecars of dev servers.
  clients:
    - podSelector:
        matchLabels: {{- include "matchyard.selector" (list . "api") | nindent 10 }}
  {{- end }}
{{- $maxListItems := dig "lists" "maxItems" 1000 .Values.gameservers | int }}
api:
  settings:
    {{- if ne $maxListItems 1000 }}
    gameservers.maxListItems: {{ $maxListItems }}
    {{- end }}
    {{- if .Values.shadow.enabled }}
    api.shadow: true
    {{- else }}
    gateway.url: {{ $gatewayUrl }}
    {{- end }}
  {{- with .Values.api.matchmakers }}
    api.matchmakerDirectory: /etc/matchyard/matchmakers
    api.matchmakers:
      {{- range $name, $matchmaker := . }}
      {{ quote $name }}: {{ pick $matchmaker "namespaces" "readMatches" "multiCluster" | toJson }}
      {{- end }}
  mounts:
    matchmakers:
      {{- range $name, $matchmaker := . }}
      - secret:
          name: {{ $matchmaker.existingSecret | default (print "matchyard-matchmaker-" $name) | quote }}
          items: [{ key: token, path: {{ quote $name }} }]
      {{- end }}
  {{- end }}
  secretEnv:
    {{- if not .Values.shadow.enabled }}
    MATCHYARD_GATEWAY_SECRET: {{ toJson $gatewaySecret }}
    {{- end }}
    MATCHYARD_API_TOKEN: { name: {{ $apiSecret }}, key: token }
    MATCHYARD_TOKEN: { name: {{ $apiSecret }}, key: token } # for the command line under `kubectl exec`
    MATCHYARD_API_READ_TOKEN: { name: {{ $apiSecret }}, key: readToken, optional: true }
allocator:
  {{- if or $grpc $http }}
  ports:
  {{- end }}
    {{- if $grpc }}
    grpc: { port: {{ $allocator.service.grpc.port }}, targetPort: 8443, from: anywhere }
    {{- end }}
    {{- if and $http (not $onePort) }}
    http: { port: {{ $allocator.service.http.port }}, targetPort: {{ $httpPort }}, from: anywhere }
    {{- end }}
  settings:
    allocator.grpcPort: {{ $grpc | ternary 8443 8445 }}
    allocator.httpPort: {{ $httpPort }}
    allocator.disableTls: {{ not $tls }}
    allocator.disableMtls: {{ not $mtls }}
    {{- if .Values.takeover }}
    allocator.waitForObject: true # Agones's sidecars learn of an allocation from the object
    {{- end }}
    {{- if $tls }}
    allocator.tlsDirectory: /etc/matchyard/tls
    {{- end }}
    {{- if $mtls }}
    allocator.clientCaDirectory: /etc/matchyard/client-ca
    {{- end }}
    {{- if $agones.registerApiService }}
    allocator.extensionTlsDirectory: /etc/matchyard/extension-tls
    {{- end }}
  mounts:
    tls: [secret: { name: allocator-tls }]
    extension-tls: [secret: { name: matchyard-extension-tls }]
    client-ca:
      - secret: { name: allocator-client-ca }
      {{- if and .Values.certificates.certManager.enabled (not .Values.takeover) }}
      - secret: { name: allocator-client.default, items: [{ key: ca.crt, path: matchyard-client-ca.crt }] }
      {{- end }}
ping:
  {{- if .Values.takeover }}
  enabled: false # Agones's goes on running
  {{- end }}
  settings:
    ping.httpResponse: {{ quote $agones.ping.http.response }}
    ping.udpRateLimit: {{ $agones.ping.udp.rateLimit }}
kube-runtime:
  settings:
    gateway.url: {{ $gatewayUrl }}
    kube.sdkServiceAccount: {{ include "matchyard.sdkAccount" . | quote }}
    {{- if .Values.takeover }}
    kube.takeOverFrom: {{ quote .Release.Namespace }}
    {{- end }}
    kube.sidecarImage: {{ include "matchyard.image" . | quote }}
    kube.sidecarPullPolicy: {{ $agones.image.sdk.alwaysPull | ternary "Always" .Values.image.pullPolicy }}
    kube.sidecarResources:
      {{- range $kind, $suffix := dict "requests" "Request" "limits" "Limit" }}
      {{- $quantities := dict }}
      {{- range $resource := list "cpu" "memory" }}
        {{- $quantity := get $agones.image.sdk (print $resource $suffix) }}
        {{- if ne (toString $quantity) "0" }}{{ $_ := set $quantities $resource $quantity }}{{ end }}
      {{- end }}
      {{ $kind }}: {{ toJson $quantities }}
      {{- end }}
{{- /* In the allocator's pods, the mount `tls` is the allocator's. */}}
{{- $admissionMount := eq (include "matchyard.hostOf" (list . "kube-resources")) "allocator" | ternary "admission-tls" "tls" }}
kube-resources:
  settings:
    {{- if ne $maxListItems 1000 }}
    gameservers.maxListItems: {{ $maxListItems }}
    {{- end }}
    admission.tlsDirectory: /etc/matchyard/{{ $admissionMount }}
    {{- if .Values.takeover }}
    kube.takeOverFrom: {{ quote .Release.Namespace }}
    {{- end }}
  mounts:
    {{ $admissionMount }}: [secret: { name: matchyard-admission-tls }]
{{- end }}

{{/* How every service reaches NATS, in the same form. */}}
{{- define "matchyard.natsClient" -}}
{{- $nats := .Values.nats }}
{{- $own := include "matchyard.ownNats" . }}
{{- if not (or $own $nats.existingSecret) }}
  {{- fail "an external NATS needs nats.existingSecret: a Secret with the key `token`, or `url` with urlFromSecret" }}
{{- end }}
{{- if contains "@" $nats.external.url }}
  {{- fail "nats.external.url holds a credential: put it in nats.existingSecret and set nats.external.urlFromSecret" }}
{{- end }}
settings:
  {{- if not .Values.shadow.enabled }}
  witness.file: /etc/matchyard/witness/witness.json
  witness.configMap: {{ .Release.Namespace }}/matchyard-witness
  {{- end }}
  nats.replicas: {{ $nats.replicas }}
  {{- if $own }}
  nats.storeBytes: {{ include "matchyard.natsStoreBytes" $nats.storage | quote }}
  {{- end }}
  {{- if not $nats.external.urlFromSecret }}
  nats.url: {{ $nats.external.url | default (printf "nats://matchyard-nats.%s.svc:4222" .Release.Namespace) | quote }}
  {{- end }}
secretEnv:
  {{- $secret := $nats.existingSecret | default "matchyard-nats" | quote }}
  MATCHYARD_NATS_TOKEN: { name: {{ $secret }}, key: token, optional: {{ $nats.external.urlFromSecret }} }
  {{- if $nats.external.urlFromSecret }}
  MATCHYARD_NATS_URL: { name: {{ $secret }}, key: url }
  {{- end }}
mounts:
  {{- if not .Values.shadow.enabled }}
  witness: [configMap: { name: matchyard-witness, optional: true }]
  {{- end }}
  {{- with $nats.external.caSecret }}
  nats-ca: [secret: { name: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] }]
  {{- end }}
{{- end }}
