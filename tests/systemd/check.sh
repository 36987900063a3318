#!/usr/bin/env bash
set -euo pipefail
export PATH=/usr/local/bin:/usr/bin:/bin

await() {
  local deadline=$((SECONDS + 60))
  until "${@:2}" &>/dev/null; do
    if ((SECONDS > deadline)); then
      echo "FAILED: $1" >&2
      systemctl status carlad >&2
      exit 1
    fi
    sleep 0.1
  done
  echo "ok: $1"
}

daemon() { systemctl show --property MainPID --value carlad; }

# The process id of the pool's server, if that is READY.
server() { carlad --json server get default-0 | grep '"READY"' | grep -oP '"pid": ?\K[0-9]+'; }

adopted() { [[ "$(daemon)" != "$1" && "$(server)" == "$simulator" ]]; }

await "systemd answers" systemctl show --property Version
findings="$(systemd-analyze verify --man=no /run/units/carlad.service 2>&1)"
[[ -z "$findings" ]] || { echo "$findings" >&2 && exit 1; }

systemctl start carlad
carlad server list >/dev/null
echo "ok: the API answers once the start has returned"
await "the pool's server is READY" server
simulator="$(server)"

before="$(daemon)"
systemctl restart carlad
await "it survives a restart of the daemon" adopted "$before"

before="$(daemon)"
kill -KILL "$before"
await "it survives a crash of the daemon" adopted "$before"

systemctl kill --signal=SIGKILL carlad
systemctl stop carlad
await "the manual's two commands stop it" test ! -e "/proc/$simulator"
[[ "$(daemon)" == 0 ]]

systemctl start carlad
await "the next start fills the pool again" server

# override SETTING...: restarts the unit with these in its [Service] section.
override() {
  printf '%s\n' '[Service]' "$@" | install -D /dev/stdin /run/units/carlad.service.d/test.conf
  systemctl daemon-reload
  systemctl restart carlad
}

if override Environment=CARLAD_LISTEN=nonsense Restart=no 2>/dev/null; then
  echo "FAILED: a daemon that cannot start fails the start" >&2
  exit 1
fi
echo "ok: a daemon that cannot start fails the start"
systemctl reset-failed carlad

override Environment=CARLAD_DRAIN_SECONDS=2 TimeoutStopSec=1
carlad server start own --standin >/dev/null
carlad lease acquire --server own >/dev/null
began=$SECONDS
systemctl stop carlad
((SECONDS - began >= 2))
[[ "$(systemctl show --property Result --value carlad)" == success ]]
echo "ok: a drain may outlast TimeoutStopSec"

# This network has loopback alone.
export CARLAD_TOKEN=a-token-for-this-test
everywhere="Environment=CARLAD_LISTEN=[::]:50051 CARLAD_TOKEN=$CARLAD_TOKEN"
if [[ -e /proc/net/if_inet6 ]]; then
  echo 1 >/proc/sys/net/ipv6/bindv6only
  override "$everywhere"
  carlad --addr '[::1]:50051' server list >/dev/null
  carlad --addr 127.0.0.1:50051 server list >/dev/null
  echo "ok: [::] takes both families, whatever bindv6only says"
fi

# A socket of another family then fails as on a kernel that lacks it.
override "$everywhere" 'RestrictAddressFamilies=AF_INET AF_UNIX AF_NETLINK'
carlad --addr 127.0.0.1:50051 server list >/dev/null
[[ "$(ss --no-header --listening --tcp --numeric sport = 50051)" == *0.0.0.0:50051* ]]
echo "ok: [::] is 0.0.0.0 without IPv6"
