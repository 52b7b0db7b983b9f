apiVersion: v2
name: matchyard
description: A control plane for dedicated game servers, compatible with Agones
version: 0.2.0
appVersion: 0.2.0
# Native sidecars, match conditions on webhooks and the sleep hook.
kubeVersion: ">=1.30.0-0"
