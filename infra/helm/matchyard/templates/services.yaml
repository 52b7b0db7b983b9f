{{- $services := include "matchyard.services" . | fromYaml }}
{{- $nats := include "matchyard.natsClient" . | fromYaml }}
{{- range $name, $own := include "matchyard.deployments" . | fromYaml }}
{{- $log := $own.withoutLog | default false | ternary (dict "settings" dict) (deepCopy $nats) }}
{{- $service := merge (dict) $own (omit $log "settings") }}
{{- $id := list $ $name }}
{{- include "matchyard.accountAndBudget" (list $ $name $service.account) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "matchyard.metadata" $id | nindent 2 }}
spec:
  replicas: {{ $service.replicas }}
  strategy:
    # Any service may run twice at once, so the old pod works until the new one has read the log.
    # On the host's network it would need a further node for that.
    rollingUpdate: { maxUnavailable: {{ $service.hostNetwork | default false | ternary 1 0 }}, maxSurge: 1 }
  selector:
    matchLabels: {{- include "matchyard.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "matchyard.selector" $id | fromYaml) ($service.labels | default dict) | toJson }}
      {{- $annotations := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString ($service.healthPort | default 8080)) }}
      {{- if $service.mounts }}
      {{- /* The cluster autoscaler removes no node on which a pod has an emptyDir, unless it is told this. */}}
      {{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "recovery" }}
      {{- end }}
      annotations: {{ merge (dict) $service.annotations $annotations | toJson }}
    spec:
      {{- include "matchyard.podSpec" (list $ $name $service) | nindent 6 }}
      containers:
        - name: {{ $name }}
          image: {{ include "matchyard.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - serve
            {{- range $service.members }}
            - {{ . }}
            {{- end }}
            {{- $health := dict "health.host" "" "health.port" ($service.healthPort | default 8080) }}
            {{- $layers := list (omit $log.settings "nats.storeBytes") $.Values.settings ($service.settings | default dict) $health }}
            {{- include "matchyard.settingArguments" $layers | trim | nindent 12 }}
          env:
            {{- range $variable, $reference := $service.secretEnv }}
            - name: {{ $variable }}
              valueFrom: { secretKeyRef: {{ toJson $reference }} }
            {{- end }}
            {{- if hasKey ($log.mounts | default dict) "nats-ca" }}
            - { name: NODE_EXTRA_CA_CERTS, value: /etc/matchyard/nats-ca/ca.crt }
            {{- end }}
            # For `matchyard recover`, which `kubectl exec` runs without the arguments above.
            {{- range $key, $variable := dict "nats.url" "NATS_URL" "nats.replicas" "NATS_REPLICAS" "witness.file" "WITNESS_FILE" }}
            {{- with get $log.settings $key }}
            - { name: MATCHYARD_{{ $variable }}, value: {{ quote . }} }
            {{- end }}
            {{- end }}
            {{- with get $log.settings "nats.storeBytes" }}
            {{- /* Not an argument, which the image of 0.1.0 would refuse. */}}
            - { name: MATCHYARD_NATS_STORE_BYTES, value: {{ quote . }} }
            {{- end }}
            {{- if has "api" $service.members }}
            # For its other commands, which talk to the api.
            - { name: MATCHYARD_SERVER, value: "127.0.0.1:{{ $services.api.ports.http.targetPort | default $services.api.ports.http.port }}" }
            {{- end }}
            {{- range $variable, $value := include "matchyard.memoryEnv" $service | fromYaml }}
            - { name: {{ $variable }}, value: {{ quote $value }} }
            {{- end }}
            {{- range $service.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: health, containerPort: {{ $service.healthPort | default 8080 }} }
            {{- range $port, $numbers := $service.ports }}
            - { name: {{ $port }}, containerPort: {{ $numbers.targetPort | default $numbers.port }}, protocol: {{ $numbers.protocol | default "TCP" }} }
            {{- end }}
          # /live answers before NATS is reached, so a service that waits for it is unready but is not killed.
          startupProbe:
            httpGet: { path: /live, port: health }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /live, port: health }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            {{- /* Allocations and SDK calls must go on while kube-resources cannot watch the API server. */}}
            {{- $isShared := and (ne $name "kube-resources") (has "kube-resources" $service.members) }}
            httpGet: { path: {{ $isShared | ternary "/ready?exclude=kube-resources" "/ready" | quote }}, port: health }
            periodSeconds: 2
            timeoutSeconds: 5
          {{- if $service.ports }}
          lifecycle:
            # Nodes go on sending callers here for a moment after the pod is deleted.
            preStop: { sleep: { seconds: 3 } }
          {{- end }}
          resources: {{ toJson $service.resources }}
          {{- include "matchyard.containerSecurity" . | nindent 10 }}
      {{- with $service.mounts }}
          volumeMounts:
            {{- range $mount, $_ := . }}
            - { name: {{ $mount }}, mountPath: /etc/matchyard/{{ $mount }}, readOnly: true }
            {{- end }}
            - { name: recovery, mountPath: /tmp }
      volumes:
        # Where `matchyard recover` saves the records of the log that it replaces.
        - { name: recovery, emptyDir: {} }
        {{- range $mount, $sources := . }}
        - name: {{ $mount }}
          projected: { defaultMode: 288, sources: {{ toJson $sources }} } # 0440
        {{- end }}
      {{- end }}
{{- end }}
{{- range $name, $service := $services }}
{{- $id := list $ $name }}
{{- with $service.ports }}
---
apiVersion: v1
kind: Service
metadata: {{- include "matchyard.metadata" $id | nindent 2 }}
spec:
  selector: {{- include "matchyard.podsOf" $id | nindent 4 }}
  ports:
    {{- range $port, $numbers := . }}
    - { name: {{ $port }}, port: {{ $numbers.port }}, targetPort: {{ $numbers.name }}, protocol: {{ $numbers.protocol | default "TCP" }} }
    {{- end }}
{{- end }}
{{- end }}
{{- if not .Values.api.existingSecret }}
{{- include "matchyard.randomSecret" (list . "api" (list "token" "readToken")) }}
{{- end }}
{{- range $name, $matchmaker := .Values.api.matchmakers }}
{{- if not $matchmaker.existingSecret }}
{{- include "matchyard.randomSecret" (list $ (print "matchmaker-" $name) (list "token")) }}
{{- end }}
{{- end }}
{{- if not (or .Values.gateway.existingSecret .Values.shadow.enabled) }}
{{- include "matchyard.randomSecret" (list . "sdk-gateway" (list "secret")) }}
{{- end }}
{{- if and .Values.agones.createPriorityClass .Values.agones.priorityClassName (not (and .Values.takeover (eq .Values.agones.priorityClassName "agones-system"))) (not .Values.shadow.enabled) }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote .Values.agones.priorityClassName }}
value: 1000000
# To preempt would be to end a match so that a service can start.
preemptionPolicy: Never
description: Matchyard's services and NATS are scheduled before game servers.
{{- end }}
