{{- /* Roles and bindings are a service's own in either layout. Only the account that they are for differs. */}}
{{- range $name, $service := include "matchyard.services" . | fromYaml }}
{{- $role := print "matchyard-" $name }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (print "matchyard-" $service.account) "namespace" $.Release.Namespace) | toJson }}
{{- with $service.clusterRules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ $role }} }
rules: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ $role }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }} }
subjects: {{ $subjects }}
{{- end }}
{{- with $service.gameRules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ $role }}-games }
rules: {{- toYaml . | nindent 2 }}
{{- /* Not the allocator, which could then read every Secret of the cluster. */}}
{{- if and $.Values.gameservers.anyNamespace (eq $name "kube-runtime") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ $role }}-games }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}-games }
subjects: {{ $subjects }}
{{- end }}
{{- range $.Values.gameservers.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $role }}, namespace: {{ quote . }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}-games }
subjects: {{ $subjects }}
{{- end }}
{{- end }}
{{- range $service.systemRoles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $role }}-{{ . }}, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote . }} }
subjects: {{ $subjects }}
{{- end }}
{{- end }}
