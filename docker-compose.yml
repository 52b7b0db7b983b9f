# NATS and one container per service, with the example fleet. docs/how-to/compose.md explains it.
name: matchyard

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: json-file, options: { max-size: 10m, max-file: "3" } }

x-settings: &settings # Holds the credentials, which `setup` makes.
  MATCHYARD_CONFIG: /var/lib/matchyard/config/secrets.json
  # Lets the command line in a container find the stack.
  MATCHYARD_DATA: /var/lib/matchyard/config
  MATCHYARD_NATS_URL: nats://nats:4222
  MATCHYARD_WITNESS_FILE: /var/lib/matchyard/witness/witness.json
  MATCHYARD_HEALTH_PORT: 8080
  # `setup` makes a token for each.
  MATCHYARD_API_MATCHMAKERS: ${MATCHYARD_API_MATCHMAKERS:-}
  MATCHYARD_GAMESERVERS_MIN_PORT: ${MATCHYARD_GAMESERVERS_MIN_PORT:-7100}
  MATCHYARD_GAMESERVERS_MAX_PORT: ${MATCHYARD_GAMESERVERS_MAX_PORT:-7119}

x-program: &program
  <<: *confined
  image: ${MATCHYARD_IMAGE:-localhost/matchyard:compose}
  pull_policy: never
  environment: *settings
  volumes: ["config:/var/lib/matchyard/config"]

x-service: &service
  <<: *program
  restart: unless-stopped
  volumes: ["config:/var/lib/matchyard/config:ro", "witness:/var/lib/matchyard/witness"]
  depends_on:
    nats: { condition: service_healthy }
  healthcheck:
    test:
      - CMD
      - node
      - -e
      - 'require("http").get("http://127.0.0.1:8080/ready", (r) => process.exit(r.statusCode === 200 ? 0 : 1))'
    interval: 4s
    timeout: 10s
    start_period: 2m

services:
  # Builds the image for all, makes the credentials at the first start, and exits.
  setup:
    <<: *program
    build: { context: ., dockerfile: infra/Dockerfile }
    entrypoint: [node, /app/dist/infra/compose/setup.js]
    network_mode: none
    # Being the first to mount the log's volume gives that to the user that NATS runs as.
    volumes: ["config:/var/lib/matchyard/config", "nats:/var/lib/matchyard/nats"]

  nats:
    <<: *confined
    image: ${MATCHYARD_NATS_IMAGE:-nats:2.15.1-alpine}
    user: "1000:1000"
    command: [--config, /var/lib/matchyard/config/nats.conf]
    restart: unless-stopped
    volumes: ["config:/var/lib/matchyard/config:ro", "nats:/var/lib/matchyard/nats"]
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 1s
      timeout: 10s
      start_period: 2m

  lifecycle:
    <<: *service
    command: [serve, lifecycle]

  migration:
    <<: *service
    command: [serve, migration]

  fleet:
    <<: *service
    command: [serve, fleet]

  autoscaler:
    <<: *service
    command: [serve, autoscaler]

  archivist:
    <<: *service
    command: [serve, archivist]

  sdk-gateway:
    <<: *service
    command: [serve, sdk-gateway]
    environment:
      <<: *settings
      MATCHYARD_GATEWAY_HOST: 0.0.0.0

  api:
    <<: *service
    command: [serve, api]
    environment:
      <<: *settings
      MATCHYARD_API_HOST: 0.0.0.0
      MATCHYARD_API_MATCHMAKER_DIRECTORY: /var/lib/matchyard/config/matchmakers
      MATCHYARD_GATEWAY_URL: http://sdk-gateway:8473
    ports: ["127.0.0.1:${MATCHYARD_API_PORT:-8470}:8470"]

  ping:
    <<: *service
    command: [serve, ping]
    # It needs neither NATS nor a credential.
    environment: { MATCHYARD_HEALTH_PORT: 8080, MATCHYARD_PING_HOST: 0.0.0.0 }
    volumes: []
    ports:
      - 127.0.0.1:${MATCHYARD_PING_PORT:-8474}:8474/tcp
      - 127.0.0.1:${MATCHYARD_PING_PORT:-8474}:8474/udp

  # Applies the example fleet at the first start, and exits.
  example:
    <<: *program
    entrypoint: [node, /app/dist/infra/compose/example.js]
    depends_on:
      api: { condition: service_started }

  # Games and their sidecars are processes in this container, and end with it.
  local-runtime:
    <<: *service
    command: [serve, local-runtime]
    # Reaps the processes that a game leaves behind.
    init: true
    environment:
      <<: *settings
      MATCHYARD_GATEWAY_URL: http://sdk-gateway:8473
      MATCHYARD_LOCAL_DIRECTORY: /var/lib/matchyard/runtime
      # This container has no access to Docker.
      MATCHYARD_LOCAL_DRIVER: process
      # For the example game: a published port does not lead to the container's loopback.
      GAME_HOST: 0.0.0.0
    volumes:
      [
        "config:/var/lib/matchyard/config:ro",
        "runtime:/var/lib/matchyard/runtime",
        "witness:/var/lib/matchyard/witness",
      ]
    tmpfs: [/tmp]
    # The same numbers inside and out, so that an allocation's address and port work from the host.
    ports:
      - "127.0.0.1:${MATCHYARD_GAMESERVERS_MIN_PORT:-7100}-${MATCHYARD_GAMESERVERS_MAX_PORT:-7119}:\
        ${MATCHYARD_GAMESERVERS_MIN_PORT:-7100}-${MATCHYARD_GAMESERVERS_MAX_PORT:-7119}/udp"
      - "127.0.0.1:${MATCHYARD_GAMESERVERS_MIN_PORT:-7100}-${MATCHYARD_GAMESERVERS_MAX_PORT:-7119}:\
        ${MATCHYARD_GAMESERVERS_MIN_PORT:-7100}-${MATCHYARD_GAMESERVERS_MAX_PORT:-7119}/tcp"
    depends_on:
      # `up --wait` takes the exit of a job that nothing waits for as a failure.
      example: { condition: service_completed_successfully }

  allocator:
    <<: *service
    command: [serve, allocator]
    environment:
      <<: *settings
      MATCHYARD_ALLOCATOR_HOST: 0.0.0.0
      MATCHYARD_ALLOCATOR_DISABLE_TLS: "true"
    ports:
      - 127.0.0.1:${MATCHYARD_ALLOCATOR_GRPC_PORT:-8471}:8471
      - 127.0.0.1:${MATCHYARD_ALLOCATOR_HTTP_PORT:-8472}:8472
    depends_on:
      # It must have reported the games that ended with the last run before a server is handed out.
      local-runtime: { condition: service_healthy }

volumes:
  config:
  nats:
  runtime:
  witness:
