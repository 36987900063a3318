"""A script that runs a daemon, and stops it when standard input gives a line or closes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def main(program: str, config: str) -> None:
    with tempfile.TemporaryDirectory(prefix="carlad-") as folder:
        # A simulator that runs as another user must be able to reach the recordings inside.
        Path(folder).chmod(0o711)
        config_file = Path(folder, "carlad.toml")
        config_file.touch(mode=0o600)
        config_file.write_text(config, encoding="utf-8")
        options = ["--listen", "127.0.0.1:0", "--state-dir", folder, "--config", str(config_file)]
        with subprocess.Popen(
            [program, "--json", "serve", *options], stdin=subprocess.DEVNULL
        ) as daemon:
            # The reader must see the end of the output if the daemon fails to start.
            os.close(sys.stdout.fileno())
            sys.stdin.readline()
            daemon.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
