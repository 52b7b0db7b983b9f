#!/usr/bin/env bash
# image.sh OUTDIR builds infra/Dockerfile on an engine of its own (docker.sh), with no registry. It leaves
# OUTDIR/matchyard.tar (localhost/matchyard:test) and OUTDIR/nats.tar (localhost/nats:test).
#
# Two things differ from a user's build: the base image is busybox with this machine's node, and the `install`
# stage is run out here, where there is a network.
set -euo pipefail
out=$(realpath -m "${1:?usage: image.sh OUTDIR}")
cd "$(dirname "$0")/../.."
engine() { bash infra/rig/docker.sh "$@"; }

scratch=$(mktemp -d)
export DOCKER_DIR=$scratch/d
trap 'engine down; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
node infra/setup/prepare.mjs

production=$(realpath -m "${RIG_TOOLS:-${TMPDIR:-/tmp}/rig-tools}")/packages/$(sha256sum <package-lock.json | cut -c1-16)
if [[ ! -d $production ]]; then
  mkdir -p "${production%/*}"
  draft=$(mktemp -d "$production.XXXX")
  cp package.json package-lock.json "$draft"
  npm ci --prefix "$draft" --omit=dev --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error
  # Another build may have been quicker.
  mv -T "$draft" "$production" 2>/dev/null || rm -rf "$draft"
fi

engine up
engine import-node localhost/node:test
engine import-nats localhost/nats:test

# The base image's files, and both sets of packages without the large programs that the build never runs.
engine exec docker export -o "$scratch/packages.tar" "$(engine exec docker create localhost/node:test)"
add() { tar -rf "$scratch/packages.tar" -C "$2" --transform "s,^,$1/,S" "${@:3}" node_modules; }
add production "$production"
add development . --exclude '@biomejs/cli-*' --exclude '@rolldown/binding-*'
engine exec docker import -c 'ENV PATH=/usr/local/bin:/bin' "$scratch/packages.tar" localhost/packages:test

# BuildKit, because it leaves out the stage that nothing uses.
DOCKER_BUILDKIT=1 engine exec docker build --progress plain -f infra/Dockerfile -t localhost/matchyard:test \
  --build-arg BASE_IMAGE=localhost/node:test --build-arg PACKAGES=localhost/packages:test . &>"$scratch/build.log" ||
  { cat "$scratch/build.log" >&2; exit 1; }

mkdir -p "$out"
for name in nats matchyard; do engine exec docker save -o "$out/$name.tar" "localhost/$name:test"; done
echo "images are in $out"
