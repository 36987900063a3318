#!/bin/bash
# The Dockerfile's steps that depend on the CARLA image, apart so that they can run without Docker.
set -euo pipefail
shopt -s nullglob

fail() {
  echo "$*" >&2
  exit 1
}

# find-carla FILESYSTEM [ROOT]: prints the folder of CARLA in an image's files, which is ROOT if given.
find_carla() {
  local root
  if [[ -n "${2:-}" ]]; then
    [[ -d "${1%/}$2" ]] || fail "the image has no folder $2; leave CARLA_ROOT out to search for CARLA"
    echo "${1%/}$2"
    return
  fi
  for root in "${1%/}"/{workspace,home/carla}; do
    if [[ -f "$root/CarlaUE4.sh" || -f "$root/CarlaUnreal.sh" ]]; then
      echo "$root"
      return
    fi
  done
  fail "CARLA is in neither /workspace nor /home/carla; add --build-arg CARLA_ROOT=FOLDER"
}

# set-up-carla ROOT ARCHIVES: unpacks a folder of map archives, and fits the install to a pod.
set_up_carla() {
  local archive maps file archives=("$2"/*.tar.gz) entries=("$2"/*)
  [[ -d "$1" ]] || fail "$1 is no folder"
  ((${#archives[@]} || !${#entries[@]})) ||
    fail "the build context 'maps' has no .tar.gz file; give it the folder with the AdditionalMaps archive"
  for archive in "${archives[@]}"; do
    tar --extract --gzip --file "$archive" --directory "$1"
  done

  # generate_opendrive_world writes these three files, and a pod's root is read-only.
  find "$1/" -maxdepth 5 -type d -path '*/Content/Carla/Maps' | while read -r maps; do
    for file in OpenDrive/OpenDriveMap.xodr Nav/OpenDriveMap.{obj,bin}; do
      mkdir -p "$maps/${file%/*}"
      ln --symbolic --force "/tmp/${file#*/}" "$maps/$file"
    done
  done

  # Not `chown -R`, which would copy the whole install into this layer.
  find "$1/" ! -user 1000 -exec chown --no-dereference 1000:1000 {} +
}

# install-packages PACKAGE...: from every source but NVIDIA's. The older images list one whose key
# was withdrawn, which fails the update. Ubuntu 24.04 keeps its own sources in the same folder.
install_packages() {
  local parts kept part
  eval "$(apt-config shell parts Dir::Etc::SourceParts/d)"
  kept="$(mktemp --directory)"
  for part in "$parts"/*.{list,sources}; do
    grep --quiet '^[^#]*developer\.download\.nvidia\.' "$part" || cp "$part" "$kept"
  done
  apt-get -o "Dir::Etc::SourceParts=$kept" update
  apt-get -o "Dir::Etc::SourceParts=$kept" install --yes --no-install-recommends "$@"
  rm -r "$kept"
}

# add-manifests FILESYSTEM: for runtimes that mount NVIDIA's libraries and not their manifests.
add_manifests() {
  # NVIDIA's runtime mounts its own file over this one.
  install -D --mode 644 /dev/stdin "$1/usr/share/glvnd/egl_vendor.d/10_nvidia.json" <<'END'
{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}
END
  # Out of the Vulkan loader's sight, as a runtime's own has one of several names, and two would list
  # each GPU twice. carlad uses it only where there is no other.
  install -D --mode 644 /dev/stdin "$1/usr/local/share/carlad/nvidia_icd.json" <<'END'
{"file_format_version": "1.0.0", "ICD": {"library_path": "libGLX_nvidia.so.0", "api_version": "1.3.0"}}
END
}

case "${1:-}" in
  find-carla | set-up-carla | install-packages | add-manifests) "${1//-/_}" "${@:2}" ;;
  *) fail "usage: $0 find-carla|set-up-carla|install-packages|add-manifests ARGUMENT..." ;;
esac
