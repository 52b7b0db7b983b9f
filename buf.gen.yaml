version: v2
clean: true
plugins:
  - local: protoc-gen-es
    out: shared/protos/generated
    opt:
      - target=ts
      - import_extension=ts
      - erasable_syntax=true
