# A bad build of fleet.yaml's game, which crashes in every match. Apply it over that fleet to see a rollback.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: example
  annotations:
    matchyard.dev/canary: "25%"
    kubernetes.io/change-cause: a build that crashes
spec:
  replicas: 4
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      template:
        spec:
          containers:
            - name: game
              image: matchyard/example-game
              args: [--crash-in-match=0]
