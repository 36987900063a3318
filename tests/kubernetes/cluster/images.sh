# shellcheck shell=bash
# Makes the cluster's images without Docker.

# import_image TAG FOLDER ENTRYPOINT_JSON
import_image() {
  local parts="$2.parts" digest
  mkdir "$parts"
  tar --create --file "$parts/layer.tar" --directory "$2" .
  digest="$(sha256sum <"$parts/layer.tar")"
  cat >"$parts/config.json" <<END
{"architecture": "amd64", "os": "linux",
 "config": {"Entrypoint": $3, "Env": ["PATH=/usr/local/bin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"]}]" \
    >"$parts/manifest.json"
  tar --create --directory "$parts" layer.tar config.json manifest.json |
    ctr --namespace k8s.io images import - >/dev/null
}

# The second is laid out as the Dockerfile's `standin` target, but with the tests' own binary.
import_images() {
  local library
  install -D "$(command -v busybox)" image/bin/busybox
  import_image localhost/pause:test image '["/bin/busybox", "sleep", "inf"]'

  mv image standin
  install -D "$(command -v tini-static)" standin/usr/local/bin/tini
  install --strip "$CARLAD" standin/usr/local/bin/carlad
  for library in $(ldd "$CARLAD" | grep -o '/[^ ]*'); do
    install -D "$library" "standin$library"
  done
  # Shaped like the official image's CARLA, for the chart's path without `pool.standin`.
  install -D /dev/stdin standin/workspace/CarlaUE4.sh <<'END'
#!/bin/busybox sh
carlad standin --standin-bind=0.0.0.0 "$@"
exit
END
  mkdir -p standin/workspace/CarlaUE4/Content/Carla/Maps no-archives
  "$(dirname "${BASH_SOURCE[0]}")/../../../deploy/prepare-image.sh" set-up-carla standin/workspace no-archives
  import_image localhost/carlad:standin standin '["tini", "--", "carlad"]'
}
