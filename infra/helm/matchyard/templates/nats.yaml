{{- if include "matchyard.ownNats" . }}
{{- $nats := mergeOverwrite (pick (deepCopy .Values.defaults) "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "labels" "annotations") (deepCopy .Values.nats) }}
{{- $id := list . "nats" }}
{{- $replicas := int $nats.replicas }}
{{- $routes := gt $replicas 1 | ternary (until $replicas) list }}
{{- $conf := include "matchyard.natsConf" $nats }}
{{- $secret := $nats.existingSecret | default "matchyard-nats" | quote }}
{{- $installed := dig "data" "replicas" (toString $replicas) (lookup "v1" "ConfigMap" .Release.Namespace "matchyard-nats") }}
{{- if ne $installed (toString $replicas) }}
  {{- fail (printf "nats.replicas must stay %s: NATS does not carry a stream between a lone server and a cluster" $installed) }}
{{- end }}
{{- include "matchyard.accountAndBudget" (list . "nats" "nats") }}
{{- if not $nats.existingSecret }}
{{- include "matchyard.randomSecret" (list . "nats" (list "token" "route-password")) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "matchyard.metadata" $id | nindent 2 }}
data:
  replicas: {{ quote $replicas }}
  nats.conf: | {{- $conf | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "matchyard.metadata" $id | nindent 2 }}
spec:
  selector: {{- include "matchyard.selector" $id | nindent 4 }}
  ports: [{ name: clients, port: 4222 }]
---
apiVersion: v1
kind: Service
metadata: {{- include "matchyard.metadata" (list . "nats-routes") | nindent 2 }}
spec:
  clusterIP: None
  # The servers become ready only by finding each other.
  publishNotReadyAddresses: true
  selector: {{- include "matchyard.selector" $id | nindent 4 }}
  ports: [{ name: routes, port: 6222 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "matchyard.metadata" $id | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  serviceName: matchyard-nats-routes
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "matchyard.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "matchyard.selector" $id | fromYaml) ($nats.labels | default dict) | toJson }}
      {{- /* A server reads its file only when it starts, so a new one must replace the pods. */}}
      annotations: {{ merge (dict "checksum/config" (sha256sum $conf)) $nats.annotations | toJson }}
    spec:
      {{- include "matchyard.podSpec" (list . "nats" $nats) | nindent 6 }}
      containers:
        - name: nats
          image: {{ print $nats.image.repository ":" $nats.image.tag | quote }}
          imagePullPolicy: {{ $nats.image.pullPolicy }}
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: BARE_TOKEN
              valueFrom: { secretKeyRef: { name: {{ $secret }}, key: token } }
            # NATS parses a variable's value, and would take a bare 1k… for a number.
            - { name: TOKEN, value: '"$(BARE_TOKEN)"' }
            {{- if $routes }}
            - name: BARE_ROUTE_PASSWORD
              valueFrom: { secretKeyRef: { name: {{ $secret }}, key: route-password } }
            - { name: ROUTE_PASSWORD, value: '"$(BARE_ROUTE_PASSWORD)"' }
            {{- end }}
            {{- range $routes }}
            - name: ROUTE_{{ . }}
              value: '"nats://route:$(BARE_ROUTE_PASSWORD)@matchyard-nats-{{ . }}.matchyard-nats-routes.{{ $.Release.Namespace }}.svc:6222"'
            {{- end }}
          ports:
            - { name: clients, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          # The full check holds a rolling update until this server's copy of the stream is current.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 1800
          # Not /healthz: servers that a full disk has switched off can lose the stream if they restart together.
          livenessProbe:
            httpGet: { path: /varz, port: monitor }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          # A server that is cut off from the others gets no new clients. A lone one, and NATS 2.10, do the full check.
          readinessProbe:
            httpGet: { path: "/healthz?js-meta-only=true", port: monitor }
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson $nats.resources }}
          {{- include "matchyard.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: matchyard-nats }
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote $nats.storage.size }} }
{{- end }}
