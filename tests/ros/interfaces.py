"""Builds the message packages that have no wheel, from their field lists. For tests only.

Usage: interfaces.py PREFIX PACKAGE...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

HEADER = "std_msgs/Header header"


def each(kind, names):
    return "; ".join(f"{kind} {name}" for name in names.split())


PACKAGES = {
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms"},
    "ackermann_msgs": {
        "AckermannDrive": each(
            "float32", "steering_angle steering_angle_velocity speed acceleration jerk"
        ),
        "AckermannDriveStamped": f"{HEADER}; AckermannDrive drive",
    },
    "derived_object_msgs": {
        "Object": f"""{HEADER}; uint32 id; uint8 detection_level; bool object_classified;
            geometry_msgs/Pose pose; geometry_msgs/Twist twist; geometry_msgs/Accel accel;
            geometry_msgs/Polygon polygon; shape_msgs/SolidPrimitive shape; uint8 classification;
            uint8 classification_certainty; uint32 classification_age""",
        "ObjectArray": f"{HEADER}; Object[] objects",
    },
    "carla_msgs": {
        "CarlaActorInfo": "uint32 id; uint32 parent_id; string type; string rolename",
        "CarlaActorList": "CarlaActorInfo[] actors",
        "CarlaBoundingBox": each("geometry_msgs/Vector3", "center size"),
        "CarlaCollisionEvent": f"""{HEADER}; uint32 other_actor_id;
            geometry_msgs/Vector3 normal_impulse""",
        "CarlaControl": "int8 command",
        "CarlaEgoVehicleControl": f"""{HEADER}; {each("float32", "throttle steer brake")};
            bool hand_brake; bool reverse; int32 gear; bool manual_gear_shift""",
        "CarlaEgoVehicleInfo": """uint32 id; string type; string rolename;
            CarlaEgoVehicleInfoWheel[] wheels; float32 max_rpm; float32 moi;
            float32 damping_rate_full_throttle; float32 damping_rate_zero_throttle_clutch_engaged;
            float32 damping_rate_zero_throttle_clutch_disengaged; bool use_gear_autobox;
            float32 gear_switch_time; float32 clutch_strength; float32 mass;
            float32 drag_coefficient; geometry_msgs/Vector3 center_of_mass""",
        "CarlaEgoVehicleInfoWheel": """float32 tire_friction; float32 damping_rate;
            float32 max_steer_angle; float32 radius; float32 max_brake_torque;
            float32 max_handbrake_torque; geometry_msgs/Vector3 position""",
        "CarlaEgoVehicleStatus": f"""{HEADER}; float32 velocity; geometry_msgs/Accel acceleration;
            geometry_msgs/Quaternion orientation; CarlaEgoVehicleControl control""",
        "CarlaStatus": """uint64 frame; float32 fixed_delta_seconds; bool synchronous_mode;
            bool synchronous_mode_running""",
        "CarlaTrafficLightInfo": """uint32 id; geometry_msgs/Pose transform;
            CarlaBoundingBox trigger_volume""",
        "CarlaTrafficLightInfoList": "CarlaTrafficLightInfo[] traffic_lights",
        "CarlaTrafficLightStatus": "uint32 id; uint8 state",
        "CarlaTrafficLightStatusList": "CarlaTrafficLightStatus[] traffic_lights",
        "CarlaWalkerControl": "geometry_msgs/Vector3 direction; float32 speed; bool jump",
        "CarlaWeatherParameters": each(
            "float32",
            """cloudiness precipitation precipitation_deposits wind_intensity fog_density
            fog_distance wetness sun_azimuth_angle sun_altitude_angle""",
        ),
        "CarlaWorldInfo": "string map_name; string opendrive",
    },
}

CMAKE = """cmake_minimum_required(VERSION 3.16)
project({name})
foreach(package ament_cmake rosidl_default_generators {used})
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES {used})
ament_package()
"""
MANIFEST = """<package format="3">
  <name>{name}</name><version>0.0.0</version><description>For carlad's tests</description>
  <maintainer email="carlad@example.invalid">The carlad project</maintainer><license>MIT</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
"""


def build(name, source, prefix):
    (source / "msg").mkdir()
    files, used = [], set()
    for kind, text in PACKAGES[name].items():
        fields = [field.strip() for field in text.split(";")]
        files.append(f"msg/{kind}.msg")
        (source / files[-1]).write_text("\n".join(fields))
        used |= {field.split("/")[0] for field in fields if "/" in field}
    values = {"name": name, "files": " ".join(files), "used": " ".join(sorted(used))}
    (source / "CMakeLists.txt").write_text(CMAKE.format(**values))
    (source / "package.xml").write_text(MANIFEST.format(**values))

    settings = {"BUILD_TESTING": "OFF", "CMAKE_INSTALL_PREFIX": prefix}
    settings |= {"CMAKE_PREFIX_PATH": sys.prefix, "Python3_EXECUTABLE": sys.executable}
    configure = ["-GNinja", "-Wno-dev", "-Bbuild", *(f"-D{k}={v}" for k, v in settings.items())]
    for arguments in [configure, ["--build", "build", "--target", "install"]]:
        ran = subprocess.run(["cmake", *arguments], cwd=source, capture_output=True, text=True)
        if ran.returncode != 0:
            sys.exit(ran.stdout + ran.stderr)


for package in sys.argv[2:]:
    with tempfile.TemporaryDirectory() as folder:
        build(package, Path(folder), sys.argv[1])
