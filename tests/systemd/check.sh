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
