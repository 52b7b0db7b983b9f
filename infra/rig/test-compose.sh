#!/usr/bin/env bash
# Runs test/compose on a real Docker engine, then the log's integration tests with NATS in a container.
# Arguments go to the first. It fails rather than skips.
#
# By default it builds the images, starts a private engine (docker.sh) and takes that down at the end.
#   IMAGES_DIR=DIR     where image.sh puts its archives. If they are there already, nothing is built.
#   OWN_DOCKER=1       use the engine of your `docker` command, which pulls and builds as for any user.
#                      The tests have a project name, an image name and ports of their own.
set -euo pipefail
cd "$(dirname "$0")/../.."
node infra/setup/prepare.mjs
vitest=(node node_modules/vitest/vitest.mjs run)
on_engine() { "$@"; }

if [[ ${OWN_DOCKER:-} ]]; then
  export MATCHYARD_IMAGE=localhost/matchyard:compose-test
  docker compose build setup
else
  scratch=$(mktemp -d)
  export DOCKER_DIR=$scratch/d
  engine() { bash infra/rig/docker.sh "$@"; }
  on_engine() { engine exec "$@"; }
  trap 'engine down; rm -rf "$scratch"' EXIT
  trap 'exit 130' INT TERM

  images=${IMAGES_DIR:-$scratch/images}
  [[ -s $images/matchyard.tar && -s $images/nats.tar ]] || bash infra/rig/image.sh "$images"
  engine up
  for name in matchyard nats; do engine import "$images/$name.tar"; done
  export MATCHYARD_IMAGE=localhost/matchyard:test MATCHYARD_NATS_IMAGE=localhost/nats:test
  export TEST_NATS_IMAGE=$MATCHYARD_NATS_IMAGE
fi

export TEST_NATS=container
on_engine "${vitest[@]}" --project compose "$@"
on_engine "${vitest[@]}" --project integration test/integration/log.test.ts
