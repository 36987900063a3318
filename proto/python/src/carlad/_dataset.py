"""Writes the files of a capture, so that they are a valid dataset whenever it stops."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from carlad._errors import CarladError
from carlad.v1.capture_pb2 import CaptureProgress, CaptureResponse, Checkpoint, FileWrite


class Dataset:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and any(folder.iterdir()):
            raise FileExistsError(f"{folder} is not empty; remove it, or choose another folder")
        self._folder = folder
        self._last = Checkpoint()

    def receive(
        self,
        replies: Iterable[CaptureResponse],
        on_progress: Callable[[CaptureProgress], object] | None,
    ) -> CaptureProgress:
        writes: list[FileWrite] = []
        for reply in replies:
            if reply.HasField("write"):
                writes.append(reply.write)
            elif reply.HasField("checkpoint"):
                self._advance(writes, reply.checkpoint)
                writes.clear()
                if on_progress is not None:
                    on_progress(reply.checkpoint.progress)
        return self._last.progress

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
        temporary = path.with_name(f".carlad-{path.name}")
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
