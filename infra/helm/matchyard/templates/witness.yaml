{{- if not .Values.shadow.enabled }}
# kube-resources keeps the log's last known position here. The chart gives it no data, so an upgrade resets nothing.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "matchyard.metadata" (list . "witness") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "matchyard.metadata" (list . "witness") | nindent 2 }}
rules:
  - { apiGroups: [""], resources: [configmaps], resourceNames: [matchyard-witness], verbs: [patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "matchyard.metadata" (list . "witness") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: matchyard-witness }
subjects: [{ kind: ServiceAccount, name: matchyard-kube-resources, namespace: {{ quote .Release.Namespace }} }]
{{- end }}
