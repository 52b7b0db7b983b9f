# Generated. To renew: npm run build && node dist/infra/generate/crds.js
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameserversets.agones.dev
  labels:
    app.kubernetes.io/part-of: matchyard
spec:
  group: agones.dev
  scope: Namespaced
  names:
    kind: GameServerSet
    singular: gameserverset
    plural: gameserversets
    shortNames:
      - gss
      - gsset
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Scheduling
          type: string
          jsonPath: .spec.scheduling
        - name: Desired
          type: integer
          jsonPath: .spec.replicas
        - name: Current
          type: integer
          jsonPath: .status.replicas
        - name: Allocated
          type: integer
          jsonPath: .status.allocatedReplicas
        - name: Ready
          type: integer
          jsonPath: .status.readyReplicas
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.labelSelector
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              required:
                - replicas
                - template
              properties:
                scheduling:
                  type: string
                  enum:
                    - Packed
                    - Distributed
                priorities:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - key
                    properties:
                      type:
                        type: string
                        enum:
                          - Counter
                          - List
                      key:
                        type: string
                      order:
                        type: string
                        enum:
                          - Ascending
                          - Descending
                        default: Ascending
                allocationOverflow:
                  type: object
                  properties:
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                replicas:
                  type: integer
                  minimum: 0
                  maximum: 100000
                template:
                  type: object
                  required:
                    - spec
                  properties:
                    metadata:
                      type: object
                      properties:
                        name:
                          type: string
                        generateName:
                          type: string
                        namespace:
                          type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                        uid:
                          x-kubernetes-preserve-unknown-fields: true
                        resourceVersion:
                          x-kubernetes-preserve-unknown-fields: true
                        generation:
                          x-kubernetes-preserve-unknown-fields: true
                        selfLink:
                          x-kubernetes-preserve-unknown-fields: true
                        creationTimestamp:
                          x-kubernetes-preserve-unknown-fields: true
                        deletionTimestamp:
                          x-kubernetes-preserve-unknown-fields: true
                        deletionGracePeriodSeconds:
                          x-kubernetes-preserve-unknown-fields: true
                        finalizers:
                          x-kubernetes-preserve-unknown-fields: true
                        ownerReferences:
                          x-kubernetes-preserve-unknown-fields: true
                        managedFields:
                          x-kubernetes-preserve-unknown-fields: true
                    spec:
                      type: object
                      required:
                        - template
                      properties:
                        container:
                          type: string
                        ports:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              portPolicy:
                                type: string
                                enum:
                                  - Dynamic
                                  - Static
                                  - Passthrough
                                  - None
                              range:
                                type: string
                              protocol:
                                type: string
                                enum:
                                  - UDP
                                  - TCP
                                  - TCPUDP
                              container:
                                type: string
                              containerPort:
                                type: integer
                                minimum: 1
                                maximum: 65535
                              hostPort:
                                type: integer
                                minimum: 1
                                maximum: 65535
                        health:
                          type: object
                          properties:
                            disabled:
                              type: boolean
                            initialDelaySeconds:
                              type: integer
                              minimum: -2147483648
                              maximum: 2147483647
                            periodSeconds:
                              type: integer
                              minimum: -2147483648
                              maximum: 2147483647
                            failureThreshold:
                              type: integer
                              minimum: -2147483648
                              maximum: 2147483647
                        scheduling:
                          type: string
                          enum:
                            - Packed
                            - Distributed
                        sdkServer:
                          type: object
                          properties:
                            logLevel:
                              type: string
                              enum:
                                - Error
                                - Info
                                - Debug
                                - Trace
                            grpcPort:
                              type: integer
                              minimum: 1
                              maximum: 65535
                            httpPort:
                              type: integer
                              minimum: 1
                              maximum: 65535
                        eviction:
                          type: object
                          properties:
                            safe:
                              type: string
                              enum:
                                - Never
                                - OnUpgrade
                                - Always
                        players:
                          type: object
                          properties:
                            initialCapacity:
                              type: integer
                              format: int64
                              minimum: 0
                        counters:
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              count:
                                type: integer
                                format: int64
                                minimum: 0
                                default: 0
                              capacity:
                                type: integer
                                format: int64
                                minimum: 0
                                default: 1000
                            default: {}
                        lists:
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              capacity:
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                                default: 1000
                              values:
                                type: array
                                items:
                                  type: string
                                x-kubernetes-list-type: set
                                default: []
                            default: {}
                        immutableReplicas:
                          type: integer
                          minimum: 1
                          maximum: 1
                          default: 1
                        template:
                          type: object
                          description: A PodTemplateSpec.
                          x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                replicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                readyReplicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                reservedReplicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                allocatedReplicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                counters:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      count:
                        type: integer
                        format: int64
                        minimum: 0
                      capacity:
                        type: integer
                        format: int64
                        minimum: 0
                      allocatedCount:
                        type: integer
                        format: int64
                        minimum: 0
                      allocatedCapacity:
                        type: integer
                        format: int64
                        minimum: 0
                  nullable: true
                lists:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      count:
                        type: integer
                        format: int64
                        minimum: 0
                      capacity:
                        type: integer
                        format: int64
                        minimum: 0
                      allocatedCount:
                        type: integer
                        format: int64
                        minimum: 0
                      allocatedCapacity:
                        type: integer
                        format: int64
                        minimum: 0
                  nullable: true
                players:
                  type: object
                  properties:
                    count:
                      type: integer
                      format: int64
                      minimum: 0
                    capacity:
                      type: integer
                      format: int64
                      minimum: 0
                  nullable: true
                shutdownReplicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
