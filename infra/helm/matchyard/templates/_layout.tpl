{{/*
The compact layout: each service that gives up its Deployment, and the service in whose process it then runs.

Those that listen on a port join the allocator, and the others join kube-runtime, which has the rights to Pods. The two
Deployments are the same objects in both layouts, so a change of layout is a rolling update of each.
*/}}
{{- define "matchyard.hosts" -}}
{{- if eq (.Values.layout | default "separate") "compact" }}
{{- if .Values.shadow.enabled }}
  {{- fail "a shadow has only three Deployments, so it has no compact layout: set layout=separate" }}
{{- end }}
api: allocator
sdk-gateway: allocator
{{- /* A take-over lets kube-resources read Pods, which no process that games or matchmakers reach may do. */}}
{{- if not .Values.takeover }}
kube-resources: allocator
{{- end }}
{{- range list "lifecycle" "migration" "fleet" "autoscaler" "archivist" }}
{{ . }}: kube-runtime
{{- end }}
{{- end }}
{{- end }}

{{/* The Deployment that runs a service, without `matchyard-`. Takes (list ROOT SERVICE). */}}
{{- define "matchyard.hostOf" -}}
{{ get (include "matchyard.hosts" (first .) | fromYaml) (last .) | default (last .) }}
{{- end }}

{{/* The labels of the pods that run a service. Takes (list ROOT SERVICE). */}}
{{- define "matchyard.podsOf" -}}
{{ include "matchyard.selector" (list (first .) (include "matchyard.hostOf" .)) }}
{{- end }}

{{/* Changes the entry of a service so that it can share its host's pods. Takes (list ROOT NAME ENABLED_SERVICES). */}}
{{- define "matchyard.moveIn" }}
{{- $root := first . }}
{{- $name := index . 1 }}
{{- $service := get (last .) $name }}
{{- $hostName := include "matchyard.hostOf" (list $root $name) }}
{{- $host := get (last .) $hostName }}
{{- $why := printf "layout=compact runs %s in the pods of %s" $name $hostName }}
{{- if not $host }}{{ fail (printf "%s, so services.%s.enabled must be true" $why $hostName) }}{{ end }}
{{- $ofPods := list "replicas" "resources" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "labels" "annotations" "hostNetwork" "healthPort" "withoutLog" }}
{{- range $key := $ofPods }}
  {{- if and (hasKey (get $root.Values.services $name) $key) (ne (toJson (get $service $key)) (toJson (get $host $key))) }}
    {{- fail (printf "%s, so services.%s.%s must be removed, or be the same as services.%s.%s" $why $name $key $hostName $key) }}
  {{- end }}
{{- end }}
{{- $_ := set $service "settings" (include "matchyard.flatSettings" (list $service.settings) | fromJson) }}
{{- /* The allocator may have a port of this name too. */}}
{{- with dig "ports" "http" nil $service }}{{ $_ := set . "name" $name }}{{ end }}
{{- if eq $name "kube-resources" }}
  {{- /* The allocator keeps 8443, so that nothing changes for matchmakers. */}}
  {{- if eq (int (get $service.settings "admission.port")) 8443 }}
    {{- $_ := set $service.settings "admission.port" 9443 }}
    {{- $_ := set $service.ports.admission "targetPort" 9443 }}
  {{- end }}
  {{- /*
  The shared pods take this account, so that it keeps its rights while the layout changes. Otherwise the old
  kube-resources would be answered with 403, and would take that for the refusal of a new server's object.
  */}}
  {{- $_ := set $host "account" $name }}
{{- end }}
{{- $gateway := get (last .) "sdk-gateway" }}
{{- if and (eq $name "api") $gateway }}
  {{- /* Not by the Service: some networks do not let a pod reach itself that way. */}}
  {{- $port := $gateway.ports.sidecars.targetPort | default $gateway.ports.sidecars.port | int }}
  {{- if not (hasKey (include "matchyard.flatSettings" (list $root.Values.services.api.settings) | fromJson) "gateway.url") }}
    {{- $_ := set $service.settings "gateway.url" (printf "http://127.0.0.1:%d" $port) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Adds the map FROM to the map INTO, unless they disagree. Takes (list INTO FROM SERVICE WHAT). */}}
{{- define "matchyard.unite" }}
{{- $into := first . }}
{{- range $key, $value := index . 1 }}
  {{- if and (hasKey $into $key) (ne (toJson (get $into $key)) (toJson $value)) }}
    {{- fail (printf "with layout=compact, %s shares a process with a service that has another value for the %s %s" (index $ 2) (last $) $key) }}
  {{- end }}
  {{- $_ := set $into $key $value }}
{{- end }}
{{- end }}

{{/* Adds to the entry of a Deployment what a further service needs. Takes (list DEPLOYMENT NAME SERVICE). */}}
{{- define "matchyard.addMember" }}
{{- $deployment := first . }}
{{- $name := index . 1 }}
{{- $service := last . }}
{{- $_ := set $deployment "members" (append $deployment.members $name) }}
{{- $_ := set $deployment "settings" (include "matchyard.flatSettings" (list $deployment.settings) | fromJson) }}
{{- range $key, $what := dict "settings" "setting" "mounts" "mount" "secretEnv" "variable" }}
  {{- $_ := set $deployment $key (get $deployment $key | default dict) }}
  {{- include "matchyard.unite" (list (get $deployment $key) (get $service $key | default dict) $name $what) }}
{{- end }}
{{- range $key := list "env" "clusterRules" "gameRules" "systemRoles" }}
  {{- $_ := set $deployment $key (concat (get $deployment $key | default list) (get $service $key | default list) | uniq) }}
{{- end }}
{{- $variables := dict }}
{{- range $deployment.env }}{{ include "matchyard.unite" (list $variables (dict .name .) $name "variable") }}{{ end }}
{{- $_ := set $deployment "callsOut" (or $deployment.callsOut $service.callsOut) }}
{{- $_ := set $deployment "ports" ($deployment.ports | default dict) }}
{{- range $port := $service.ports }}
  {{- $number := $port.targetPort | default $port.port | int }}
  {{- range $deployment.ports }}
    {{- if or (eq .name $port.name) (eq (.targetPort | default .port | int) $number) }}
      {{- fail (printf "with layout=compact, %s shares a pod with a service whose port %s has the name or the number of its own, %s (%d)" $name .name $port.name $number) }}
    {{- end }}
  {{- end }}
  {{- $_ := set $deployment.ports $port.name $port }}
{{- end }}
{{- end }}

{{/* The Deployments. Each has the entry of the service that it is named after, with the needs of all its `members`. */}}
{{- define "matchyard.deployments" -}}
{{- $services := include "matchyard.services" . | fromYaml }}
{{- $hosts := include "matchyard.hosts" . | fromYaml }}
{{- $all := dict }}
{{- range $name, $service := $services }}
  {{- if not (hasKey $hosts $name) }}{{ $_ := set $all $name (set $service "members" (list $name)) }}{{ end }}
{{- end }}
{{- range $name, $service := $services }}
  {{- with get $hosts $name }}{{ include "matchyard.addMember" (list (get $all .) $name $service) }}{{ end }}
{{- end }}
{{- toYaml $all }}
{{- end }}
