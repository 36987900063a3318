# shellcheck shell=bash
# Installs what suites need, once, under $CARLAD_TEST_TOOLS. Source it from a suite's run script.

# python_env NAME REQUIREMENTS_FILE [PYTHON]: a virtual environment, put first on PATH.
python_env() {
  local prefix="$CARLAD_TEST_TOOLS/$1"
  if ! cmp -s "$2" "$prefix/requirements.txt"; then
    "${3:-python3}" -m venv --clear "$prefix"
    "$prefix/bin/pip" install --quiet --requirement "$2"
    cp "$2" "$prefix/requirements.txt"
  fi
  export PATH="$prefix/bin:$PATH"
}

# conda_programs NAME PACKAGE...: programs from conda-forge, put last on PATH.
conda_programs() {
  local prefix="$CARLAD_TEST_TOOLS/$1"
  if [[ "$(cat "$prefix/packages.txt" 2>/dev/null)" != "${*:2}" ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "this suite installs ${*:2} with micromamba; install that first" >&2
      return 1
    fi
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${@:2}"
    echo "${*:2}" >"$prefix/packages.txt"
  fi
  export PATH="$PATH:$prefix/bin"
}

# npm_programs NAME PACKAGE...: programs from npm, put last on PATH.
npm_programs() {
  local prefix="$CARLAD_TEST_TOOLS/$1"
  if [[ "$(cat "$prefix/packages.txt" 2>/dev/null)" != "${*:2}" ]]; then
    npm install --silent --no-audit --no-fund --prefix "$prefix" "${@:2}"
    echo "${*:2}" >"$prefix/packages.txt"
  fi
  export PATH="$PATH:$prefix/node_modules/.bin"
}

# debian_packages PACKAGE...: installs those that are missing, which needs root.
debian_packages() {
  local package missing=()
  for package in "$@"; do
    [[ "$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null)" == installed ]] ||
      missing+=("$package")
  done
  if ((${#missing[@]})); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
  fi
}

# unpack_debian_packages NAME PACKAGE...: for those whose installation would start services on this host.
unpack_debian_packages() {
  local prefix="$CARLAD_TEST_TOOLS/$1" archive
  if [[ "$(cat "$prefix/packages.txt" 2>/dev/null)" != "${*:2}" ]]; then
    rm -rf "$prefix"
    mkdir -p "$prefix"
    apt-get update -qq
    (cd "$prefix" && apt-get download -qq -o APT::Sandbox::User=root "${@:2}")
    for archive in "$prefix"/*.deb; do
      dpkg --extract "$archive" "$prefix"
      rm "$archive"
    done
    echo "${*:2}" >"$prefix/packages.txt"
  fi
}

# on_loopback_only COMMAND...: in a network of its own, from which a browser reaches nothing outside.
on_loopback_only() {
  # shellcheck disable=SC2016
  unshare --net bash -c 'ip link set lo up && exec "$@"' - "$@"
}

# Builds target/debug/carlad with the features that `cargo test` uses, so that nothing compiles twice.
build_carlad() {
  cargo test --quiet --no-run
  export CARLAD="${CARGO_TARGET_DIR:-$PWD/target}/debug/carlad"
}

# Keeps the official Traffic Manager from hanging in the programs that start after this.
preload_spurious_wakeups() {
  local library="$CARLAD_TEST_TOOLS/spurious_wakeups.so"
  cc -Wall -Wextra -Werror -shared -fPIC -o "$library" tests/spurious_wakeups.c
  export LD_PRELOAD="$library"
}

# Puts the Python client on PYTHONPATH from its source, which is quicker to get than its wheel.
python_client_from_source() {
  client=$(mktemp -d)
  trap 'rm -rf "$client"' EXIT
  cp -r proto/python/src/carlad "$client"
  python -m grpc_tools.protoc --proto_path=proto --{python,grpc_python}_out="$client" proto/carlad/v1/*.proto
  export PYTHONPATH="$PWD/tests:$client"
}
