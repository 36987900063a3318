"""Debian's Chromium and a running console, for the console's suite and its benchmark."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from playwright.sync_api import Browser, sync_playwright

from support import CARLAD

# A small laptop's window.
VIEWPORT = {"width": 1280, "height": 720}


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@dataclass
class Console:
    process: subprocess.Popen[str]
    # The page's, with its secret.
    address: str
    # HOST:PORT
    listening: str


@contextmanager
def serving(*arguments: object, cwd: object = None, **variables: str) -> Iterator[Console]:
    """Runs `carlad console` or `carlad demo --console` on a free port, unless they name one."""
    listen = [] if "--listen" in arguments else ["--listen", "127.0.0.1:0"]
    command = [str(word) for word in (CARLAD, "--json", *arguments, *listen)]
    env = {**os.environ, **variables}
    with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield Console(process, **json.loads(process.stdout.readline()))
        finally:
            process.terminate()
