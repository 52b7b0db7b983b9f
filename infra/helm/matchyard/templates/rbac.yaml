{{- range $name, $service := include "matchyard.services" . | fromYaml }}
{{- $account := print "matchyard-" $name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $account "namespace" $.Release.Namespace) | toJson }}
{{- with $service.clusterRules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ $account }} }
rules: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ $account }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $account }} }
subjects: {{ $subjects }}
{{- end }}
{{- with $service.gameRules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ $account }}-games }
rules: {{- toYaml . | nindent 2 }}
{{- /* Not the allocator, which could then read every Secret of the cluster. */}}
{{- if and $.Values.gameservers.anyNamespace (eq $name "kube-runtime") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ $account }}-games }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $account }}-games }
subjects: {{ $subjects }}
{{- end }}
{{- range $.Values.gameservers.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $account }}, namespace: {{ quote . }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $account }}-games }
subjects: {{ $subjects }}
{{- end }}
{{- end }}
{{- range $service.systemRoles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $account }}-{{ . }}, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote . }} }
subjects: {{ $subjects }}
{{- end }}
{{- end }}
