"""The examples, copied out of the checkout and run as their comments say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import support

EXAMPLES = Path(os.environ["EXAMPLES"])


def run(*command):
    return subprocess.check_output(command, text=True)


def test_training_improves(pool):
    output = run(sys.executable, EXAMPLES / "train.py")
    first, second = map(float, re.findall(r"off by ([\d.]+)", output))
    assert 0 < second < first < 5


@pytest.mark.parametrize("real", [False, True])
def test_a_recording_becomes_a_dataset(real, request, tmp_path):
    given = (
        [request.getfixturevalue("real_recordings") / "v0.9.15-town03-collision.log"]
        if real
        else []
    )
    output = run(sys.executable, EXAMPLES / "dataset.py", "--standin", *given, tmp_path)
    frames = int(output.split()[0])
    assert len(list(tmp_path.rglob("*.png"))) == len(list(tmp_path.rglob("*.ply"))) == frames >= 10


def test_node_needs_only_the_protos(pool):
    output = run("node", EXAMPLES / "node" / "drive.js", support.PROTOS)
    assert output.count(f"1920x1080, {1920 * 1080 * 4} bytes") == 3
    assert pool.cli("lease", "list") == []


def test_the_snippet_of_the_readme_runs():
    readme = (support.PROTOS / "python" / "README.md").read_text()
    [snippet] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert run(sys.executable, "-c", snippet) == "(600, 800, 3)\n"


def test_the_test_of_the_ci_page_passes_on_a_bend(tmp_path):
    spirals = support.PROTOS.parent / "services/roads/tests/files/spirals.xodr"
    (tmp_path / "Bend.xodr").write_bytes(spirals.read_bytes())
    options = ["--carlad-standin-maps", tmp_path, "--carlad-standin-switch", "catalogue=exact"]
    assert "1 passed" in run(
        sys.executable, "-m", "pytest", *options, EXAMPLES / "test_lane_keeping.py"
    )
