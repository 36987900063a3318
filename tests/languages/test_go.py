"""The protos generate for Go, and the example drives a car."""

import os
import re
import shutil
import subprocess

import pytest

import support

EXAMPLES = support.PROTOS.parent / "examples"
FILES = [str(file.relative_to(support.PROTOS)) for file in support.PROTOS.glob("carlad/v1/*.proto")]


@pytest.fixture
def go(tmp_path):
    """Runs `go` on the packages in `tmp_path`/src and Debian's libraries, with no download."""
    (tmp_path / "src").mkdir()
    settings = {
        "CGO_ENABLED": "0",
        "GO111MODULE": "off",
        "GOCACHE": f"{os.environ['CARLAD_TEST_TOOLS']}/go",
        "GOPATH": f"{tmp_path}:/usr/share/gocode",
    }
    return lambda *words: subprocess.run(["go", *words], env=os.environ | settings, check=True)


def generate(folder, *options):
    flags = [f"--{plugin}_out={','.join(options)}:{folder}" for plugin in ("go", "go-grpc")]
    subprocess.run(["protoc", f"--proto_path={support.PROTOS}", *flags, *FILES], check=True)


def test_the_example_is_formatted():
    assert subprocess.check_output(["gofmt", "-d", EXAMPLES / "go"], text=True) == ""


def test_the_example_drives_a_car_and_leaves_nothing(go, tmp_path):
    module = shutil.copytree(EXAMPLES / "go", tmp_path / "src/carlad")
    generate(module, "module=carlad")
    go("vet", "carlad/...")
    go("build", "-o", tmp_path / "drive", "carlad")
    # A frame of this size comes in pieces.
    rig = (EXAMPLES / "rig.toml").read_text().replace("640", "1280").replace("360", "900")
    (tmp_path / "rig.toml").write_text(rig)

    pool = (EXAMPLES / "pool.toml").read_text()
    with support.daemon(
        f"{pool}[simulator]\narguments = ['--standin-ready-made-frames']"
    ) as daemon:
        command, env = [tmp_path / "drive", tmp_path / "rig.toml"], {"CARLAD_ADDR": daemon.address}
        output = subprocess.check_output(command, env=env, text=True)
        assert daemon.cli("lease", "list") == []
    line = rf"frame (\d+): ([\d.]+) m/s, front {1280 * 900 * 4} bytes, top [1-9]\d* bytes"
    steps = [(int(frame), float(speed)) for frame, speed in re.findall(line, output)]
    assert [frame - steps[0][0] for frame, _ in steps] == list(range(60)), output
    assert steps[0][1] < 1 and 4 < steps[-1][1] < 5.5, output


@pytest.mark.parametrize(
    ("mapped_to", "path", "name"),
    [
        (None, "app/carlad/v1", "v1"),
        ("app/carlad/v1", "app/carlad/v1", "v1"),
        ("app/api;api", "app/api", "api"),
    ],
)
def test_the_package_can_be_part_of_any_module(go, tmp_path, mapped_to, path, name):
    app = tmp_path / "src/app"
    app.mkdir()
    if mapped_to is None:
        generate(app, "paths=source_relative")
    else:
        generate(app, "module=app", *(f"M{file}={mapped_to}" for file in FILES))
    program = f'package main\nimport "{path}"\nfunc main() {{ {name}.NewLeaseServiceClient(nil) }}'
    (app / "main.go").write_text(program)
    go("build", "-o", os.devnull, "app")
