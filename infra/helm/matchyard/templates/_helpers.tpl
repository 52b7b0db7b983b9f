{{/* Names are fixed, as the custom resources allow one release in a cluster. Each takes (list ROOT COMPONENT). */}}
{{- define "matchyard.selector" -}}
app.kubernetes.io/name: matchyard
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with index . 1 }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "matchyard.metadata" -}}
name: matchyard-{{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "matchyard.selector" . | nindent 2 }}
{{- end }}

{{- define "matchyard.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* After a take-over, agones-sdk keeps the rights that Agones's sidecars need, so our pods must not use it. */}}
{{- define "matchyard.sdkAccount" -}}
{{ if .Values.takeover }}matchyard-sdk{{ else }}{{ .Values.agones.serviceaccount.sdk.name }}{{ end }}
{{- end }}

{{- define "matchyard.ownNats" -}}
{{ if not (or .Values.nats.external.url .Values.nats.external.urlFromSecret) }}true{{ end }}
{{- end }}

{{/*
The enabled services, each with the defaults and its wiring merged in. Each also gets the `account` of its pods, and
each of its ports gets its `name` in those pods and its `clients`.
*/}}
{{- define "matchyard.services" -}}
{{- $all := dict }}
{{- $wiring := include "matchyard.wiring" . | fromYaml }}
{{- with $wiring.Error }}{{ fail . }}{{ end }}
{{- range $name, $own := .Values.services }}
  {{- $service := mergeOverwrite (deepCopy $.Values.defaults) (get $wiring $name | default dict) (deepCopy $own) }}
  {{- $belongs := $.Values.shadow.enabled | ternary (has $name (list "shadow" "api" "archivist")) (ne $name "shadow") }}
  {{- if and $service.enabled $belongs }}{{ $_ := set $all $name $service }}{{ end }}
  {{- $clients := $service.clients | default list }}
  {{- if eq $name "api" }}
    {{- range $.Values.api.matchmakers }}{{ range .clients }}{{ $clients = append $clients . }}{{ end }}{{ end }}
  {{- end }}
  {{- range $port, $entry := $service.ports }}{{ $_ := merge $entry (dict "name" $port "clients" $clients) }}{{ end }}
  {{- $_ := set $service "account" $name }}
{{- end }}
{{- $hosts := include "matchyard.hosts" . | fromYaml }}
{{- range $name, $_ := $all }}
  {{- if hasKey $hosts $name }}{{ include "matchyard.moveIn" (list $ $name $all) }}{{ end }}
{{- end }}
{{- range $name, $service := $all }}
  {{- with get $hosts $name }}{{ $_ := set $service "account" (get $all .).account }}{{ end }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* A list of maps of settings as one, with dotted keys. Later maps win, and a section may be nested or dotted. */}}
{{- define "matchyard.flatSettings" -}}
{{- $flat := dict }}
{{- range . }}
  {{- range $key, $value := . }}
    {{- if and (kindIs "map" $value) (not (contains "." $key)) }}
      {{- range $name, $inner := $value }}{{ $_ := set $flat (print $key "." $name) $inner }}{{ end }}
    {{- else }}{{ $_ := set $flat $key $value }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $flat }}
{{- end }}

{{/* The same list as `--set` arguments. */}}
{{- define "matchyard.settingArguments" -}}
{{- range $key, $value := include "matchyard.flatSettings" . | fromJson }}
  {{- if has $key (list "api.token" "api.readToken" "nats.token" "gateway.secret") }}
    {{- fail (print $key " would be readable in the pod's arguments; use api.existingSecret, gateway.existingSecret or nats.existingSecret") }}
  {{- end }}
- {{ print "--set=" $key "=" (kindIs "string" $value | ternary $value (toJson $value)) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}

{{/* What the pods of services and of NATS share. Takes (list ROOT COMPONENT VALUES). */}}
{{- define "matchyard.podSpec" -}}
{{- $root := first . }}
{{- $values := last . -}}
serviceAccountName: matchyard-{{ $values.account | default (index . 1) }}
automountServiceAccountToken: {{ not (empty (or $values.clusterRules $values.gameRules $values.systemRoles)) }}
{{- /* The link to the Service matchyard-api would be MATCHYARD_API_PORT, which is a setting. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- with and (not $root.Values.shadow.enabled) $root.Values.agones.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- include "matchyard.pullSecrets" $root }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- if $values.hostNetwork }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
{{- end }}
{{- $spread := list }}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  {{- $spread = append $spread (dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway") }}
{{- end }}
{{- $ownPods := dict "labelSelector" (dict "matchLabels" (include "matchyard.selector" $ | fromYaml)) }}
topologySpreadConstraints:
  {{- range $values.topologySpreadConstraints | default $spread }}
  - {{ hasKey . "labelSelector" | ternary . (merge (dict) . $ownPods) | toJson }}
  {{- end }}
{{- end }}

{{/* What the Services for matchmakers and players share, given their values. */}}
{{- define "matchyard.exposure" -}}
type: {{ .serviceType }}
{{- $keys := list "ipFamilyPolicy" }}
{{- if ne .serviceType "ClusterIP" }}{{ $keys = append $keys "externalTrafficPolicy" }}{{ end }}
{{- if eq .serviceType "LoadBalancer" }}{{ $keys = concat $keys (list "loadBalancerIP" "loadBalancerSourceRanges") }}{{ end }}
{{- range $key := $keys }}
{{- with get $ $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "matchyard.pullSecrets" -}}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
The variables that keep a process small, given its Deployment's entry. A variable in its `env` replaces one of these.
Left alone, V8 gives each process up to 48 MB for new objects, and glibc keeps a heap for each of its threads. A service
that serves bursts of requests is given more room, since a small one costs the allocator a fifth more CPU.
*/}}
{{- define "matchyard.memoryEnv" -}}
{{- $isBusy := or (has "allocator" .members) (has "kube-resources" .members) }}
{{- $variables := dict "NODE_OPTIONS" (print "--max-semi-space-size=" ($isBusy | ternary 8 2)) "MALLOC_ARENA_MAX" "1" }}
{{- range .env }}{{ $_ := unset $variables .name }}{{ end }}
{{- toYaml $variables }}
{{- end }}

{{- define "matchyard.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* Takes (list ROOT COMPONENT ACCOUNT). */}}
{{- define "matchyard.accountAndBudget" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "matchyard.metadata" (list (first .) (last .)) | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "matchyard.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* A service is unready whenever NATS is away, and must not block a drain then. NATS guards its quorum. */}}
  unhealthyPodEvictionPolicy: {{ eq (index . 1) "nats" | ternary "IfHealthyBudget" "AlwaysAllow" }}
  selector:
    matchLabels: {{- include "matchyard.selector" . | nindent 6 }}
{{- end }}

{{/* A Secret of random values that upgrades keep. Takes (list ROOT COMPONENT KEYS). */}}
{{- define "matchyard.randomSecret" }}
{{- $kept := (lookup "v1" "Secret" (first .).Release.Namespace (print "matchyard-" (index . 1))).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "matchyard.metadata" . | nindent 2 }}
data:
  {{- range last . }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}

{{/* NATS's max_file_store, given `nats.storage`: three quarters of the volume, so that it never meets a full disk. */}}
{{- define "matchyard.natsStoreBytes" -}}
{{- $quantity := .usable | default .size }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $number := regexFind `^[0-9]+(\.[0-9]+)?` $quantity }}
{{- $unit := trimPrefix $number $quantity }}
{{- if not (and $number (hasKey $units $unit)) }}
  {{- fail (printf "nats.storage: %q is not a size such as 20Gi or 500G" $quantity) }}
{{- end }}
{{- mulf $number (get $units $unit) (.usable | empty | ternary 0.75 1.0) | int64 }}
{{- end }}

{{/* nats.conf, given `nats`. */}}
{{- define "matchyard.natsConf" -}}
server_name: $POD_NAME
port: 4222
http_port: 8222
max_payload: 8MB
authorization { token: $TOKEN }
jetstream { store_dir: /data, sync_interval: always, max_file_store: {{ include "matchyard.natsStoreBytes" .storage }} }
{{- if gt (int .replicas) 1 }}
cluster {
  name: matchyard
  port: 6222
  no_advertise: true
  authorization { user: route, password: $ROUTE_PASSWORD }
  routes: [
    {{- range until (int .replicas) }}
    $ROUTE_{{ . }}
    {{- end }}
  ]
}
{{- end }}
{{- end }}
