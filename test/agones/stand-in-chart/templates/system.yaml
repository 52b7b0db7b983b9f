{{- $ca := genCA "stand-in" 2 }}
{{- $cert := genSignedCert "extensions" nil (list (printf "agones-controller-service.%s.svc" .Release.Namespace)) 2 $ca }}
{{- range .Values.crds }}
---
{{ toJson . }}
{{- end }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: { name: agones-system }
value: 1000000
---
apiVersion: v1
kind: Secret
metadata: { name: agones-cert, namespace: {{ .Release.Namespace }} }
data: { cert: {{ b64enc $cert.Cert }}, key: {{ b64enc $cert.Key }} }
{{- /* Only the extensions do anything in their pod. The controller's and the allocator's writes are stand-in.ts's. */}}
{{- range $name, $label := dict "controller" "agones.dev/role" "extensions" "agones.dev/role" "allocator" "multicluster.agones.dev/role" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: agones-{{ $name }}, namespace: {{ $.Release.Namespace }} }
spec:
  replicas: 1
  selector:
    matchLabels: { app: agones, {{ $label }}: {{ $name }} }
  template:
    metadata:
      labels: { app: agones, {{ $label }}: {{ $name }} }
    spec:
      # Longer than any test waits, so that the take-over must cut it short.
      terminationGracePeriodSeconds: 600
      containers:
        - name: {{ $name }}
          image: {{ $.Values.image }}
          {{- if eq $name "extensions" }}
          command: [node, --input-type=module, -e, {{ $.Files.Get "files/extensions.mjs" | toJson }}]
          envFrom: [secretRef: { name: agones-cert }]
          readinessProbe: { tcpSocket: { port: 8081 }, periodSeconds: 1 }
          {{- else }}
          command: [sleep, "86400"]
          {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ eq $name "allocator" | ternary "agones-allocator" (printf "agones-%s-access" $name) }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agones-sdk }
subjects: [{ kind: ServiceAccount, name: agones-{{ $name }}, namespace: {{ $.Release.Namespace }} }]
{{- end }}
{{- range $name, $role := dict "controller-service" "extensions" "controller-metrics-service" "controller" "allocator-metrics-service" "allocator" "ping-http-service" "ping" "ping-udp-service" "ping" }}
---
apiVersion: v1
kind: Service
metadata: { name: agones-{{ $name }}, namespace: {{ $.Release.Namespace }} }
spec:
  selector: { agones.dev/role: {{ $role }} }
  ports: [{ name: web, port: 443, targetPort: 8081 }]
{{- end }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: { name: v1.allocation.agones.dev }
spec:
  group: allocation.agones.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: { name: agones-controller-service, namespace: {{ .Release.Namespace }} }
  caBundle: {{ b64enc $ca.Cert }}
{{- range $kind, $name := dict "Mutating" "mutation" "Validating" "validation" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata: { name: agones-{{ $name }}-webhook }
webhooks:
  - name: {{ $name }}s.agones.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: { name: agones-controller-service, namespace: {{ $.Release.Namespace }}, path: /review }
      caBundle: {{ b64enc $ca.Cert }}
    rules:
      - { apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE] }
      - { apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets, gameserversets], operations: [CREATE, UPDATE] }
{{- end }}
