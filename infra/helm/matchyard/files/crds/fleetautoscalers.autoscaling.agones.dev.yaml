# Generated. To renew: npm run build && node dist/infra/generate/crds.js
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetautoscalers.autoscaling.agones.dev
  labels:
    app.kubernetes.io/part-of: matchyard
spec:
  group: autoscaling.agones.dev
  scope: Namespaced
  names:
    kind: FleetAutoscaler
    singular: fleetautoscaler
    plural: fleetautoscalers
    shortNames:
      - fas
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              required:
                - fleetName
                - policy
              properties:
                fleetName:
                  type: string
                sync:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - FixedInterval
                    fixedInterval:
                      type: object
                      properties:
                        seconds:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                policy:
                  type: object
                  required:
                    - type
                  properties:
                    buffer:
                      type: object
                      required:
                        - bufferSize
                        - maxReplicas
                      properties:
                        bufferSize:
                          x-kubernetes-int-or-string: true
                        minReplicas:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        maxReplicas:
                          type: integer
                          minimum: 1
                          maximum: 2147483647
                    counter:
                      type: object
                      required:
                        - key
                        - bufferSize
                        - maxCapacity
                      properties:
                        key:
                          type: string
                        bufferSize:
                          x-kubernetes-int-or-string: true
                        minCapacity:
                          type: integer
                          format: int64
                          minimum: 0
                        maxCapacity:
                          type: integer
                          format: int64
                          minimum: 0
                    list:
                      type: object
                      required:
                        - key
                        - bufferSize
                        - maxCapacity
                      properties:
                        key:
                          type: string
                        bufferSize:
                          x-kubernetes-int-or-string: true
                        minCapacity:
                          type: integer
                          format: int64
                          minimum: 0
                        maxCapacity:
                          type: integer
                          format: int64
                          minimum: 0
                    webhook:
                      type: object
                      properties:
                        url:
                          type: string
                        service:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                            path:
                              type: string
                            port:
                              type: integer
                              minimum: 1
                              maximum: 65535
                        caBundle:
                          type: string
                    wasm:
                      type: object
                      required:
                        - from
                      properties:
                        function:
                          type: string
                        config:
                          type: object
                          additionalProperties:
                            type: string
                        hash:
                          type: string
                        from:
                          type: object
                          required:
                            - url
                          properties:
                            url:
                              type: object
                              properties:
                                url:
                                  type: string
                                service:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    path:
                                      type: string
                                    port:
                                      type: integer
                                      minimum: 1
                                      maximum: 65535
                                caBundle:
                                  type: string
                    type:
                      type: string
                      enum:
                        - Buffer
                        - Counter
                        - List
                        - Webhook
                        - Wasm
                        - Schedule
                        - Chain
                    schedule:
                      type: object
                      required:
                        - policy
                      properties:
                        between:
                          type: object
                          properties:
                            start:
                              type: string
                            end:
                              type: string
                        activePeriod:
                          type: object
                          properties:
                            timezone:
                              type: string
                            startCron:
                              type: string
                            duration:
                              type: string
                        policy:
                          type: object
                          required:
                            - type
                          properties:
                            buffer:
                              type: object
                              required:
                                - bufferSize
                                - maxReplicas
                              properties:
                                bufferSize:
                                  x-kubernetes-int-or-string: true
                                minReplicas:
                                  type: integer
                                  minimum: 0
                                  maximum: 2147483647
                                maxReplicas:
                                  type: integer
                                  minimum: 1
                                  maximum: 2147483647
                            counter:
                              type: object
                              required:
                                - key
                                - bufferSize
                                - maxCapacity
                              properties:
                                key:
                                  type: string
                                bufferSize:
                                  x-kubernetes-int-or-string: true
                                minCapacity:
                                  type: integer
                                  format: int64
                                  minimum: 0
                                maxCapacity:
                                  type: integer
                                  format: int64
                                  minimum: 0
                            list:
                              type: object
                              required:
                                - key
                                - bufferSize
                                - maxCapacity
                              properties:
                                key:
                                  type: string
                                bufferSize:
                                  x-kubernetes-int-or-string: true
                                minCapacity:
                                  type: integer
                                  format: int64
                                  minimum: 0
                                maxCapacity:
                                  type: integer
                                  format: int64
                                  minimum: 0
                            webhook:
                              type: object
                              properties:
                                url:
                                  type: string
                                service:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    path:
                                      type: string
                                    port:
                                      type: integer
                                      minimum: 1
                                      maximum: 65535
                                caBundle:
                                  type: string
                            wasm:
                              type: object
                              required:
                                - from
                              properties:
                                function:
                                  type: string
                                config:
                                  type: object
                                  additionalProperties:
                                    type: string
                                hash:
                                  type: string
                                from:
                                  type: object
                                  required:
                                    - url
                                  properties:
                                    url:
                                      type: object
                                      properties:
                                        url:
                                          type: string
                                        service:
                                          type: object
                                          properties:
                                            name:
                                              type: string
                                            namespace:
                                              type: string
                                            path:
                                              type: string
                                            port:
                                              type: integer
                                              minimum: 1
                                              maximum: 65535
                                        caBundle:
                                          type: string
                            type:
                              type: string
                              enum:
                                - Buffer
                                - Counter
                                - List
                                - Webhook
                                - Wasm
                    chain:
                      type: array
                      items:
                        type: object
                        required:
                          - type
                        properties:
                          buffer:
                            type: object
                            required:
                              - bufferSize
                              - maxReplicas
                            properties:
                              bufferSize:
                                x-kubernetes-int-or-string: true
                              minReplicas:
                                type: integer
                                minimum: 0
                                maximum: 2147483647
                              maxReplicas:
                                type: integer
                                minimum: 1
                                maximum: 2147483647
                          counter:
                            type: object
                            required:
                              - key
                              - bufferSize
                              - maxCapacity
                            properties:
                              key:
                                type: string
                              bufferSize:
                                x-kubernetes-int-or-string: true
                              minCapacity:
                                type: integer
                                format: int64
                                minimum: 0
                              maxCapacity:
                                type: integer
                                format: int64
                                minimum: 0
                          list:
                            type: object
                            required:
                              - key
                              - bufferSize
                              - maxCapacity
                            properties:
                              key:
                                type: string
                              bufferSize:
                                x-kubernetes-int-or-string: true
                              minCapacity:
                                type: integer
                                format: int64
                                minimum: 0
                              maxCapacity:
                                type: integer
                                format: int64
                                minimum: 0
                          webhook:
                            type: object
                            properties:
                              url:
                                type: string
                              service:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  namespace:
                                    type: string
                                  path:
                                    type: string
                                  port:
                                    type: integer
                                    minimum: 1
                                    maximum: 65535
                              caBundle:
                                type: string
                          wasm:
                            type: object
                            required:
                              - from
                            properties:
                              function:
                                type: string
                              config:
                                type: object
                                additionalProperties:
                                  type: string
                              hash:
                                type: string
                              from:
                                type: object
                                required:
                                  - url
                                properties:
                                  url:
                                    type: object
                                    properties:
                                      url:
                                        type: string
                                      service:
                                        type: object
                                        properties:
                                          name:
                                            type: string
                                          namespace:
                                            type: string
                                          path:
                                            type: string
                                          port:
                                            type: integer
                                            minimum: 1
                                            maximum: 65535
                                      caBundle:
                                        type: string
                          type:
                            type: string
                            enum:
                              - Buffer
                              - Counter
                              - List
                              - Webhook
                              - Wasm
                              - Schedule
                          schedule:
                            type: object
                            required:
                              - policy
                            properties:
                              between:
                                type: object
                                properties:
                                  start:
                                    type: string
                                  end:
                                    type: string
                              activePeriod:
                                type: object
                                properties:
                                  timezone:
                                    type: string
                                  startCron:
                                    type: string
                                  duration:
                                    type: string
                              policy:
                                type: object
                                required:
                                  - type
                                properties:
                                  buffer:
                                    type: object
                                    required:
                                      - bufferSize
                                      - maxReplicas
                                    properties:
                                      bufferSize:
                                        x-kubernetes-int-or-string: true
                                      minReplicas:
                                        type: integer
                                        minimum: 0
                                        maximum: 2147483647
                                      maxReplicas:
                                        type: integer
                                        minimum: 1
                                        maximum: 2147483647
                                  counter:
                                    type: object
                                    required:
                                      - key
                                      - bufferSize
                                      - maxCapacity
                                    properties:
                                      key:
                                        type: string
                                      bufferSize:
                                        x-kubernetes-int-or-string: true
                                      minCapacity:
                                        type: integer
                                        format: int64
                                        minimum: 0
                                      maxCapacity:
                                        type: integer
                                        format: int64
                                        minimum: 0
                                  list:
                                    type: object
                                    required:
                                      - key
                                      - bufferSize
                                      - maxCapacity
                                    properties:
                                      key:
                                        type: string
                                      bufferSize:
                                        x-kubernetes-int-or-string: true
                                      minCapacity:
                                        type: integer
                                        format: int64
                                        minimum: 0
                                      maxCapacity:
                                        type: integer
                                        format: int64
                                        minimum: 0
                                  webhook:
                                    type: object
                                    properties:
                                      url:
                                        type: string
                                      service:
                                        type: object
                                        properties:
                                          name:
                                            type: string
                                          namespace:
                                            type: string
                                          path:
                                            type: string
                                          port:
                                            type: integer
                                            minimum: 1
                                            maximum: 65535
                                      caBundle:
                                        type: string
                                  wasm:
                                    type: object
                                    required:
                                      - from
                                    properties:
                                      function:
                                        type: string
                                      config:
                                        type: object
                                        additionalProperties:
                                          type: string
                                      hash:
                                        type: string
                                      from:
                                        type: object
                                        required:
                                          - url
                                        properties:
                                          url:
                                            type: object
                                            properties:
                                              url:
                                                type: string
                                              service:
                                                type: object
                                                properties:
                                                  name:
                                                    type: string
                                                  namespace:
                                                    type: string
                                                  path:
                                                    type: string
                                                  port:
                                                    type: integer
                                                    minimum: 1
                                                    maximum: 65535
                                              caBundle:
                                                type: string
                                  type:
                                    type: string
                                    enum:
                                      - Buffer
                                      - Counter
                                      - List
                                      - Webhook
                                      - Wasm
                          id:
                            type: string
            status:
              type: object
              properties:
                ableToScale:
                  type: boolean
                currentReplicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                desiredReplicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                delayedReplicas:
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                scalingLimited:
                  type: boolean
                lastScaleTime:
                  type: string
                  format: date-time
                  nullable: true
                lastAppliedPolicy:
                  type: string
                message:
                  type: string
