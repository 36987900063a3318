# shellcheck shell=bash
# Sourced from the repository root. Installs a real rcl once, and sets what a build against it needs.

# shellcheck source=tests/tools.sh
source tests/tools.sh

mkdir -p "${CARLAD_TEST_TOOLS:=target/tools}"
ros_prefix="$(realpath "$CARLAD_TEST_TOOLS")/ros"

# The root of the virtual environment gets the headers, libraries and index of an ament prefix.
install_wheels() {
  local library needed
  rm -rf "$ros_prefix"
  python3 -m venv "$ros_prefix"
  # Among the dependencies is a bootstrapper that would re-execute every Python of this environment.
  "$ros_prefix/bin/pip" install -q --disable-pip-version-check --no-deps --only-binary :all: \
    -r tests/ros/requirements.txt

  # The libraries that the wheels bundle are not on their own run path.
  ln -sfr "$ros_prefix"/lib/python3*/site-packages/ros_*.libs/* "$ros_prefix/lib/"
  # r2r links the library that dispatches to an RMW; this rcl is bound to Fast DDS instead.
  ln -sf librmw_fastrtps_cpp.so "$ros_prefix/lib/librmw_implementation.so"
  # rcl names Python extension libraries that it never calls, and that load only inside Python.
  for library in "$ros_prefix"/lib/librcl{,_action}.so; do
    for needed in $(patchelf --print-needed "$library" | grep '_generator_py\.so$'); do
      patchelf --remove-needed "$needed" "$library"
    done
  done
  cp tests/ros/requirements.txt "$ros_prefix/installed.txt"
}

debian_packages iproute2 libclang-14-dev libclang-common-14-dev patchelf
cmp -s tests/ros/requirements.txt "$ros_prefix/installed.txt" || install_wheels

export ROS_DISTRO=jazzy AMENT_PREFIX_PATH="$ros_prefix" LD_LIBRARY_PATH="$ros_prefix/lib"
export IDL_PACKAGE_FILTER='diagnostic_msgs;rosgraph_msgs;service_msgs;std_msgs;std_srvs'

# One selection for every cargo command, so that they share their dependencies' builds.
with_ros=(--locked --workspace --features carlad/ros2)

# Copies both programs aside, since the next build without the feature replaces carlad.
build_programs() {
  export CARLAD_ROS_PROGRAMS="$ros_prefix/programs"
  cargo build "${with_ros[@]}" --bins
  install -D -t "$CARLAD_ROS_PROGRAMS" "${CARGO_TARGET_DIR:-target}"/debug/carlad{,-ros}
}

# DDS discovers by multicast and shares memory, so it gets a network and a /dev/shm of its own.
on_loopback() {
  local as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  env -u ROS_DOMAIN_ID -u RMW_IMPLEMENTATION unshare "${as_root[@]}" --net --mount bash -ec '
    ip link set lo up multicast on
    ip route add 224.0.0.0/4 dev lo
    mount -t tmpfs none /dev/shm
    exec "$@"' - "$@"
}
