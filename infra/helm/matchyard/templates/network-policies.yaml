{{- if .Values.networkPolicy.enabled }}
{{- $ownNats := include "matchyard.ownNats" . }}
{{- $release := dict "podSelector" (dict "matchLabels" (include "matchyard.selector" (list . "") | fromYaml)) }}
{{- $inGames := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .Values.gameservers.namespaces }}
{{- $games := dict "namespaceSelector" (.Values.gameservers.anyNamespace | default false | ternary dict (dict "matchExpressions" (list $inGames))) }}
{{- $usesHostNetwork := false }}
{{- range $name, $service := include "matchyard.deployments" . | fromYaml }}
{{- $usesHostNetwork = or $usesHostNetwork $service.hostNetwork }}
{{- /* A policy cannot name the API server or an outside NATS, so only services that need neither are confined. */}}
{{- $confined := and $ownNats (not (or $service.callsOut $service.clusterRules $service.gameRules $service.systemRoles)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "matchyard.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "matchyard.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress{{ if $confined }}, Egress{{ end }}]
  {{- $rules := list }}
  {{- range $service.ports }}
    {{- $rule := dict "ports" (list (dict "port" (.targetPort | default .port) "protocol" (.protocol | default "TCP"))) }}
    {{- $from := .from | default "" }}
    {{- if ne $from "anywhere" }}
      {{- $_ := set $rule "from" (append (.clients | default list) (eq $from "games" | ternary $games $release)) }}
    {{- end }}
    {{- $rules = append $rules $rule }}
  {{- end }}
  {{- with $.Values.networkPolicy.metricsClients }}
    {{- $rules = append $rules (dict "ports" (list (dict "port" ($service.healthPort | default 8080))) "from" .) }}
  {{- end }}
  {{- with $rules }}
  ingress: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if $confined }}
  egress:
    - to: [{{ toJson $release }}]
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
  {{- end }}
{{- end }}
{{- if $ownNats }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "matchyard.metadata" (list . "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "matchyard.selector" (list . "nats") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [port: 4222]
      {{- /* No selector finds a pod on the host's network. NATS still asks for its token. */}}
      {{- if not $usesHostNetwork }}
      from: [{{ toJson $release }}]
      {{- end }}
    - ports: [port: 6222]
      from:
        - podSelector:
            matchLabels: {{- include "matchyard.selector" (list . "nats") | nindent 14 }}
{{- end }}
{{- end }}
