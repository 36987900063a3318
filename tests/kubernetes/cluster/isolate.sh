#!/usr/bin/env bash
# isolate.sh COMMAND...: runs it as PID 1 of new namespaces, with a scratch folder as its HOME.
#
# A kubelet sets kernel.panic and the like for the whole host. Here /proc/sys is read-only, which it
# accepts only in a user namespace. There is no route out, and nothing outlasts this script.
set -euo pipefail

# Kills the cgroup and removes the scratch folder at the end of its input, which comes however this
# script ends, SIGKILL included.
clean_up() {
  read -r
  echo 1 >"$1/cgroup.kill"
  until grep -q 'populated 0' "$1/cgroup.events"; do sleep 0.05; done
  find "$1" -depth -type d -delete
  rm -rf "$2"
}

# Makes the other namespaces, once the parent has mapped the ids of the user namespace.
enter() {
  until grep -q . /proc/self/gid_map; do sleep 0.05; done
  exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
    --propagation private "$0" --inside "$@"
}

set_up_namespaces() {
  hostname node1
  mkdir "$HOME/lib" "$HOME/log"
  mount -t tmpfs tmpfs /run
  mount --bind "$HOME/lib" /var/lib
  mount --bind "$HOME/log" /var/log
  mount --make-rshared /var/lib
  mount --make-rshared /run
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  if [[ -w /proc/sys/kernel/panic ]]; then
    echo "/proc/sys is still writable, so a kubelet would change this host" >&2
    exit 1
  fi
  mount -t sysfs -o ro sysfs /sys
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  ip link set lo up
  exec "$@"
}

case "$1" in
  --unmapped) enter "${@:2}" ;;
  --inside) set_up_namespaces "${@:2}" ;;
esac

home="$(mktemp --directory --tmpdir carlad-cluster.XXXXXX)"
cgroups="$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)"
cgroup="$cgroups$(sed -n 's/^0:://p' /proc/self/cgroup)/${home##*/}"
if ! mkdir "$cgroup" || [[ ! -e "$cgroup/cgroup.kill" ]]; then
  rmdir "$home" "$cgroup"
  echo "the cluster needs a writable cgroup v2 hierarchy, and Linux 5.14 or later" >&2
  exit 1
fi
exec {alive_fd}> >(exec setsid bash -c "$(declare -f clean_up); clean_up \"\$@\"" - "$cgroup" "$home")
clean_up_pid=$!
trap 'exec {alive_fd}>&-; wait "$clean_up_pid"' EXIT
trap 'exit 1' HUP INT TERM

(
  echo "$BASHPID" >"$cgroup/cgroup.procs"
  exec env --ignore-environment PATH="$PATH" HOME="$home" TMPDIR="$home" LANG=C.UTF-8 \
    CARLAD="$CARLAD" ${CARLAD_REAL_RECORDINGS:+"CARLAD_REAL_RECORDINGS=$CARLAD_REAL_RECORDINGS"} \
    unshare --user "$0" --unmapped "$@" {alive_fd}>&-
) &
child=$!
while [[ "/proc/$child/ns/user" -ef /proc/self/ns/user ]]; do sleep 0.05; done
echo "0 0 65536" >"/proc/$child/uid_map"
echo "0 0 65536" >"/proc/$child/gid_map"
wait "$child"
