"""Writes the files of a capture, so that they are a valid dataset whenever it stops."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from carlad._errors import CarladError
from carlad.v1.capture_pb2 import (
    CaptureOptions,
    CaptureProgress,
    CaptureResponse,
    Checkpoint,
    FileWrite,
)

if sys.platform != "win32":
    import fcntl

_MANIFEST = "manifest.json"
_DATA_FILES = {"frames.jsonl", "dataset.mcap"}
_TEMPORARY = ".carlad-"
# An older daemon would pass over these in silence. A newer one repeats them in the manifest.
_RECIPE_OPTIONS = {"labels", "whole_turns", "pictures", "png_compression", "resume_manifest"}


class Dataset:
    def __init__(self, folder: Path, resume: bool) -> None:
        self._folder = folder
        self._last = Checkpoint()
        self._lock: int | None = None
        self.earlier_manifest = ""
        try:
            if resume and folder.is_dir():
                self._take_lock()
                self._read_earlier()
            if not self.earlier_manifest and folder.exists() and any(folder.iterdir()):
                raise FileExistsError(f"{folder} is not empty; remove it, or choose another folder")
        except BaseException:
            self.close()
            raise

    def _read_earlier(self) -> None:
        manifest, paths = self._folder / _MANIFEST, list(self._folder.iterdir())
        temporaries = [it for it in paths if it.name.startswith(_TEMPORARY) and it.is_file()]
        # A folder that is no dataset may have another command's.
        if manifest.exists() or temporaries == paths:
            for path in temporaries:
                path.unlink()
        if manifest.exists():
            self.earlier_manifest = manifest.read_text("utf-8")
            has_data = any(path.name in _DATA_FILES for path in paths)
            if not has_data and json.loads(self.earlier_manifest).get("complete"):
                raise CarladError(f"the frames of {self._folder} are gone; remove it to begin anew")

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def receive(
        self,
        replies: Iterable[CaptureResponse],
        options: CaptureOptions,
        on_progress: Callable[[CaptureProgress], object] | None,
    ) -> CaptureProgress:
        writes: list[FileWrite] = []
        for reply in replies:
            if reply.HasField("write"):
                writes.append(reply.write)
            elif reply.HasField("checkpoint"):
                if not self._last.closing:
                    self._begin(writes, reply.checkpoint, options)
                self._advance(writes, reply.checkpoint)
                writes.clear()
                if on_progress is not None:
                    on_progress(reply.checkpoint.progress)
        return self._last.progress

    def _begin(
        self, writes: Sequence[FileWrite], checkpoint: Checkpoint, options: CaptureOptions
    ) -> None:
        """Writes the manifest first, so that whatever a killed process leaves can be resumed."""
        [manifest] = (write for write in checkpoint.closing if write.path == _MANIFEST)
        given = _RECIPE_OPTIONS.intersection(field.name for field, _ in options.ListFields())
        if given and "capture" not in json.loads(manifest.data):
            raise CarladError(f"the daemon is too old for {', '.join(sorted(given))}; upgrade it")
        for write in checkpoint.closing if not writes else ():
            path = self._path(write)
            if write.offset and (not path.exists() or path.stat().st_size < write.offset):
                raise CarladError(
                    f"{path} is shorter than its manifest says; choose another folder"
                )
        self._close(manifest)
        self._take_lock()

    def _take_lock(self) -> None:
        if sys.platform != "win32" and self._lock is None:
            self._lock = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.close()
                raise FileExistsError(f"another capture is writing {self._folder}") from None
            except OSError:
                pass  # A file system without locks is no reason to refuse.

    def _advance(self, writes: Sequence[FileWrite], checkpoint: Checkpoint) -> None:
        changes = [*writes, *checkpoint.closing]
        new_files = [path for path in map(self._path, changes) if not path.exists()]
        try:
            for change in writes:
                self._apply(change)
            for change in checkpoint.closing:
                self._close(change)
        except BaseException:  # A full disk, or Ctrl-C.
            for path in new_files:
                path.unlink(missing_ok=True)
            for change in self._last.closing:
                self._close(change)
            raise
        self._last = checkpoint

    def _path(self, write: FileWrite) -> Path:
        relative = PurePosixPath(write.path)
        if relative.is_absolute() or ".." in relative.parts:
            raise CarladError(f"the daemon sent the path {write.path!r}, outside the dataset")
        return self._folder / relative

    def _close(self, write: FileWrite) -> None:
        if write.offset == 0 and write.data:
            self._replace(self._path(write), write.data)
        else:
            self._apply(write)

    def _replace(self, path: Path, data: bytes) -> None:
        """Replaces a file atomically, so that a reader never finds a part of the manifest."""
        # Skips an unchanged file, as a rollback on a full disk has no room for a temporary one.
        if path.exists() and path.read_bytes() == data:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f"{_TEMPORARY}{path.name}")
        try:
            temporary.write_bytes(data)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)

    def _apply(self, write: FileWrite) -> None:
        path = self._path(write)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Overwriting in place needs no new blocks, so a rollback works on a full disk.
        with path.open("r+b" if path.exists() else "wb") as file:
            file.seek(write.offset)
            file.write(write.data)
            file.truncate()
