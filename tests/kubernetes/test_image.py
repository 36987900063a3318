"""The Dockerfile's own steps, on made-up files. Docker does not run here."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from kube import DEPLOY, RefusedError, run

import support

MAPS = "CarlaUE4/Content/Carla/Maps"


def prepare(*arguments: str | Path, **variables: str) -> str:
    command = [str(DEPLOY / "prepare-image.sh"), *map(str, arguments)]
    return run(*command, env={**os.environ, **variables}).strip()


def write(path: Path, text: str = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "launcher", ["home/carla/CarlaUE4.sh", "workspace/CarlaUE4.sh", "home/carla/CarlaUnreal.sh"]
)
def test_carla_is_found_in_each_official_layout(tmp_path: Path, launcher: str) -> None:
    for folder in ["home/carla", "workspace"]:
        (tmp_path / folder).mkdir(parents=True)
    path = write(tmp_path / launcher, "#!/bin/sh\n")
    path.chmod(0o755)
    root = prepare("find-carla", tmp_path, "")
    assert root == str(path.parent)

    (tmp_path / "link").symlink_to(root)
    linked = {**os.environ, "CARLA_TARGET": str(tmp_path / "link")}
    assert launcher in run(str(support.CARLAD), "detect", env=linked)


def test_another_layout_needs_carla_root(tmp_path: Path) -> None:
    write(tmp_path / "opt/own/CarlaUE4.sh")
    assert prepare("find-carla", tmp_path, "/opt/own") == f"{tmp_path}/opt/own"
    for wrong in ["", "/workspace"]:
        with pytest.raises(RefusedError, match="CARLA_ROOT"):
            prepare("find-carla", tmp_path, wrong)


def test_additional_maps_join_the_install(tmp_path: Path) -> None:
    root, context = tmp_path / "carla", tmp_path / "context"
    write(root / MAPS / "Town01.umap")
    write(tmp_path / "archive" / MAPS / "Town06.umap")
    write(context / "AdditionalMaps_0.9.16.zip")
    with pytest.raises(RefusedError, match=r"no \.tar\.gz"):
        prepare("set-up-carla", root, context)

    shutil.make_archive(str(context / "AdditionalMaps_0.9.16"), "gztar", tmp_path / "archive")
    prepare("set-up-carla", root, context)
    assert {path.stem for path in (root / MAPS).glob("*.umap")} == {"Town01", "Town06"}
    assert {path.lstat().st_uid for path in root.rglob("*")} == {1000}


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("sources.list", "deb [trusted=yes] file:{} ./\n"),
        ("sources.list.d/ubuntu.sources", "Types: deb\nURIs: file:{}\nSuites: ./\nTrusted: yes\n"),
    ],
)
def test_packages_come_from_ubuntu_past_a_broken_source_of_nvidia(
    tmp_path: Path, file: str, source: str
) -> None:
    package = "Package: libegl1\nVersion: 1\nArchitecture: all\nFilename: egl.deb\nSize: 1\n"
    write(
        tmp_path / "etc/apt" / file, source.format(write(tmp_path / "a/Packages", package).parent)
    )
    broken = f"deb file:{tmp_path}/developer.download.nvidia.com/cuda ./\n"
    write(tmp_path / "etc/apt/sources.list.d/cuda.list", broken)
    for folder in ["var/lib/apt/lists/partial", "var/cache/apt/archives/partial"]:
        (tmp_path / folder).mkdir(parents=True)
    settings = {
        "Dir": tmp_path,
        "Dir::State::status": write(tmp_path / "status"),
        "APT::Get::Simulate": "true",
        "APT::Sandbox::User": "root",
    }
    lines = "".join(f'{key} "{value}";\n' for key, value in settings.items())
    config = str(write(tmp_path / "apt.conf", lines))

    with pytest.raises(RefusedError, match="nvidia"):
        run("apt-get", "update", env={**os.environ, "APT_CONFIG": config})
    assert "Inst libegl1" in prepare("install-packages", "libegl1", APT_CONFIG=config)


@pytest.mark.parametrize("target", ["carla", "ros2"])
def test_an_image_finds_a_driver_that_is_only_mounted(tmp_path: Path, target: str) -> None:
    stages = re.split(r"^FROM \S+ AS (\S+)$", (DEPLOY / "Dockerfile").read_text(), flags=re.M)
    stage = stages[stages.index(target) + 1]
    variables = dict(re.findall(r"\b([A-Z_]+)=(\S+)", stage))
    assert variables["LD_LIBRARY_PATH"].endswith("/usr/local/nvidia/lib64")
    assert "add-manifests /" in stage

    prepare("add-manifests", tmp_path)
    manifest = Path(f"{tmp_path}{variables['CARLAD_NVIDIA_MANIFEST']}")
    assert json.loads(manifest.read_text())["ICD"]["library_path"] == "libGLX_nvidia.so.0"
    assert not list(tmp_path.rglob("vulkan/icd.d/*")), "it would list a GPU a second time"
