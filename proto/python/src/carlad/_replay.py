"""A simulator's replayer and recorder, while they run."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from carlad import _recordings
from carlad._cleanup import Closing
from carlad._connection import Api
from carlad._errors import CarladError, InvalidRequest, NotFound
from carlad.v1 import recording_pb2, replay_pb2


class Replay(Closing):
    """A recording that plays. `close` or the end of its block stops it and removes its actors.

    `info` is its state as the daemon last reported it.
    """

    def __init__(self, api: Api, lease: str, info: replay_pb2.Replay) -> None:
        self._api = api
        self._lease = lease
        self._name = info.name
        self.info = info

    def watch(self, timeout: float | None = None) -> Iterator[replay_pb2.Replay]:
        """Yields its progress until it is over."""
        request = replay_pb2.WatchReplayRequest(name=self._name)
        for info in self._api.replays.WatchReplay(request, timeout=timeout):
            is_latest = self._update(info)
            yield self.info
            if not is_latest:
                return

    def wait(self, timeout: float | None = None) -> None:
        """Returns at its end or stop, and raises if it fails. Something must advance the world."""
        for info in self.watch(timeout):
            if info.state == replay_pb2.Replay.FAILED:
                raise CarladError(f"the replay failed: {info.state_detail}", "REPLAY_FAILED")

    def set_speed(self, factor: float) -> None:
        """Recorded seconds for each simulated second; 0 pauses."""
        request = replay_pb2.SetReplaySpeedRequest(lease=self._lease, time_factor=factor)
        if not self._change(self._api.replays.SetReplaySpeed, request):
            raise CarladError("a later replay has taken its place; play it again", "REPLAY_FAILED")

    def live_id(self, recorded: int | str) -> int:
        """The id in the world of the actor with this recorded id or role."""
        self._refresh()
        for actor in self.info.actors:
            if recorded in (actor.recorded_id, actor.role) and actor.live_id:
                return actor.live_id
        raise NotFound(f"the replay has no live actor {recorded!r} now", "ACTOR_NOT_FOUND")

    def _refresh(self) -> bool:
        return self._update(
            self._api.replays.GetReplay(replay_pb2.GetReplayRequest(name=self._name))
        )

    def _update(self, latest: replay_pb2.Replay) -> bool:
        """Updates `info`, and returns False if a later replay has replaced this one."""
        if latest.uid == self.info.uid:
            self.info = latest
            return True
        del self.info.actors[:]
        if self.info.state in (replay_pb2.Replay.PLAYING, replay_pb2.Replay.PAUSED):
            self.info.state = replay_pb2.Replay.STOPPED
            self.info.state_detail = "another replay took its place"
        return False

    def _change(self, call: Callable[[Any], replay_pb2.Replay], request: Any) -> bool:
        """Makes a call on this replay alone. False if a later one has replaced it."""
        request.name = f"{self._name}/{self.info.uid}"
        try:
            self.info = call(request)
        except (NotFound, InvalidRequest):
            if not self._refresh():
                return False
            # An older daemon knows only the name that means the latest replay.
            request.name = self._name
            self.info = call(request)
        return True

    def _close(self) -> None:
        self._change(self._api.replays.StopReplay, replay_pb2.StopReplayRequest(lease=self._lease))


class Recorder(Closing):
    """A running recorder. `close` or the end of its `with` block saves it in the store."""

    def __init__(self, api: Api, lease: str, info: recording_pb2.Recorder) -> None:
        self._api = api
        self._lease = lease
        self.info = info

    @property
    def recording(self) -> recording_pb2.Recording:
        """What was saved, for `Lease.play` and `Lease.capture`."""
        request = recording_pb2.GetRecordingRequest(name=self.info.recording)
        return self._api.recordings.GetRecording(request)

    def save(self, file: str | Path) -> None:
        """Stops recording, and downloads the result from the daemon that has it into a new file."""
        self.close()
        _recordings.download(self._api, self.info.recording, Path(file))

    def _close(self) -> None:
        request = recording_pb2.StopRecorderRequest(name=self.info.name, lease=self._lease)
        self.info = self._api.recordings.StopRecorder(request)
