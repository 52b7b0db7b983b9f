# Generated. To renew: npm run build && node dist/infra/generate/crds.js
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameservers.agones.dev
  labels:
    app.kubernetes.io/part-of: matchyard
spec:
  group: agones.dev
  scope: Namespaced
  names:
    kind: GameServer
    singular: gameserver
    plural: gameservers
    shortNames:
      - gs
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: State
          type: string
          jsonPath: .status.state
        - name: Address
          type: string
          jsonPath: .status.address
        - name: Port
          type: string
          jsonPath: .status.ports[0].port
        - name: Node
          type: string
          jsonPath: .status.nodeName
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      selectableFields:
        - jsonPath: .status.state
        - jsonPath: .status.nodeName
      subresources:
        scale:
          specReplicasPath: .spec.immutableReplicas
          statusReplicasPath: .status.immutableReplicas
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          properties:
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
                state:
                  type: string
                reason:
                  type: string
                message:
                  type: string
                address:
                  type: string
                addresses:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      address:
                        type: string
                  nullable: true
                ports:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      port:
                        type: integer
                        minimum: -2147483648
                        maximum: 2147483647
                  nullable: true
                nodeName:
                  type: string
                reservedUntil:
                  type: string
                  format: date-time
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
                    ids:
                      type: array
                      items:
                        type: string
                      nullable: true
                  nullable: true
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
                  nullable: true
                lists:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      capacity:
                        type: integer
                        format: int64
                        minimum: 0
                      values:
                        type: array
                        items:
                          type: string
                        nullable: true
                        x-kubernetes-list-type: set
                  nullable: true
                eviction:
                  type: object
                  properties:
                    safe:
                      type: string
                immutableReplicas:
                  type: integer
                  minimum: 1
                  maximum: 1
                  default: 1
