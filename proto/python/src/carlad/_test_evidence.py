"""What a failed test keeps of its simulator: the end of the log and, if asked, a recording."""

import re
import uuid
from pathlib import Path

from carlad._errors import CarladError
from carlad._lease import Lease
from carlad._recordings import download
from carlad._warning import warn
from carlad.v1.recording_pb2 import DeleteRecordingRequest

_LOG_LINES = 30


class Evidence:
    """Follows one test from its setup to its teardown."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._failed = False
        # Its name in the store, and the file to keep it in.
        self._recording: tuple[str, Path] | None = None
        self._final_log: str | None = None

    def record(self, folder: Path, test: str) -> None:
        # Unique, as two tests may differ only in what a file's name cannot hold.
        name = (
            f"{re.sub(r'[^A-Za-z0-9_]+', '-', test)[-80:].strip('_-')}-{uuid.uuid4().hex[:8]}.log"
        )
        self._recording = self._lease.record(f"pytest-{name}").info.recording, folder / name

    def sections_of_failure(self) -> list[tuple[str, str]]:
        """For the report of a phase of the test that has failed."""
        self._failed = True
        sections = [(f"Simulator log of {self._lease.server}", self._final_log or self._log())]
        if self._recording:
            sections.append(("Recording", str(self._recording[1])))
        return sections

    def finish(self) -> None:
        """Call it after the release, which has saved the recording even of a crashed simulator."""
        if self._lease.failure:
            # A private daemon may be gone when the teardown is reported.
            self._failed, self._final_log = True, self._log()
        if self._recording is None:
            return
        name, file = self._recording
        try:
            with self._lease.api.reopened() as api:
                if self._failed:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    download(api, name, file)
                api.recordings.DeleteRecording(DeleteRecordingRequest(name=name))
        except CarladError as error:
            if self._failed:
                warn(f"the recording {file} could not be kept: {error}")

    def _log(self) -> str:
        try:
            return "\n".join(self._lease.log(_LOG_LINES)) or "(it printed nothing)"
        except CarladError as error:
            return f"(it cannot be read: {error})"
