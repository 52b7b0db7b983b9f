#!/usr/bin/env bash
# Runs test/cluster against the real chart and image. Arguments go to vitest. It fails rather than skips.
#
# By default it builds the images, starts a private cluster (cluster.sh) and takes that down at the end.
#   CLUSTER_PROJECT=agones  run test/agones instead, which needs a cluster without a release
#   CLUSTER_PROJECT=upgrade run test/upgrade instead, which needs that too, git's history, and the private cluster
#   CLUSTER_DIR=DIR      the private cluster's folder
#   KEEP_CLUSTER=1       leave cluster and release up, and use them if they are up; a changed image is rolled out.
#                        End with `infra/rig/cluster.sh down`.
#   IMAGES_DIR=DIR       where image.sh puts its archives. If they are there already, nothing is built.
#
# To use a throw-away cluster of your own (kind, Docker Desktop), load the image into it first. The tests install
# a release, edit a Node, kill services and restart the API server, so the usual KUBECONFIG is never used.
#   CLUSTER_KUBECONFIG=FILE          its current context is the cluster
#   CLUSTER_IMAGE=NAME:TAG           Matchyard's image (localhost/matchyard:test)
#   CLUSTER_NATS_IMAGE=NAME:TAG      the image of NATS (the chart's)
#   CLUSTER_RESTART_APISERVER=CMD    a shell command that restarts the API server
#   CLUSTER_SIGNAL=CMD               a shell command that is given KILL, STOP or CONT and a container's id, and
#                                    sends that signal to the container's process from its node
#   CLUSTER_GAME_HOST=ADDRESS        where host ports are reached, if not at the node's address
set -euo pipefail
cd "$(dirname "$0")/../.."
rig=$PWD/infra/rig
vitest=(node node_modules/vitest/vitest.mjs run --project "${CLUSTER_PROJECT:-cluster}" "$@")
node infra/setup/prepare.mjs

if [[ ${CLUSTER_KUBECONFIG:-} ]]; then
  KUBECONFIG=$(realpath -e "$CLUSTER_KUBECONFIG")
  export KUBECONFIG CLUSTER_UNDER_TEST=$KUBECONFIG
  exec "${vitest[@]}"
fi

scratch=$(mktemp -d)
if [[ ${KEEP_CLUSTER:-} ]]; then : "${CLUSTER_DIR:=${TMPDIR:-/tmp}/rig-cluster}"; else : "${CLUSTER_DIR:=$scratch/k}"; fi
CLUSTER_DIR=$(realpath -m "$CLUSTER_DIR")
export CLUSTER_DIR
finish() {
  [[ ${KEEP_CLUSTER:-} ]] || bash "$rig/cluster.sh" down
  rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 130' INT TERM

images=${IMAGES_DIR:-$scratch/images}
archives=("$images"/{matchyard,nats}.tar)
if [[ ${CLUSTER_PROJECT:-} == upgrade ]]; then
  archives+=("$images/released.tar")
  export WITH_RELEASED=1
fi
for archive in "${archives[@]}"; do [[ -s $archive ]] || bash "$rig/image.sh" "$images"; done
if ! bash "$rig/cluster.sh" running; then
  bash "$rig/cluster.sh" down
  bash "$rig/cluster.sh" up
fi

CLUSTER_IMAGE_ID=$(cat "${archives[@]}" | cksum | tr ' ' -)
if [[ ! -e $CLUSTER_DIR/images || $(<"$CLUSTER_DIR/images") != "$CLUSTER_IMAGE_ID" ]]; then
  for archive in "${archives[@]}"; do bash "$rig/cluster.sh" import "$archive"; done
  echo "$CLUSTER_IMAGE_ID" >"$CLUSTER_DIR/images"
fi

export CLUSTER_IMAGE_ID CLUSTER_UNDER_TEST=$CLUSTER_DIR/admin.conf
export CLUSTER_IMAGE=localhost/matchyard:test CLUSTER_NATS_IMAGE=localhost/nats:test
CLUSTER_RESTART_APISERVER="bash $(printf %q "$rig/cluster.sh") restart-apiserver"
CLUSTER_SIGNAL="bash $(printf %q "$rig/cluster.sh") signal"
export CLUSTER_RESTART_APISERVER CLUSTER_SIGNAL
bash "$rig/cluster.sh" exec "${vitest[@]}"
