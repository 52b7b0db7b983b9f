# How cluster.sh and docker.sh remove what they made. They set DIR and NS, and define `retry`.
remove_cgroups() { find /sys/fs/cgroup -depth -type d \( -name "$NS" -o -path "*/$NS/*" \) -delete; }

down() {
  if [[ -e /run/netns/$NS ]]; then
    ip netns pids "$NS" | xargs -r kill -KILL 2>/dev/null || true
    ip netns delete "$NS"
  fi
  retry remove_cgroups # succeeds once the last container has gone
  [[ ! -e $DIR/$NS ]] || retry rm -rf --one-file-system "$DIR" # only a folder that `up` made
}
