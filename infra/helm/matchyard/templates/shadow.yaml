{{- /* A release keeps its mode. The services also refuse a log of the other mode, which a volume can outlive it with. */}}
{{- if .Values.shadow.enabled }}
  {{- if lookup "v1" "ConfigMap" .Release.Namespace "matchyard-witness" }}
    {{- fail "this release controls game servers, and shadow.enabled would leave them without a control plane; a shadow is for a cluster that Agones runs" }}
  {{- end }}
  {{- $isLive := lookup "v1" "Namespace" "" "kube-system" }}
  {{- if and $isLive (not (.Capabilities.APIVersions.Has "agones.dev/v1/GameServer")) }}
    {{- fail "shadow.enabled records an Agones that is already installed, and this cluster has no GameServer resource" }}
  {{- end }}
{{- else if lookup "v1" "ServiceAccount" .Release.Namespace "matchyard-shadow" }}
  {{- fail "this release is a shadow, and no controller may act on its log: export the log, uninstall, delete the volumes of NATS, and install anew (docs/how-to/shadow.md)" }}
{{- end }}
