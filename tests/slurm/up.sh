#!/usr/bin/env bash
# up.sh PACKAGES COMMAND...: starts a cluster of one node from the unpacked packages, and runs the command.
# Only isolate.sh may call this: the cluster has no authentication.
set -euo pipefail

if (($$ != 1)); then
  echo "run this through isolate.sh" >&2
  exit 1
fi

# Slurm's programs look for each other in /usr, under the names that an installation would link.
mkdir -p /run/links/sbin
for daemon in slurmctld slurmd slurmstepd; do
  ln -s "$daemon-wlm" "/run/links/sbin/$daemon"
done
mount -t overlay -o "lowerdir=/run/links:$1/usr:/usr" overlay /usr
hostname localhost
# With no address but 127.0.0.1, Slurm's name look-ups fail.
ip address add 127.0.0.2/8 dev lo

export SLURM_CONF=/run/slurm/slurm.conf PATH="/run/slurm/bin:$PATH:/usr/sbin"
mkdir -p /run/slurm/{bin,spool,state}
cp "$(dirname "$0")/slurm.conf" "$SLURM_CONF"
echo CgroupPlugin=cgroup/v1 >/run/slurm/cgroup.conf
# GPUs that exist for the scheduler alone.
for gpu in 0 1 2; do
  ln -s /dev/null "/run/slurm/nvidia$gpu"
done
echo 'Name=gpu File=/run/slurm/nvidia[0-2]' >/run/slurm/gres.conf
# Tasks run as a user who may not reach the build folder.
install "$CARLAD" /run/slurm/bin/carlad
export CARLAD=/run/slurm/bin/carlad
chmod 1777 "$HOME"

slurmctld -D -i &>/var/log/slurmctld.log &
slurmd -D -N localhost &>/var/log/slurmd.log &
until [[ "$(sinfo --noheader --partition normal --format %t 2>/dev/null)" == idle ]]; do
  if ((SECONDS > 120)); then
    tail --lines 15 /var/log/slurm*.log >&2
    echo "the cluster did not come up" >&2
    exit 1
  fi
  sleep 0.1
done

# Not `exec`: PID 1 has to reap Slurm's orphans.
"${@:2}" &
wait $!
