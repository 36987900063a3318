"""How long a town's OpenDRIVE text takes to load, against the official client's `carla.Map`.

Both start from text in memory. The towns are those in CARLAD_REAL_MAPS.
"""

import os
import subprocess
import time
from functools import partial
from pathlib import Path

import carla
from harness import CARLAD, compare, row

from support import REAL_TOWNS

RUNS = 7


def ours(file: Path) -> tuple[float]:
    return (float(subprocess.check_output([CARLAD.parent / "examples/load_roads", file])),)


def theirs(file: Path) -> tuple[float]:
    text = file.read_text()
    began = time.perf_counter()
    town = carla.Map(file.stem, text)
    seconds = time.perf_counter() - began
    assert town.get_topology()
    return (seconds,)


def main() -> None:
    if not (folder := os.getenv("CARLAD_REAL_MAPS")):
        row("Load a town", "at most 1x", "skipped: needs CARLAD_REAL_MAPS", None)
        return
    for file in (Path(folder, f"{name}.xodr") for name in REAL_TOWNS):
        own, peer = compare(partial(ours, file), partial(theirs, file), rounds=RUNS)
        measured = f"{own / peer:.2f}x: {own * 1000:.0f} against {peer * 1000:.0f} ms"
        work = f"Load {file.stem} ({file.stat().st_size / 1e6:.1f} MB), against `carla.Map`"
        row(work, "at most 1x", measured, own <= peer)


if __name__ == "__main__":
    main()
