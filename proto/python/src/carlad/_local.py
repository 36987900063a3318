"""Runs a private daemon for the length of a `with` block."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from carlad._client import Client
from carlad._connection import Credentials
from carlad._errors import DaemonUnreachable

# The CARLAD_ variables to pass on. The rest have the address, state or token of another daemon.
_INHERITED_VARIABLES = ("CARLAD_LOG", "CARLAD_RUN_AS")


@contextmanager
def local_daemon(config: str = "", *, program: str | Path = "carlad") -> Iterator[Client]:
    """Runs a private `carlad serve`, with this TOML as its configuration, and gives its client.

    The daemon, its simulators and its recordings go when the block or this process ends. Its
    history stays, for `carlad history`. It allows any folder of the stand-in's maps.
    """
    found = shutil.which(program)
    if found is None:
        raise FileNotFoundError(f"cannot find {program}; install carlad, and put it on PATH")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED_VARIABLES or not name.startswith("CARLAD_")
    }
    # A user without a home folder has a history only while the daemon runs.
    with suppress(RuntimeError):
        environment["CARLAD_HISTORY_DIR"] = os.getenv("CARLAD_HISTORY_DIR") or _default_history()
    with subprocess.Popen(
        [sys.executable, "-I", Path(__file__).with_name("_daemon_guard.py"), found, config],
        env={"CARLAD_LOG": "error", "CARLAD_PRIVATE": "true", **environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        # Keeps Ctrl-C from the daemon, which must run until the leases are released.
        start_new_session=True,
    ) as guard:
        assert guard.stdin is not None and guard.stdout is not None
        try:
            first_line = guard.stdout.readline()
            if not first_line:
                raise DaemonUnreachable("'carlad serve' did not start; see what it printed")
            with Client(json.loads(first_line)["listening"], Credentials()) as client:
                yield client
        finally:
            # Stops the daemon with a line. Closing is not enough: forked workers hold the pipe too.
            with suppress(BrokenPipeError):
                guard.stdin.write(b"\n")


def _default_history() -> str:
    """Where the command line looks when no daemon runs."""
    if state := os.getenv("CARLAD_STATE_DIR"):
        return str(Path(state, "history"))
    return str(Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state", "carlad/history"))
