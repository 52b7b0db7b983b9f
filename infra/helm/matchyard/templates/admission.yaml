{{- if and (and .Values.agones.registerWebhooks (ne .Values.takeover "prepared")) (not .Values.shadow.enabled) }}
{{- $certManager := .Values.certificates.certManager.enabled }}
{{- range $kind, $route := dict "Mutating" "mutate" "Validating" "validate" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: matchyard
  {{- if $certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/matchyard-admission-tls
  {{- end }}
webhooks:
  - name: {{ $route }}.agones.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig: &client
      service: { name: matchyard-kube-resources, namespace: {{ quote $.Release.Namespace }}, path: /{{ $route }} }
      {{- if not $certManager }}
      caBundle: {{ include "matchyard.caBundle" $ }}
      {{- end }}
    rules:
      - { apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE] }
      - { apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets, gameserversets], operations: [CREATE, UPDATE] }
      - apiGroups: [autoscaling.agones.dev]
        apiVersions: [v1]
        resources: [fleetautoscalers]
        operations: [CREATE, UPDATE]
      - apiGroups: [multicluster.agones.dev]
        apiVersions: [v1]
        resources: [gameserverallocationpolicies]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: not-the-control-plane
        expression: request.userInfo.username != "system:serviceaccount:{{ $.Release.Namespace }}:matchyard-kube-resources"
      # Finalizers must be removable while the webhook is away.
      - name: not-being-deleted
        expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
  {{- if eq $route "validate" }}
  # It only warns that an autoscaler owns the size, so scaling goes on without it.
  - name: scale.agones.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig: *client
    rules:
      - { apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets/scale], operations: [UPDATE] }
  {{- end }}
{{- end }}
{{- end }}
