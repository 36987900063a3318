"""Starts the daemon if none runs, a simulator, the bridge and the example driver.

It also takes the arguments of carla.launch.py, such as rig, standin, map and clock.
"""

import os
import socket
from pathlib import Path

import yaml
from ament_index_python import get_package_prefix, get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
    UnsetLaunchConfiguration,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessExit, OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

PACKAGE = "carlad_ros"
SHARE = Path(get_package_share_directory(PACKAGE))
ADDRESS = os.environ.get("CARLAD_ADDR") or "127.0.0.1:50051"
# The daemon stops its simulators first, which may take longer than launch waits by default.
SHUTDOWN_SECONDS = "60"

ARGUMENTS = [
    DeclareLaunchArgument("driver", default_value="true", description="Run the example driver"),
    DeclareLaunchArgument("rviz", default_value="false", description="Show it in RViz"),
]


def daemon_runs() -> bool:
    host, _, port = ADDRESS.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError:
        return False
    return True


def has_rig(given: dict[str, str]) -> bool:
    """Whether an argument or the file of parameters names a rig."""
    path = given.get("parameters")
    sections = (yaml.safe_load(Path(path).read_bytes()) or {}) if path else {}
    own = [sections.get(name) or {} for name in ("carlad", "/carlad", "/**")]
    return bool(given.get("rig")) or any("rig" in it.get("ros__parameters", {}) for it in own)


def nodes(context: LaunchContext) -> list[Action]:
    simulated = [{"use_sim_time": True}]
    unstarted: list[Action] = []
    if IfCondition(LaunchConfiguration("driver")).evaluate(context):
        unstarted.append(
            Node(package=PACKAGE, executable="driver.py", parameters=simulated, output="screen")
        )

    def once_ready(ended: ProcessExited, context: LaunchContext) -> list[Action]:
        is_ready = ended.cmd[1:2] == ["wait"] and ended.returncode == 0 and not context.is_shutdown
        return [unstarted.pop()] if is_ready and unstarted else []

    example = SetLaunchConfiguration("rig", str(SHARE / "example/objects.json"))
    return [
        *([] if has_rig(context.launch_configurations) else [example]),
        RegisterEventHandler(OnProcessExit(on_exit=once_ready)),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(SHARE / "example/drive.rviz")],
            parameters=simulated,
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
        # A stack inherits our arguments, and may have an `rviz` of its own.
        *map(UnsetLaunchConfiguration, ["driver", "rviz"]),
        IncludeLaunchDescription(
            PythonLaunchDescriptionSource(str(SHARE / "launch/carla.launch.py"))
        ),
    ]


def after_daemon(context: LaunchContext) -> list[Action]:
    actions = nodes(context)
    if daemon_runs():
        return actions

    def fail(_daemon: ProcessExited, context: LaunchContext) -> None:
        if not context.is_shutdown:
            raise RuntimeError("carlad has ended; its output above says why")

    def once_listening(output: ProcessIO) -> list[Action]:
        return actions if b"carlad is listening" in output.text else []

    program = Path(get_package_prefix(PACKAGE)) / "lib" / PACKAGE / "carlad"
    daemon = ExecuteProcess(
        cmd=[str(program), "serve", "--listen", ADDRESS],
        output="screen",
        sigterm_timeout=SHUTDOWN_SECONDS,
        on_exit=fail,
    )
    return [
        RegisterEventHandler(OnProcessIO(target_action=daemon, on_stdout=once_listening)),
        daemon,
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*ARGUMENTS, OpaqueFunction(function=after_daemon)])
