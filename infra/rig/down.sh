# How cluster.sh and docker.sh make their cgroups and remove all that they made. They set DIR and NS, and define `retry`.
make_cgroups() {
  for root in /sys/fs/cgroup/{,*/}; do # cgroup v2, or each v1 hierarchy
    [[ -e $root/cgroup.procs && ! -e $root/../cgroup.procs ]] || continue
    mkdir -p "$root/$NS"
    for f in cpuset.cpus cpuset.mems; do [[ ! -e $root/$f ]] || cat "$root/$f" >"$root/$NS/$f"; done
    # The weight of ten processes. With that of one, the default, all containers together starve beside any other work.
    for pair in cpu.shares=10240 cpu.weight=1000; do
      [[ ! -e $root/$NS/${pair%=*} ]] || echo "${pair#*=}" >"$root/$NS/${pair%=*}"
    done
  done
}

remove_cgroups() { find /sys/fs/cgroup -depth -type d \( -name "$NS" -o -path "*/$NS/*" \) -delete; }

down() {
  if [[ -e /run/netns/$NS ]]; then
    ip netns pids "$NS" | xargs -r kill -KILL 2>/dev/null || true
    ip netns delete "$NS"
  fi
  retry remove_cgroups # succeeds once the last container has gone
  [[ ! -e $DIR/$NS ]] || retry rm -rf --one-file-system "$DIR" # only a folder that `up` made
}
