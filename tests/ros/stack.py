"""An rclpy node that knows the bridge by its ROS interface alone, and the rigs that it drives."""

import math
from collections import defaultdict

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from harness import eventually
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
EGO = "/carla/ego_vehicle"
SMALL = {"image_size_x": 96, "image_size_y": 54}
# On open ground, clear of the stand-in's road and its poles.
START = {"x": 0, "y": 40, "z": 0.3}


def sensor(kind, name, **keys):
    return {"type": f"sensor.{kind}", "id": name, "spawn_point": {"z": 2.2}} | keys


def vehicle(*sensors, name="ego_vehicle", at=START, kind="vehicle.nissan.patrol"):
    return {"type": kind, "id": name, "spawn_point": at, "sensors": list(sensors)}


def objects(*entries):
    return {"objects": list(entries)}


def nanoseconds(time):
    return time.sec * 10**9 + time.nanosec


def stamp(message):
    return nanoseconds(message.header.stamp)


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def yaw_of(odometry):
    turn = odometry.pose.pose.orientation
    return 2 * math.atan2(turn.z, turn.w)


def matrix(translation, quaternion):
    x, y, z = xyz(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    rotation = np.eye(3) + 2 * quaternion.w * cross + 2 * cross @ cross
    return np.block([[rotation, xyz(translation)[:, None]], [np.eye(4)[3]]])


class Stack:
    def __init__(self, domain):
        self.env = {"ROS_DOMAIN_ID": str(domain)}
        self.context = rclpy.Context()
        arguments = ["--ros-args", "--disable-external-lib-logs"]
        rclpy.init(args=arguments, context=self.context, domain_id=domain)
        self.node = rclpy.create_node("stack", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.readiness = self.listen(
            Bool, "/carlad/ready", QoSProfile(depth=10, durability=LATCHED.durability)
        )
        self.statuses = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.note_diagnostics, 1)
        self.clients, self.publishers = {}, {}

    def close(self):
        self.node.destroy_node()
        rclpy.shutdown(context=self.context)

    @property
    def ready(self):
        return self.readiness[-1].data if self.readiness else None

    def note_diagnostics(self, message):
        self.statuses = {status.name: status for status in message.status}

    def until(self, look, accept=bool):
        return eventually(look, accept, lambda: self.executor.spin_once(0.05))

    def listen(self, kind, topic, qos=1000):
        """The list that the topic's messages go into."""
        messages = []
        self.node.create_subscription(kind, topic, lambda it: messages.append(it), qos)
        return messages

    def next(self, messages, accept=lambda _: True):
        """The first message from now on that is accepted."""
        seen = len(messages)
        return self.until(lambda: [it for it in messages[seen:] if accept(it)])[0]

    def publisher(self, kind, topic, qos=10):
        """One that the bridge listens to."""
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(kind, topic, qos)
        self.until(self.publishers[topic].get_subscription_count)
        return self.publishers[topic]

    def send(self, topic, message, until, qos=10):
        """Repeats a message until its effect shows, as discovery may not be done."""
        publisher = self.publisher(type(message), topic, qos)
        self.until(lambda: publisher.publish(message) or self.drain() or until())

    def drain(self):
        for _ in range(20):
            self.executor.spin_once(0)

    def answer(self, kind, topic, control, vehicle=EGO):
        """Publishes `control(odometry)` for each odometry, unless that is None. Gives the track."""
        publisher, track = self.publisher(kind, f"{vehicle}/{topic}"), []

        def answer(odometry):
            track.append(odometry)
            if (message := control(odometry)) is not None:
                publisher.publish(message)

        self.node.create_subscription(Odometry, f"{vehicle}/odometry", answer, 10)
        return track

    def request(self, service, kind, message):
        if service not in self.clients:
            self.clients[service] = self.node.create_client(kind, f"/carlad/{service}")
        self.until(self.clients[service].service_is_ready)
        reply = self.clients[service].call_async(message)
        self.until(reply.done)
        return reply.result()

    def trigger(self, service, success=True):
        reply = self.request(service, Trigger, Trigger.Request())
        assert reply.success == success, reply.message
        return reply.message

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        request = SetParameters.Request(parameters=parameters)
        return self.request("set_parameters", SetParameters, request).results[0]

    def values(self, name):
        status = self.statuses.get(f"carlad: {name}")
        return defaultdict(str, {pair.key: pair.value for pair in status.values} if status else {})

    def diagnosed(self, name, key, value):
        """Waits for a status of the bridge to hold a value, or one that it accepts. Returns it."""
        self.until(lambda: self.values(name)[key], value if callable(value) else value.__eq__)
        return self.statuses[f"carlad: {name}"]


class Scene:
    """A daemon with a server, a bridge with a rig on it, and the stack."""

    def __init__(self, processes, stack, rig, dialect="0.9.16", switches=(), **parameters):
        self.daemon = processes.daemon(dialect, switches)
        self.server = self.daemon.call("server", "start", "carla", "--standin")
        self.world = processes.world(self.server["endpoint"]["rpcPort"])
        self.bridge = processes.bridge(
            self.daemon, stack.env, rig=processes.rig_file(rig), **parameters
        )
