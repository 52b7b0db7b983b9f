{{- if not .Values.shadow.enabled }}
{{- if has .Release.Namespace .Values.gameservers.namespaces }}
  {{- fail (printf "%s is in gameservers.namespaces, where a pod template could mount Matchyard's Secrets; install into a namespace of its own, with --namespace matchyard-system --create-namespace" .Release.Namespace) }}
{{- end }}
{{- if gt (int .Values.gameservers.minPort) (int .Values.gameservers.maxPort) }}
  {{- fail "gameservers.minPort is above gameservers.maxPort" }}
{{- end }}
{{- range .Values.gameservers.namespaces }}
---
# It is bound to no role: its tokens only prove to the sdk-gateway which pod is calling.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "matchyard.sdkAccount" $ | quote }}
  namespace: {{ quote . }}
  annotations: {{ get ($.Values.agones.serviceaccount.sdk.annotations | default dict) . | default dict | toJson }}
{{- include "matchyard.pullSecrets" $ }}
{{- /* Agones's budget covers our pods too, and a pod may have only one. */}}
{{- $budget := and $.Values.takeover (lookup "policy/v1" "PodDisruptionBudget" . "agones-gameserver-safe-to-evict-false") }}
{{- if or (not $budget) (eq $.Release.Name (dig "metadata" "annotations" "meta.helm.sh/release-name" "" ($budget | default dict))) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agones-gameserver-safe-to-evict-false
  namespace: {{ quote . }}
spec:
  maxUnavailable: 0%
  selector:
    matchLabels: { agones.dev/safe-to-evict: "false" }
{{- end }}
{{- end }}
{{- end }}
