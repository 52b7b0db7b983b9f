version: v2
modules:
  - path: shared/protos
