# How .ci/run runs its stages. A stage's output is printed in one piece, so that two at once stay readable.
# The output of those that failed comes last, followed by each stage's time.
SCRATCH=$(mktemp -d)

report() {
  wait
  find "$SCRATCH" -maxdepth 1 -name '*.failed' -exec cat {} +
  echo
  cat "$SCRATCH/times"
  printf '%5d s  in all\n' $SECONDS
  rm -rf "$SCRATCH"
}
trap report EXIT

stage() { # NAME COMMAND...
  local name=$1 began=$SECONDS log=$SCRATCH/$1.log
  echo "== $name begins at $began s"
  echo "== $name: ${*:2}" >"$log"
  if "${@:2}" &>>"$log"; then
    printf '%5d s  %s\n' $((SECONDS - began)) "$name" >>"$SCRATCH/times"
    flock "$SCRATCH" cat "$log"
  else
    printf '%5d s  %s FAILED\n' $((SECONDS - began)) "$name" >>"$SCRATCH/times"
    echo "== $name FAILED; its output is at the end"
    mv "$log" "$SCRATCH/$name.failed"
    return 1
  fi
}

suites() { # NAME...: each `npm run test:NAME` in turn, also after one that fails
  local name status=0
  for name; do stage "$name" npm run "test:$name" || status=1; done
  return $status
}

side_by_side() { # FUNCTION...: fails, once all have ended, if any did
  local lane pid pids=() status=0
  for lane; do
    "$lane" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || status=1; done
  return $status
}
