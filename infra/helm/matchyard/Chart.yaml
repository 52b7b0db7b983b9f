apiVersion: v2
name: matchyard
description: A control plane for dedicated game servers, compatible with Agones
version: 0.1.0
appVersion: 0.1.0
# Native sidecars, match conditions on webhooks and the sleep hook.
kubeVersion: ">=1.30.0-0"
