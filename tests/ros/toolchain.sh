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
    --no-binary empy -r tests/ros/requirements.txt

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
}

# The packages that have no wheel. Those that a workspace may lack get a prefix of their own.
build_interfaces() {
  local builders=/opt/python/cp311-cp311 headers
  headers="$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')"
  # The wheels name the headers of Python and NumPy on the machine that built them.
  grep -rlZ --include='*.cmake' "$builders" "$ros_prefix/share" |
    xargs -0 sed -i "s|$builders/include/python3.11|$headers|g; s|$builders/lib|$ros_prefix/lib|g"
  PATH="$ros_prefix/bin:$PATH" python tests/ros/interfaces.py "$ros_prefix" tf2_msgs
  PATH="$ros_prefix/bin:$PATH" python tests/ros/interfaces.py "$ros_prefix/optional" \
    ackermann_msgs carla_msgs derived_object_msgs
}

export ROS_DISTRO=jazzy AMENT_PREFIX_PATH="$ros_prefix" LD_LIBRARY_PATH="$ros_prefix/lib"
IDL_PACKAGE_FILTER="$(<ros/message_packages.txt)"
export IDL_PACKAGE_FILTER

debian_packages g++ iproute2 libclang-14-dev libclang-common-14-dev patchelf
sources=(tests/ros/{requirements.txt,interfaces.py})
if ! cat "${sources[@]}" | cmp -s - "$ros_prefix/installed.txt"; then
  install_wheels
  build_interfaces
  cat "${sources[@]}" >"$ros_prefix/installed.txt"
fi

# As sourcing a workspace does.
add_optional_interfaces() {
  AMENT_PREFIX_PATH="$ros_prefix/optional:$AMENT_PREFIX_PATH"
  LD_LIBRARY_PATH="$ros_prefix/optional/lib:$LD_LIBRARY_PATH"
  export PYTHONPATH="$ros_prefix/optional/lib/python3.11/site-packages"
}

# One selection for every cargo command, so that they share their dependencies' builds.
with_ros=(--locked --workspace --features carlad/ros2)

# build_programs FOLDER [release]: copies both programs there, as the next build replaces them.
build_programs() {
  export CARLAD_ROS_PROGRAMS="$ros_prefix/$1"
  cargo build "${with_ros[@]}" --bins ${2:+--release}
  install -D -t "$CARLAD_ROS_PROGRAMS" "${CARGO_TARGET_DIR:-target}/${2:-debug}"/carlad{,-ros}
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
