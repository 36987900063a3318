"""How `.ci/run` and the suites find the real recordings, or go without them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import support

CHECKOUT = support.PROTOS.parent
VARIABLE = "CARLAD_REAL_RECORDINGS"


def values_seen_by_steps(folder: Path, variables: dict[str, str]) -> set[str]:
    """Runs a copy of `.ci/run` in `folder`, with steps that only print the variable."""
    checkout = folder / "checkout"
    shutil.copytree(CHECKOUT / ".ci", checkout / ".ci")
    (checkout / "tests").mkdir()
    for program in (checkout / "tests" / "run", checkout / "tests" / "cargo"):
        program.write_text(f'#!/bin/sh\necho "saw ${{{VARIABLE}:-nothing}}"\n')
        program.chmod(0o755)
    environment = {"PATH": f"{checkout / 'tests'}:{os.defpath}", **variables}
    output = subprocess.check_output([checkout / ".ci" / "run"], env=environment, text=True)
    return {line.removeprefix("saw ") for line in output.splitlines() if line.startswith("saw ")}


def test_ci_runs_without_real_recordings(tmp_path: Path) -> None:
    assert values_seen_by_steps(tmp_path, {}) == {"nothing"}


def test_ci_finds_real_recordings_beside_the_checkout(tmp_path: Path) -> None:
    recordings = tmp_path / "shared" / "data" / "recordings"
    recordings.mkdir(parents=True)
    assert values_seen_by_steps(tmp_path, {}) == {str(recordings)}


def test_ci_makes_a_given_folder_absolute(tmp_path: Path) -> None:
    (tmp_path / "mine").mkdir()
    assert values_seen_by_steps(tmp_path, {VARIABLE: "../mine"}) == {str(tmp_path / "mine")}


def test_an_empty_variable_skips_as_it_does_in_cargo(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv(VARIABLE, "")
    file = Path(__file__).with_name("test_recordings.py")
    command = [sys.executable, "-m", "pytest", str(file), "-k", "a_real_recording"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "1 skipped" in result.stdout, result.stdout
