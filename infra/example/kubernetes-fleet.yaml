# Two copies of game.ts, for a cluster. The game is part of Matchyard's image: name the one that the chart runs.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: example
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      template:
        spec:
          containers:
            - name: game
              image: matchyard:0.2.0
              command: [node, /app/dist/infra/example/game.js]
              resources:
                requests: { cpu: 20m, memory: 64Mi }
                limits: { memory: 256Mi }
