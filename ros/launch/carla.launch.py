"""Runs the bridge, starts CARLA through it, and starts a stack once the bridge is ready."""

from functools import partial
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    UnsetLaunchConfiguration,
)
from launch.events.process import ProcessExited
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = [
    DeclareLaunchArgument("stack", default_value="", description="Launch file to hold back"),
    DeclareLaunchArgument("server", default_value="", description="The server's name"),
    DeclareLaunchArgument("map", default_value="", description="The map to load"),
    DeclareLaunchArgument("rig", default_value="", description="Vehicles and sensors to spawn"),
    DeclareLaunchArgument(
        "clock", default_value="", description="realtime, fast, lockstep or external"
    ),
    DeclareLaunchArgument("standin", default_value="", description="The stand-in's dialect"),
    DeclareLaunchArgument("parameters", default_value="", description="The bridge's YAML file"),
    DeclareLaunchArgument(
        "start",
        default_value="true",
        choices=["true", "false"],
        description="Start the server; false only waits for it",
    ),
    DeclareLaunchArgument("timeout", default_value="0", description="Seconds; 0 waits for ever"),
]
PARAMETER_OF_ARGUMENT = {
    "server": "server",
    "map": "launch.map",
    "rig": "rig",
    "clock": "clock",
    "standin": "launch.standin",
}


def nodes(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    stack = given["stack"]
    if stack and not Path(stack).is_file():
        raise RuntimeError(f"the stack's launch file {stack} does not exist")

    def start_stack(wait: ProcessExited, context: LaunchContext) -> list[Action]:
        if context.is_shutdown:
            return []
        if wait.returncode != 0:
            # Unlike a Shutdown action, this makes `ros2 launch` exit with a failure.
            raise RuntimeError("CARLA is not READY, so the stack was not started")
        if not stack:
            return []
        # An included file inherits our arguments, and may have a `map` of its own.
        forget = [UnsetLaunchConfiguration(argument.name) for argument in ARGUMENTS]
        return [*forget, IncludeLaunchDescription(AnyLaunchDescriptionSource(stack))]

    def fail(_bridge: ProcessExited, context: LaunchContext) -> None:
        # `carlad-ros wait` would never end, and a running stack would lose its readiness topic.
        if not context.is_shutdown:
            raise RuntimeError("carlad's bridge has ended; its output above says why")

    files = [given["parameters"]] if given["parameters"] else []
    overrides = {
        parameter: ParameterValue(given[argument], value_type=str)
        for argument, parameter in PARAMETER_OF_ARGUMENT.items()
        if given[argument]
    }
    start = ["--start"] if given["start"] == "true" else []
    node = partial(Node, package="carlad_ros", executable="carlad-ros", output="screen")
    return [
        node(arguments=["bridge"], parameters=[*files, overrides], on_exit=fail),
        node(arguments=["wait", "--timeout", given["timeout"], *start], on_exit=start_stack),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*ARGUMENTS, OpaqueFunction(function=nodes)])
