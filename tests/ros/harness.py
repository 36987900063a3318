"""Real carlad processes, and the means to wait on them."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import msgpack

PROGRAMS = Path(os.environ["CARLAD_ROS_PROGRAMS"])
CARLAD = PROGRAMS / "carlad"
CARLAD_ROS = PROGRAMS / "carlad-ros"
PEERS = Path(__file__).resolve().parent / "peers"
TIMEOUT = 90
# Long enough to discover another publisher even when discovery stalls.
LONG_SURVEY = {"survey_seconds": 4}

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("DDS discovers by multicast, so this runs only through tests/ros/run")


def eventually(look, accept=bool, pause=lambda: time.sleep(0.05)):
    """Returns the first value of `look()` that is accepted."""
    deadline = time.monotonic() + TIMEOUT
    while not accept(seen := look()):
        assert time.monotonic() < deadline, f"gave up waiting; last seen: {seen!r}"
        pause()
    return seen


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def read_proc(path):
    try:
        return Path(f"/proc/{path}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def is_running(pid):
    return bool(read_proc(f"{pid}/cmdline"))


def peer(name, *args):
    return [sys.executable, str(PEERS / f"{name}.py"), *map(str, args)]


class Processes(ExitStack):
    """Starts processes, and ends them when it closes."""

    def __init__(self, folder):
        super().__init__()
        self.folder = Path(folder)

    def spawn(self, command, env=None, **options):
        variables = os.environ | {"HOME": str(self.folder)} | (env or {})
        process = subprocess.Popen(command, env=variables, text=True, **options)
        self.enter_context(process)
        self.callback(self.end, process)
        return process

    @staticmethod
    def end(process):
        process.terminate()
        try:
            process.wait(TIMEOUT)
        finally:
            process.kill()

    def daemon(self, dialect="dev", switches=(), env=None, top="", **ros):
        """A daemon whose stand-ins get `switches`, and whose [ros] table is `ros`.

        `top` is the start of its configuration.
        """
        arguments = [f"--standin-{switch}" for switch in [f"dialect={dialect}", *switches]]
        lines = [top, "[simulator]", f"arguments = {json.dumps(arguments)}", "[ros]"]
        ros = {"timeout_seconds": TIMEOUT, "survey_seconds": 0.01} | ros
        lines += [f"{key} = {json.dumps(value)}" for key, value in ros.items()]
        (self.folder / "carlad.toml").write_text("\n".join(lines))
        return Daemon(self, env)

    def standin(self, *flags):
        """A stand-in that no daemon started. Returns its RPC port."""
        port, streams = free_port(), free_port()
        ports = [f"-carla-rpc-port={port}", f"-carla-streaming-port={streams}"]
        ports.append(f"-carla-secondary-port={free_port()}")
        # Like CARLA, it does not act on SIGTERM while it waits for a tick.
        self.callback(self.spawn([CARLAD, "standin", *ports, *flags]).kill)
        eventually(lambda: is_listening(port))
        return port

    def rig_file(self, rig, name="objects.json"):
        (self.folder / name).write_text(json.dumps(rig))
        return self.folder / name

    def bridge(self, daemon, env=None, program=(CARLAD_ROS,), quiet=False, **parameters):
        """A bridge with these parameters, in whose names `__` stands for a dot."""
        command = [*program, "bridge", "--ros-args"]
        for name, value in parameters.items():
            text = json.dumps(str(value) if isinstance(value, Path) else value)
            command += ["-p", f"{name.replace('__', '.')}:={text}"]
        handle, log = tempfile.mkstemp(dir=self.folder)
        self.callback(os.close, handle)
        process = self.spawn(command, daemon.env | (env or {}), stderr=handle)
        process.log = Path(log).read_text
        if not quiet:
            self.callback(lambda: print(process.log()))
        return process

    def cyclone_writer(self, domain, map_bytes=100):
        writer = self.spawn(peer("cyclone_writer", domain, map_bytes), stdout=subprocess.PIPE)
        assert writer.stdout.readline() == "publishing\n"
        return writer

    def world(self, port):
        return World(self.enter_context(socket.create_connection(("127.0.0.1", port), TIMEOUT)))


class Daemon:
    def __init__(self, processes, env):
        self.processes, self.own_env, self.port = processes, env, free_port()
        self.env = {"CARLAD_ADDR": f"127.0.0.1:{self.port}"}
        self.serve()

    def serve(self):
        folder = self.processes.folder
        files = ["--state-dir", folder / "state", "--config", folder / "carlad.toml"]
        # A daemon that advertises a host is reached from there too.
        host = (
            "0.0.0.0" if "advertise_host" in (folder / "carlad.toml").read_text() else "127.0.0.1"
        )
        command = [CARLAD, "serve", "--listen", f"{host}:{self.port}", *files]
        self.process = self.processes.spawn(command, self.own_env, stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None

    def run(self, *args):
        return subprocess.run(
            [CARLAD, "--json", *map(str, args)],
            env=os.environ | self.env,
            capture_output=True,
            text=True,
            timeout=2 * TIMEOUT,
            check=False,
        )

    def call(self, *args):
        """The last JSON value of a command that must succeed."""
        result = self.run(*args)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1])

    def start(self, name, *flags):
        return self.call("server", "start", name, "--standin", "--ros2", *flags)

    def refusal(self, name, *flags):
        """What a start that must fail says."""
        result = self.run("server", "start", name, "--standin", "--ros2", *flags)
        assert result.returncode != 0, result.stdout
        return result.stderr

    def get(self, name):
        return self.call("server", "get", name)

    def reaches(self, name, state, condition):
        """Waits for a state with a ROS condition, and returns the ROS status."""
        return eventually(lambda: self.get(name), lambda now: verdict(now) == (state, condition))[
            "ros"
        ]

    def children(self, word):
        """The ids of the daemon's running children that have this argument."""
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        pids = [
            pid
            for task in tasks
            for pid in read_proc(f"{self.process.pid}/task/{task.name}/children").split()
        ]
        return [int(pid) for pid in pids if word in read_proc(f"{pid}/cmdline").split("\0")]


def verdict(server):
    return server["state"], server["ros"]["condition"]


class World:
    """Another client of a simulator, which carlad knows nothing about."""

    def __init__(self, connection):
        self.connection = connection
        self.replies = msgpack.Unpacker(connection.makefile("rb", buffering=0))

    def call(self, method, *args):
        """The result, or None if the simulator refuses, as it does before its first episode."""
        self.connection.sendall(msgpack.packb([0, 1, method, [[False], *args]]))
        _, _, error, [[succeeded, *value]] = next(self.replies)
        assert error is None
        # A call without a result has neither.
        return value[0] if succeeded and value else None

    def set_synchronous(self, on, step=None):
        settings = eventually(lambda: self.call("get_episode_settings"))
        settings[2] = [True, step] if step else settings[2]
        assert self.call("set_episode_settings", [on, *settings[1:]]) is not None

    def tick(self):
        """Returns once the frame has run."""
        self.call("tick_cue")
        self.call("get_episode_info")

    def is_synchronous(self):
        return self.call("get_episode_settings")[0]

    def spawned(self):
        """The ids of the vehicles, walkers and sensors."""
        kinds = ("vehicle.", "walker.", "sensor.")
        return [
            id for id, blueprint, _ in self.call("standin_actors") if blueprint.startswith(kinds)
        ]

    def spawn(self, blueprint, role, x, y):
        """At a place in CARLA's axes."""
        uid = next(it[0] for it in self.call("get_actor_definitions") if it[1] == blueprint)
        description = [uid, blueprint, [["role_name", 3, role]]]
        return self.call("spawn_actor", description, [[x, y, 0.0], [0.0, 0.0, 0.0]])[0]


class OtherHost:
    """A network namespace with a /dev/shm of its own, behind a router that passes no multicast."""

    HERE = "10.77.0.1"

    def __init__(self, processes):
        (router, in_router), (host, self.prefix) = (self.namespace(processes) for _ in range(2))
        processes.callback(subprocess.run, ["ip", "link", "delete", "out"], check=True)
        self.run([], f"ip link add name out type veth peer name near netns {router}")
        self.run(in_router, f"ip link add name far type veth peer name out netns {host}")
        self.run(in_router, "echo 1 >/proc/sys/net/ipv4/ip_forward")
        self.run(self.prefix, "mount -t tmpfs none /dev/shm; ip link set lo up")
        for prefix, net, link in [([], "10.77.0", "near"), (self.prefix, "10.77.1", "far")]:
            self.run(in_router, f"ip address add {net}.2/24 dev {link}; ip link set {link} up")
            self.run(prefix, f"ip address add {net}.1/24 dev out; ip link set out up")
            self.run(prefix, f"ip route add 10.77.0.0/16 via {net}.2")
            # Fast DDS passes over a link that does not run yet.
            eventually(lambda prefix=prefix: "state UP" in self.run(prefix, "ip link show out"))

    @staticmethod
    def namespace(processes):
        """The id of a process in a new one, and the words that run a command there."""
        command = ["unshare", "--net", "--mount", "sh", "-c", "echo; exec sleep inf"]
        holder = processes.spawn(command, stdout=subprocess.PIPE)
        holder.stdout.readline()
        return holder.pid, ["nsenter", f"--target={holder.pid}", "--net", "--mount"]

    @staticmethod
    def run(prefix, script):
        return subprocess.check_output([*prefix, "sh", "-ec", script], text=True)

    def slow_down(self, rate):
        self.run([], f"tc qdisc add dev out root tbf rate {rate} burst 64k limit 10m")
