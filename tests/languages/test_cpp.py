"""The C++ stubs compile beside system headers, and a client that is built from them works."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import which

import pytest

import support

HEADER = support.PROTOS / "cpp/carlad.h"
FILES = sorted(support.PROTOS.glob("carlad/v1/*.proto"))
POSIX_HEADERS = """
    arpa/inet dirent dlfcn errno fcntl glob grp limits locale math net/if netdb netinet/in
    netinet/tcp poll pthread pwd regex resolv sched search signal stdio stdlib sys/ioctl sys/mman
    sys/param sys/resource sys/socket sys/stat sys/sysmacros sys/time sys/wait syslog termios unistd
"""
WINDOWS_HEADERS = "winsock2 windows ws2tcpip"
WINDOWS_FLAGS = "-x c -nostdinc -D_WIN32 -D_WIN64 -D__MINGW32__ -I/usr/share/mingw-w64/include"


def output_of(*command, input=None):
    return subprocess.check_output(command, input=input, text=True)


@pytest.mark.parametrize(
    ("headers", "flags"),
    [(POSIX_HEADERS, "-x c++"), (WINDOWS_HEADERS, WINDOWS_FLAGS)],
    ids=["posix", "windows"],
)
def test_the_header_hides_every_macro_that_has_a_name_of_the_api(headers, flags):
    source = "".join(f"#include <{header}.h>\n" for header in headers.split())
    builtin = output_of("gcc", "-print-file-name=include").strip()
    macros = output_of("gcc", *flags.split(), f"-I{builtin}", "-E", "-dM", "-", input=source)
    protos = re.sub(r"//.*", "", "".join(file.read_text() for file in FILES))
    clashes = set(re.findall(r"#define (\w+)", macros)) & set(re.findall(r"\w+", protos))
    assert "NO_DATA" in clashes
    for directive in ('#pragma push_macro("{}")', "#undef {}", '#pragma pop_macro("{}")'):
        assert {
            name for name in clashes if directive.format(name) not in HEADER.read_text()
        } == set()


def test_the_header_includes_every_stub():
    services = [file for file in FILES if "\nservice " in file.read_text()]
    stubs = [f"{file.stem}.pb.h" for file in FILES] + [f"{it.stem}.grpc.pb.h" for it in services]
    assert re.findall(r'#include "carlad/v1/(.*)"', HEADER.read_text()) == stubs


@pytest.mark.timeout(600)
def test_a_client_with_the_clashing_macros_compresses_and_sees_its_deadlines(tmp_path):
    outputs = [f"--cpp_out={tmp_path}", f"--grpc_out={tmp_path}"]
    plugin = f"--plugin=protoc-gen-grpc={which('grpc_cpp_plugin')}"
    output_of("protoc", f"--proto_path={support.PROTOS}", *outputs, plugin, *FILES)
    # Each source by itself would spend most of its time on the same headers. Those of the messages
    # cannot be joined, as their local names clash.
    services = set(tmp_path.glob("carlad/v1/*.grpc.pb.cc"))
    (tmp_path / "services.cc").write_text("".join(f'#include "{it}"\n' for it in sorted(services)))
    messages = set(tmp_path.glob("carlad/v1/*.pb.cc")) - services
    sources = [tmp_path / "services.cc", Path(__file__).with_name("client.cc"), *messages]

    def compiled(source):
        result = tmp_path / f"{source.stem}.o"
        output_of(
            "g++", "-std=c++17", f"-I{tmp_path}", f"-I{HEADER.parent}", "-c", source, "-o", result
        )
        return result

    with ThreadPoolExecutor(os.cpu_count()) as compilers:
        objects = list(compilers.map(compiled, sources))
    libraries = output_of("pkg-config", "--libs", "grpc++", "protobuf").split()
    output_of("g++", *objects, *libraries, "-o", tmp_path / "client")

    with support.daemon("[simulator]\narguments = ['--standin-hold=boot']") as daemon:
        printed = output_of(tmp_path / "client", daemon.address)
    assert printed.split() == ["sensor.other.imu", "40", "NO_DATA", "REFUSED"]
