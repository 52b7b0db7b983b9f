{{- $ca := genCA "allocation-ca" 2 }}
{{- $server := genSignedCert "" nil (list (printf "agones-allocator.%s.svc" .Release.Namespace)) 2 $ca }}
{{- $client := genSelfSignedCert "" nil nil 2 }}
apiVersion: v1
kind: Service
metadata: { name: agones-allocator, namespace: {{ .Release.Namespace }} }
spec:
  selector: { multicluster.agones.dev/role: allocator }
  ports: [{ name: https, port: 443, targetPort: 8443 }]
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: { name: allocator-tls, namespace: {{ .Release.Namespace }} }
data: { tls.crt: {{ b64enc $server.Cert }}, tls.key: {{ b64enc $server.Key }} }
---
apiVersion: v1
kind: Secret
metadata: { name: allocator-tls-ca, namespace: {{ .Release.Namespace }} }
data: { tls-ca.crt: {{ b64enc $ca.Cert }} }
---
apiVersion: v1
kind: Secret
metadata: { name: allocator-client-ca, namespace: {{ .Release.Namespace }} }
data: { allocator-client.default.crt: {{ b64enc $client.Cert }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: agones-sdk }
rules:
  - { apiGroups: [""], resources: [events], verbs: [create, patch] }
  - { apiGroups: [agones.dev], resources: [gameservers], verbs: [list, watch, patch] }
{{- range .Values.namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: agones-sdk, namespace: {{ . }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: agones-sdk-access, namespace: {{ . }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agones-sdk }
subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:serviceaccount:{{ . }}:agones-sdk" }]
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: { name: allocator-client.default, namespace: {{ . }} }
data: { tls.crt: {{ b64enc $client.Cert }}, tls.key: {{ b64enc $client.Key }} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: agones-gameserver-safe-to-evict-false, namespace: {{ . }} }
spec:
  maxUnavailable: 0%
  selector:
    matchLabels: { agones.dev/safe-to-evict: "false" }
{{- end }}
