<?xml version="1.0"?>
<package format="3">
  <name>carlad_ros</name>
  <version>0.1.0</version>
  <description>carlad's ROS 2 readiness probe, bridge node and launch files</description>
  <!-- The format demands an address; the project has none. -->
  <maintainer email="carlad@example.invalid">The carlad project</maintainer>
  <license>MIT</license>

  <buildtool_depend>ament_cmake_core</buildtool_depend>
  <build_depend>libclang-dev</build_depend>

  <depend>diagnostic_msgs</depend>
  <depend>geometry_msgs</depend>
  <depend>nav_msgs</depend>
  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rosgraph_msgs</depend>
  <depend>sensor_msgs</depend>
  <depend>shape_msgs</depend>
  <depend>std_msgs</depend>
  <depend>std_srvs</depend>
  <depend>tf2_msgs</depend>
  <depend>visualization_msgs</depend>
  <!-- ackermann_msgs, carla_msgs and derived_object_msgs are used if they are sourced. -->

  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rclpy</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
