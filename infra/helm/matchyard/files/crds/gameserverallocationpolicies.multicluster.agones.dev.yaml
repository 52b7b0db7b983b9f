# Generated. To renew: npm run build && node dist/infra/generate/crds.js
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameserverallocationpolicies.multicluster.agones.dev
  labels:
    app.kubernetes.io/part-of: matchyard
spec:
  group: multicluster.agones.dev
  scope: Namespaced
  names:
    kind: GameServerAllocationPolicy
    singular: gameserverallocationpolicy
    plural: gameserverallocationpolicies
    shortNames:
      - gsap
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              required:
                - priority
                - weight
              properties:
                priority:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                weight:
                  type: integer
                  format: int64
                  minimum: 0
                connectionInfo:
                  type: object
                  required:
                    - namespace
                  properties:
                    clusterName:
                      type: string
                    allocationEndpoints:
                      type: array
                      items:
                        type: string
                    secretName:
                      type: string
                    serverCa:
                      type: string
                    namespace:
                      type: string
