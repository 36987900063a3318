# shellcheck shell=bash
# Sourced from the repository root. Installs a real rcl once, and sets what a build against it needs.

mkdir -p "${CARLAD_TEST_TOOLS:=target/tools}"
ros_prefix="$(realpath "$CARLAD_TEST_TOOLS")/ros"

install_debian_packages() {
  local missing=() package as_root=()
  for package in iproute2 libclang-14-dev libclang-common-14-dev patchelf; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed$' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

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

install_debian_packages
cmp -s tests/ros/requirements.txt "$ros_prefix/installed.txt" || install_wheels

export ROS_DISTRO=jazzy AMENT_PREFIX_PATH="$ros_prefix" LD_LIBRARY_PATH="$ros_prefix/lib"
export IDL_PACKAGE_FILTER='diagnostic_msgs;rosgraph_msgs;service_msgs;std_msgs;std_srvs'
