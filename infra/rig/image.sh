#!/usr/bin/env bash
# image.sh OUTDIR builds infra/Dockerfile on a private Docker engine (docker.sh), with no registry. It leaves
# OUTDIR/matchyard.tar (localhost/matchyard:test) and OUTDIR/nats.tar (localhost/nats:test).
# With WITH_RELEASED=1 it also leaves OUTDIR/released.tar: the previous release, built from git, and the NATS that it
# ran on (localhost/matchyard:released, localhost/nats:released).
# With OTHER_SOURCE=FOLDER, a checkout with its packages installed, it also leaves OUTDIR/other.tar
# (localhost/matchyard:other).
#
# Two things differ from a user's build: the base image is busybox with this machine's node, or the one in
# NODE_FOLDER, and the `install` stage is run outside the engine, where there is a network.
set -euo pipefail
out=$(realpath -m "${1:?usage: image.sh OUTDIR}")
cd "$(dirname "$0")/../.."
engine() { bash infra/rig/docker.sh "$@"; }

scratch=$(mktemp -d)
export DOCKER_DIR=$scratch/d
trap 'engine down; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
node infra/setup/prepare.mjs

# Imports an image with the npm packages of the source in the folder $1, and sets `packages` to that image's name.
import_packages() {
  local id production draft
  # The hash leaves out the project's own entry, so that releases with the same packages share one image.
  id=$(node -p 'JSON.stringify({ ...require(process.argv[1]).packages, "": 0 })' "$1/package-lock.json" | sha256sum | cut -c1-16)
  packages=localhost/packages:$id
  [[ -z $(engine exec docker images -q "$packages") ]] || return 0

  production=$(realpath -m "${RIG_TOOLS:-${TMPDIR:-/tmp}/rig-tools}")/packages/$id
  if [[ ! -d $production ]]; then
    mkdir -p "${production%/*}"
    draft=$(mktemp -d "$production.XXXX")
    cp "$1"/{package.json,package-lock.json} "$draft"
    npm ci --prefix "$draft" --omit=dev --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error
    # If another build has installed the same packages meanwhile, keep its folder.
    mv -T "$draft" "$production" 2>/dev/null || rm -rf "$draft"
  fi

  # The image holds the base image's files and both sets of packages, less the large programs that a build never runs.
  engine exec docker export -o "$scratch/packages.tar" "$(engine exec docker create localhost/node:test)"
  add_packages() { tar -rf "$scratch/packages.tar" -C "$2" --transform "s,^,$1/,S" "${@:3}" node_modules; }
  add_packages production "$production"
  add_packages development "$1" --exclude '@biomejs/cli-*' --exclude '@rolldown/binding-*'
  engine exec docker import -c 'ENV PATH=/usr/local/bin:/bin' "$scratch/packages.tar" "$packages"
}

build() { # FOLDER TAG
  import_packages "$1"
  # Unlike the old builder, BuildKit skips the unused `install` stage, which would need a network.
  DOCKER_BUILDKIT=1 engine exec docker build --progress plain -f "$1/infra/Dockerfile" -t "localhost/matchyard:$2" \
    --build-arg BASE_IMAGE=localhost/node:test --build-arg PACKAGES="$packages" "$1" &>"$scratch/build.log" ||
    { cat "$scratch/build.log" >&2; exit 1; }
}

mkdir -p "$out"
engine up
PATH=${NODE_FOLDER:+$NODE_FOLDER:}$PATH engine import-node localhost/node:test
engine import-nats localhost/nats:test
build "$PWD" test
for name in nats matchyard; do engine exec docker save -o "$out/$name.tar" "localhost/$name:test"; done

if [[ ${WITH_RELEASED:-} ]]; then
  paths=$(node infra/rig/released.mjs)
  { read -r source && read -r nats; } <<<"$paths"
  PATH=${nats%/*}:$PATH engine import-nats localhost/nats:released
  build "$source" released
  engine exec docker save -o "$out/released.tar" localhost/{matchyard,nats}:released
fi
if [[ ${OTHER_SOURCE:-} ]]; then
  build "$OTHER_SOURCE" other
  engine exec docker save -o "$out/other.tar" localhost/matchyard:other
fi
echo "images are in $out"
