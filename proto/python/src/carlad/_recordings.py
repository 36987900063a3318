"""Moves recordings between files and a daemon's store."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from carlad._connection import Api
from carlad.v1.recording_pb2 import DownloadRecordingRequest, Recording, UploadRecordingRequest

_PIECE_BYTES = 1 << 20


def stored(api: Api, recording: str | Path | Recording) -> str:
    """Its name in the store, after an upload if it is a file."""
    if isinstance(recording, Recording):
        return recording.name
    return upload(api, Path(recording), None).name


def upload(api: Api, file: Path, name: str | None) -> Recording:
    digest, size = hashlib.sha256(), 0
    for piece in _pieces(file):
        digest.update(piece)
        size += len(piece)
    sha256 = digest.hexdigest()

    def messages() -> Iterator[UploadRecordingRequest]:
        recording_id = name or _name_by_content(file, sha256)
        yield UploadRecordingRequest(recording_id=recording_id, size_bytes=size, sha256=sha256)
        for piece in _pieces(file):
            yield UploadRecordingRequest(data=piece)

    return api.recordings.UploadRecording(messages())


def download(api: Api, name: str, file: Path) -> None:
    if file.exists():
        raise FileExistsError(f"{file} exists; remove it, or choose another name")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".carlad-") as folder:
        part = Path(folder, "recording")
        with part.open("wb") as out:
            for reply in api.recordings.DownloadRecording(DownloadRecordingRequest(name=name)):
                out.write(reply.data)
        part.rename(file)


def _pieces(file: Path) -> Iterator[bytes]:
    with file.open("rb") as source:
        while piece := source.read(_PIECE_BYTES):
            yield piece


def _name_by_content(file: Path, sha256: str) -> str:
    """The name that `carlad replay play` gives a file, so that the store keeps one copy."""
    stem = re.sub(r"[^A-Za-z0-9._-]", "_", file.stem).lstrip("._-")[:80]
    return f"{stem or 'recording'}-{sha256[:16]}.log"
