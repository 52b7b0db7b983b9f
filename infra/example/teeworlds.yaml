# Teeworlds 0.7, which has no Agones SDK. On Debian or Ubuntu: apt-get install teeworlds-server
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: teeworlds
spec:
  replicas: 2
  template:
    metadata:
      annotations:
        matchyard.dev/probe: teeworlds
        matchyard.dev/probe-allocate-on-join: "true"
        matchyard.dev/probe-end-when-empty: 30s
    spec:
      ports:
        - name: game
          containerPort: 8303
      template:
        spec:
          containers:
            - name: game
              # For a cluster, name an image of yours that holds the package.
              image: teeworlds-server:0.7.5
              command: [/usr/games/teeworlds-server]
              # "sv_register 0" keeps the server off the public list.
              args: ["sv_port $(PORT)", "sv_register 0", "sv_max_clients 8"]
