#!/bin/bash
# The `carlad-ros` of the ros2 image. Sourcing ROS 2 here keeps its libraries from the simulator,
# which brings a Fast DDS of its own.
# shellcheck source=/dev/null
source /opt/interfaces/setup.bash && exec /usr/local/libexec/carlad-ros "$@"
