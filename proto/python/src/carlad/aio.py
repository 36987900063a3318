"""The client for asyncio. Each method is that of the blocking client, run on a thread.

A cancelled call returns at once. A wait for a lease, a stream or a capture ends with it. Any other
call runs to its end, and a lease, rig, replay or recorder that it made is closed.
"""

import carlad
from carlad._threads import Wrapper, iterator, method, opener, run
from carlad.v1 import lease_pb2, recording_pb2, replay_pb2

__all__ = ["Client", "Lease", "Recorder", "Replay", "Rig"]


class Rig(Wrapper[carlad.Rig]):
    """A `carlad.Rig`."""

    def __init__(self, blocking: carlad.Rig) -> None:
        super().__init__(blocking)
        self.sensors = blocking.sensors
        self.warnings = blocking.warnings
        self.dropped = blocking.dropped

    stream = iterator(carlad.Rig.stream)
    close = method(carlad.Rig.close)


class Replay(Wrapper[carlad.Replay]):
    """A `carlad.Replay`."""

    @property
    def info(self) -> replay_pb2.Replay:
        return self.blocking.info

    watch = iterator(carlad.Replay.watch)
    wait = method(carlad.Replay.wait)
    set_speed = method(carlad.Replay.set_speed)
    live_id = method(carlad.Replay.live_id)
    close = method(carlad.Replay.close)


class Recorder(Wrapper[carlad.Recorder]):
    """A `carlad.Recorder`, whose `recording` is a method here, as it asks the daemon."""

    @property
    def info(self) -> recording_pb2.Recorder:
        return self.blocking.info

    async def recording(self) -> recording_pb2.Recording:
        return await run(lambda: self.blocking.recording)

    save = method(carlad.Recorder.save)
    close = method(carlad.Recorder.close)


class Lease(Wrapper[carlad.Lease]):
    """A `carlad.Lease`."""

    def __init__(self, blocking: carlad.Lease) -> None:
        super().__init__(blocking)
        self.name = blocking.name
        self.server = blocking.server
        self.host = blocking.host
        self.port = blocking.port
        self.tm_port = blocking.tm_port
        self.warnings = blocking.warnings
        self.ros_environment = blocking.ros_environment

    @property
    def info(self) -> lease_pb2.Lease:
        return self.blocking.info

    @property
    def failure(self) -> carlad.ServerFailed | None:
        return self.blocking.failure

    @property
    def transport(self) -> str:
        return self.blocking.transport

    @property
    def ticks_traffic(self) -> bool:
        return self.blocking.ticks_traffic

    @ticks_traffic.setter
    def ticks_traffic(self, value: bool) -> None:
        self.blocking.ticks_traffic = value

    release = method(carlad.Lease.release)
    log = method(carlad.Lease.log)
    world = method(carlad.Lease.world)
    roads = method(carlad.Lease.roads)
    load_map = method(carlad.Lease.load_map)
    actors = method(carlad.Lease.actors)
    spawn = method(carlad.Lease.spawn)
    destroy = method(carlad.Lease.destroy)
    control = method(carlad.Lease.control)
    set_pose = method(carlad.Lease.set_pose)
    set_velocity = method(carlad.Lease.set_velocity)
    attach = opener(carlad.Lease.attach, Rig)
    step = method(carlad.Lease.step)
    steps = iterator(carlad.Lease.steps)
    bundle = method(carlad.Lease.bundle)
    play = opener(carlad.Lease.play, Replay)
    record = opener(carlad.Lease.record, Recorder)
    capture = method(carlad.Lease.capture)


class Client(Wrapper[carlad.Client]):
    """A `carlad.Client`."""

    def __init__(
        self, address: str | None = None, credentials: carlad.Credentials | None = None
    ) -> None:
        super().__init__(carlad.Client(address, credentials))

    lease = opener(carlad.Client.lease, Lease)
    lease_server = opener(carlad.Client.lease_server, Lease)
    launch = opener(carlad.Client.launch, Lease)
    inherited_lease = opener(carlad.Client.inherited_lease, Lease)
    roads = method(carlad.Client.roads)
    read_rig = method(carlad.Client.read_rig)
    upload = method(carlad.Client.upload)
    recording = method(carlad.Client.recording)
    download = method(carlad.Client.download)
    close = method(carlad.Client.close)
