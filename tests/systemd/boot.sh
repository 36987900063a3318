#!/usr/bin/env bash
# As PID 1 under isolate.sh: installs carlad as the manual says, starts the checks, becomes systemd.
set -euo pipefail
(($$ == 1))

# systemd sees nothing of this host's /etc, devices or units.
mkdir -p "$HOME"/{etc/carlad,bin,dev} /run/units
for device in null urandom; do
  touch "$HOME/dev/$device"
  mount --bind "/dev/$device" "$HOME/dev/$device"
done
cp --dereference /etc/os-release "$HOME/etc"
printf 'root:x:0:0::/:/bin/sh\ncarlad:x:900:900::/var/lib/carlad:/bin/false\n' >"$HOME/etc/passwd"
printf 'root:x:0:\ncarlad:x:900:\n' >"$HOME/etc/group"
printf '[[pools]]\nstandin = true\n' >"$HOME/etc/carlad/carlad.toml"
install "$CARLAD" "$HOME/bin/carlad"
mount --rbind "$HOME/dev" /dev
mount --bind "$HOME/etc" /etc
mount --bind "$HOME/bin" /usr/local/bin
cp deploy/systemd/carlad.service /run/units
for target in default sysinit basic network-online; do
  printf '[Unit]\nDescription=Empty\n' >"/run/units/$target.target"
done
export container=test SYSTEMD_UNIT_PATH=/run/units SYSTEMD_GENERATOR_PATH=/run/none

(
  status=0
  tests/systemd/check.sh || status=$?
  systemctl --force exit "$status"
) &
exec /lib/systemd/systemd --system --log-target=null
