"""The stand-in's options, with their paths made absolute, as it runs in another folder."""

from collections.abc import Iterable
from pathlib import Path

_PATH_SWITCHES = ("call-log", "maps", "saved")


def absolute(path: str | Path, start: Path = Path()) -> str:
    return str((start / Path(path).expanduser()).absolute())


def switches(given: Iterable[str], start: Path = Path()) -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"standin_switches takes a list, such as [{given!r}]")
    return [_resolved(switch, start) for switch in given]


def _resolved(switch: str, start: Path) -> str:
    name, _, value = switch.partition("=")
    return f"{name}={absolute(value, start)}" if name in _PATH_SWITCHES and value else switch
