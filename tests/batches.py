"""A folder with a batch file, for the suites that run batches."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import CARLAD


@dataclass
class Project:
    """The file is `batch.toml`, and the batch's folder is `out`."""

    folder: Path
    # For `subprocess.run`, such as `user`.
    how: dict[str, Any] = field(default_factory=dict)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def lines(self, name: str) -> list[str]:
        file = self.folder / name
        return file.read_text().split("\n")[:-1] if file.exists() else []

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.how)
        print(done.stderr, end="")
        return done

    def batch(self, action: str, *options: str) -> subprocess.CompletedProcess[str]:
        what = ["batch.toml", "--out=out"] if action in ("run", "submit") else ["out"]
        return self.run(CARLAD, "batch", action, *what, *options)

    def submit(self, *options: str) -> dict[str, Any]:
        submitted: dict[str, Any] = json.loads(self.batch("submit", "--json", *options).stdout)
        return submitted

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self.batch("status", "--json").stdout)
        return status

    def results(self) -> list[dict[str, Any]]:
        return [json.loads(it.read_text()) for it in self.folder.glob("out/items/*/result.json")]

    def attempts(self) -> dict[int, list[str]]:
        """The states of each ended item's attempts, by its value of `n`."""
        return {
            int(result["values"]["n"]): [attempt["state"] for attempt in result["attempts"]]
            for result in self.results()
        }

    def report(self) -> str:
        """What pytest shows beside a failure."""
        logs = sorted(self.folder.glob("out/submissions/*/*.log"))
        return self.batch("status", "--items").stdout + "".join(it.read_text() for it in logs)
