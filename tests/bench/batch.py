"""What a batch costs for each item, how that grows, and what its status costs.

The items run `true` on one stand-in, whose map loads take no time of their own.
"""

import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import CARLAD, compare, row

STANDIN = ["--standin-switch=boot-time=1", "--standin-switch=map-load-time=0"]
LOOP = 'for _ in $(seq "$1"); do "$0" run "${@:2}" -- true; done'
LOOP_ITEMS = 10


def timed(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in MB."""
    quiet = subprocess.DEVNULL
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def batch(items: int, folder: Path) -> tuple[float, float]:
    file = f'command = ["true", "{{n}}"]\n[matrix]\nn = {{ from = 1, to = {items} }}'
    (folder / "batch.toml").write_text(file)
    return timed([CARLAD, "batch", "run", "batch.toml", f"--out={items}", *STANDIN], folder)


def read_results(out: Path) -> tuple[float]:
    began = time.perf_counter()
    states = [json.loads(file.read_bytes())["state"] for file in out.glob("items/*/result.json")]
    assert set(states) == {"done"}
    return (time.perf_counter() - began,)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        loop, _ = timed(["bash", "-c", LOOP, CARLAD, str(LOOP_ITEMS), *STANDIN], folder)
        (small, small_memory), (large, large_memory) = batch(1000, folder), batch(10000, folder)
        own, peer = small / 1000, loop / LOOP_ITEMS
        measured = f"{own / peer:.3f}x: {own * 1e3:.0f} against {peer * 1e3:.0f} ms"
        row("An item, against `carlad run` in a loop", "at most 0.2x", measured, own <= peer / 5)
        measured = f"{large / small:.1f}x: {large:.0f} against {small:.0f} s"
        row("10,000 items against 1,000", "about 10x", measured, large <= 11 * small)
        growth = large_memory / small_memory
        measured = f"{growth:.2f}x: {large_memory:.0f} against {small_memory:.0f} MB"
        row("Their peak memory", "at most 1.25x", measured, growth <= 1.25)

        out = folder / "10000"
        status = partial(timed, [CARLAD, "batch", "status", out], folder)
        cat = ["find", out / "items", "-maxdepth", "2", "-name", "result.json", "-exec", "cat"]
        sides = status, partial(timed, [*cat, "{}", "+"], folder), partial(read_results, out)
        own, _, by_cat, _, by_python = compare(*sides, rounds=7)
        for how, peer in [("`find` and `cat`", by_cat), ("Python", by_python)]:
            measured = f"{own / peer:.2f}x: {own * 1e3:.0f} against {peer * 1e3:.0f} ms"
            row(f"`status` of 10,000, against {how}", "at most 3x", measured, own <= 3 * peer)


if __name__ == "__main__":
    main()
