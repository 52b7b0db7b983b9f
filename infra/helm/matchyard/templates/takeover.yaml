{{- if and .Release.IsInstall (not .Values.takeover) (not .Values.shadow.enabled) }}
{{- if lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "agones-mutation-webhook" }}
  {{- fail "Agones runs this cluster, and two control planes would hand servers out twice; see docs/how-to/shadow.md and docs/how-to/takeover.md" }}
{{- end }}
{{- end }}
{{- if .Values.takeover }}
{{- if .Values.shadow.enabled }}{{ fail "a shadow takes nothing over: set either shadow.enabled or takeover" }}{{ end }}
{{- $namespace := quote .Release.Namespace }}
{{- if and .Release.IsInstall (eq .Values.takeover "prepared") (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "data-matchyard-nats-0") }}
  {{- fail "the log of an earlier release is still there, and would end matches that Agones has begun since; delete the volume claims data-matchyard-nats-*" }}
{{- end }}
# kube-resources reads the stage here, so that changing it restarts nothing, and adds how far the take-over is.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "matchyard.metadata" (list . "takeover") | nindent 2 }}
data:
  stage: {{ .Values.takeover }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "matchyard.metadata" (list . "takeover") | nindent 2 }}
rules:
  - { apiGroups: [""], resources: [configmaps], resourceNames: [matchyard-takeover], verbs: [get, patch] }
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [apps], resources: [deployments], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "matchyard.metadata" (list . "takeover") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: matchyard-takeover }
subjects: [{ kind: ServiceAccount, name: matchyard-kube-resources, namespace: {{ $namespace }} }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: matchyard-takeover }
rules:
  - { apiGroups: [""], resources: [nodes, pods], verbs: [get] }
  - { apiGroups: [agones.dev], resources: [gameservers], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: matchyard-takeover }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: matchyard-takeover }
subjects:
  - { kind: ServiceAccount, name: matchyard-kube-resources, namespace: {{ $namespace }} }
  - { kind: ServiceAccount, name: matchyard-kube-runtime, namespace: {{ $namespace }} }
{{- end }}
