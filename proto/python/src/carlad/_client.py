"""`Client`, which connects to a daemon and acquires leases."""

import os
import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from weakref import WeakSet

from carlad import _pool_watch, _recordings, _rig_file, _roads, _standin
from carlad._arguments import ActorLike
from carlad._connection import DEFAULT_ADDRESS, Api, Credentials
from carlad._lease import Lease
from carlad.v1 import lease_pb2
from carlad.v1.launch_pb2 import LaunchSpec, RosSpec, StandinSpec
from carlad.v1.recording_pb2 import GetRecordingRequest, Recording
from carlad.v1.roads_pb2 import RoadNetwork


class Client:
    """A handle to one daemon, which connects at its first call. Threads may share it.

    By default it reads `CARLAD_ADDR`, `CARLAD_TOKEN` and the rest, as the command line does.
    """

    def __init__(self, address: str | None = None, credentials: Credentials | None = None) -> None:
        address = address or os.getenv("CARLAD_ADDR") or DEFAULT_ADDRESS
        self.api = Api(address, credentials or Credentials.from_env())
        self._leases: WeakSet[Lease] = WeakSet()

    def lease(
        self, pool: str = "", *, map: str | None = None, timeout: float | None = None
    ) -> Lease:
        """Leases a clean simulator of a pool, by default the daemon's first, for sole use.

        Waits in line for up to `timeout` seconds, then raises `PoolExhausted`.
        """
        request = lease_pb2.AcquireLeaseRequest(pool=pool, provisional=True, no_wait=timeout == 0)
        with _pool_watch.warning_of_failure(self.api, pool):
            lease = self._acquire(request, timeout or None)
        with ExitStack() as on_failure:
            on_failure.push(lease)
            if map is not None and lease.world().map != map:
                lease.load_map(map)
            on_failure.pop_all()
        return lease

    def lease_server(self, name: str, *, exclusive: bool = False) -> Lease:
        """Leases a running server. Unless `exclusive`, others may use its world too."""
        return self._acquire(lease_pb2.AcquireLeaseRequest(server=name, exclusive=exclusive))

    def launch(
        self,
        install: str | Path | None = None,
        *,
        standin: bool = False,
        standin_maps: str | Path | None = None,
        standin_switches: Sequence[str] = (),
        map: str = "",
        port: int = 0,
        nullrhi: bool = False,
        gpu: int | None = None,
        quality: str = "",
        ros2: bool = False,
        spec: LaunchSpec | None = None,
    ) -> Lease:
        """Starts a simulator that lives as long as the lease, and returns when it is ready.

        `install` is a path on the daemon's host, by default its first. `standin_maps`, a folder of
        OpenDRIVE files there, and `standin_switches`, such as `["fps=20"]`, each imply `standin`.
        `spec` has the rest.
        """
        standin = standin or standin_maps is not None or bool(standin_switches)
        if standin and install is not None:
            raise ValueError("give an install or standin=True, not both")
        launch = LaunchSpec(
            standin=StandinSpec() if standin else None,
            standin_maps="" if standin_maps is None else _standin.absolute(standin_maps),
            standin_switches=_standin.switches(standin_switches),
            map=map,
            port=port,
            nullrhi=nullrhi,
            gpu=gpu,
            quality=quality,
            ros=RosSpec() if ros2 else None,
        )
        if install is not None:
            launch.install = str(Path(install).expanduser().absolute())
        launch.MergeFrom(spec or LaunchSpec())
        return self._acquire(lease_pb2.AcquireLeaseRequest(launch=launch))

    def inherited_lease(self) -> Lease:
        """The lease that `carlad run` holds for this process. Releasing it here does not end it."""
        name = os.getenv("CARLAD_LEASE")
        if not name:
            raise ValueError("CARLAD_LEASE is not set; start this program with 'carlad run'")
        info = self.api.leases.GetLease(lease_pb2.GetLeaseRequest(name=name))
        lease = Lease(self.api, info, hold=False)
        self._leases.add(lease)
        return lease

    def roads(self, server: str) -> RoadNetwork:
        """The lanes, marks, junctions and signals of a server's map. It needs no lease."""
        return _roads.read(self.api, server)

    def read_rig(
        self,
        file: _rig_file.File,
        *,
        parent: ActorLike | str | None = None,
        vehicle: str = "",
        axes: _rig_file.Axes | None = None,
    ) -> _rig_file.RigFile:
        """Reads any rig file that `carlad --rig` takes, with the daemon's parser.

        `parent` replaces the file's, `vehicle` keeps the sensors of one of several, and `axes`
        says how to read poses where the file leaves that open.
        """
        return _rig_file.read(self.api, file, parent, vehicle, axes)

    def upload(self, file: str | Path, name: str | None = None) -> Recording:
        """Puts a recording into the daemon's store, unless it is there already."""
        return _recordings.upload(self.api, Path(file), name)

    def recording(self, name: str) -> Recording:
        """Looks a recording up in the daemon's store."""
        return self.api.recordings.GetRecording(GetRecordingRequest(name=name))

    def download(self, recording: Recording | str, file: str | Path) -> None:
        """Saves a recording of the store as a new file, whole or not at all."""
        name = recording if isinstance(recording, str) else recording.name
        _recordings.download(self.api, name, Path(file))

    def close(self) -> None:
        """Releases the leases that it still has."""
        with ExitStack() as steps:
            steps.callback(self.api.close)
            for lease in self._leases:
                steps.callback(lease.release)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _acquire(
        self, request: lease_pb2.AcquireLeaseRequest, timeout: float | None = None
    ) -> Lease:
        program = Path(sys.argv[0]).name.encode(errors="replace").decode()
        request.holder = f"{program:.40} (pid {os.getpid()} on {socket.gethostname():.64})"
        lease = Lease(self.api, self.api.leases.AcquireLease(request, timeout=timeout), hold=True)
        self._leases.add(lease)
        return lease
