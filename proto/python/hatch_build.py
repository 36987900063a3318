"""Generates `carlad.v1` from the protos. An sdist has no protos, and carries the result instead."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = Path(__file__).resolve().parent / "src"
PROTO_ROOT = SOURCE.parent.parent
PROTOS = sorted(PROTO_ROOT.glob("carlad/v1/*.proto"))
# Generated code refuses a runtime older than its generator, and ML environments hold protobuf back.
GENERATORS = [
    "grpcio-tools==1.66.2; python_version < '3.14'",
    "grpcio-tools==1.75.1; python_version >= '3.14'",
    "mypy-protobuf==3.6.0",
]


class GenerateStubs(BuildHookInterface[Any]):
    def dependencies(self) -> list[str]:
        return GENERATORS if PROTOS else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not PROTOS:
            return
        package = SOURCE / "carlad" / "v1"
        shutil.rmtree(package, ignore_errors=True)
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTO_ROOT}"]
        outputs = [f"--{kind}_out={SOURCE}" for kind in ("python", "grpc_python")]
        types = [f"--{kind}_out=quiet:{SOURCE}" for kind in ("mypy", "mypy_grpc")]
        subprocess.run([*protoc, *outputs, *types, *PROTOS], check=True)
        (package / "__init__.py").write_text('"""The messages and stubs of the gRPC API."""\n')
