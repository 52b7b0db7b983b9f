# Two copies of game.ts. The local runtime knows this image by name, so the container needs no command.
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
              image: matchyard/example-game
