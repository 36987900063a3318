"""A daemon for one block of code, where none runs."""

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

# The other variables would give it the address, state or credentials of the user's own daemon.
_INHERITED = ("CARLAD_LOG", "CARLAD_RUN_AS")


@contextmanager
def local_daemon(config: str = "", *, program: str | Path = "carlad") -> Iterator[Client]:
    """Runs a private `carlad serve`, with this TOML as its configuration, and gives its client.

    The daemon, its simulators and its recordings go when the block or this process ends.
    """
    found = shutil.which(program)
    if found is None:
        raise FileNotFoundError(f"cannot find {program}; install carlad, and put it on PATH")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or not name.startswith("CARLAD_")
    }
    with subprocess.Popen(
        [sys.executable, "-I", Path(__file__).with_name("_warden.py"), found, config],
        env={"CARLAD_LOG": "error", **environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        # A Ctrl-C must leave the daemon to the blocks that have yet to release their leases.
        start_new_session=True,
    ) as warden:
        assert warden.stdin is not None and warden.stdout is not None
        try:
            greeting = warden.stdout.readline()
            if not greeting:
                raise DaemonUnreachable("'carlad serve' did not start; see what it printed")
            with Client(json.loads(greeting)["listening"], Credentials()) as client:
                yield client
        finally:
            # Closing would not do, as forked workers hold the pipe open too.
            with suppress(BrokenPipeError):
                warden.stdin.write(b"\n")
