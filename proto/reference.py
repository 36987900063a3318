"""Writes the API reference from the protos' own comments. From the repository root:

buf build proto --exclude-imports --output -#format=json | python proto/reference.py > docs/api.md
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]
Location = tuple[int, ...]

PACKAGE = ".carlad.v1."
# The field numbers in descriptor.proto, by which comments are located.
FILE_MESSAGES, FILE_ENUMS, FILE_SERVICES = 4, 5, 6
MEMBERS, NESTED_MESSAGES, NESTED_ENUMS, ONEOFS = 2, 3, 4, 8

INTRODUCTION = """\
# API

The gRPC package `carlad.v1`, generated from the comments in [the protos](../proto/carlad/v1).
The daemon also serves reflection and `grpc.health.v1`:

```sh
grpcurl -plaintext -d '{"server_id": "sim", "spec": {"standin": {}}}' \\
  127.0.0.1:50051 carlad.v1.ServerService/StartServer
```

Units are metres, degrees and seconds. Each error has a canonical code, a sentence that says what to
do, and an [`ErrorReason`](#errorreason).
"""


class ProtoFile:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.comments = {
            tuple(location.get("path", ())): location.get("leadingComments", "")
            for location in node["sourceCodeInfo"]["location"]
        }

    def prose(self, at: Location) -> str:
        return "\n".join(line.strip() for line in self.comments[at].splitlines())

    def cell(self, at: Location) -> str:
        return " ".join(self.comments[at].split()).replace("|", "\\|")

    def section(self, title: str, at: Location, heading: str, rows: list[str]) -> str:
        rule = "|---" * (heading.count("|") + 1) + "|"
        table = [f"| {heading} |", rule, *(f"| {row} |" for row in rows)] if rows else []
        return "\n".join([f"### {title}", "", self.prose(at), "", *table]).rstrip() + "\n"

    def services(self) -> Iterator[str]:
        for at, service in located(self.node, "service", (FILE_SERVICES,)):
            rows = [
                f"`{method['name']}` | {stream(method, 'client')}{link(method['inputType'])} | "
                f"{stream(method, 'server')}{link(method['outputType'])} | {self.cell(where)}"
                for where, method in located(service, "method", (*at, MEMBERS))
            ]
            yield self.section(service["name"], at, "Method | Request | Reply | Does", rows)

    def types(self) -> Iterator[str]:
        for at, enum in located(self.node, "enumType", (FILE_ENUMS,)):
            yield self.enum(enum["name"], enum, at)
        for at, message in located(self.node, "messageType", (FILE_MESSAGES,)):
            yield from self.message(message["name"], message, at)

    def enum(self, name: str, enum: Node, at: Location) -> str:
        values = located(enum, "value", (*at, MEMBERS))
        rows = [f"`{value['name']}` | {self.cell(where)}" for where, value in values]
        return self.section(name, at, "Value | Meaning", rows)

    def message(self, name: str, message: Node, at: Location) -> Iterator[str]:
        nested = list(located(message, "nestedType", (*at, NESTED_MESSAGES)))
        maps = {f"{PACKAGE}{name}.{node['name']}": node for _, node in nested if is_map(node)}
        rows, introduced = [], set()
        for where, field in located(message, "field", (*at, MEMBERS)):
            label = f"`{field['name']}`"
            if "oneofIndex" in field and not field.get("proto3Optional"):
                index = field["oneofIndex"]
                if index not in introduced:
                    introduced.add(index)
                    group = message["oneofDecl"][index]["name"]
                    rows.append(f"`{group}` | one of | {self.cell((*at, ONEOFS, index))}")
                label = f"- {label}"
            rows.append(f"{label} | {field_type(field, maps)} | {self.cell(where)}")
        yield self.section(name, at, "Field | Type | Meaning", rows)
        for where, enum in located(message, "enumType", (*at, NESTED_ENUMS)):
            yield self.enum(f"{name}.{enum['name']}", enum, where)
        for where, node in nested:
            if not is_map(node):
                yield from self.message(f"{name}.{node['name']}", node, where)


def located(parent: Node, key: str, at: Location) -> Iterator[tuple[Location, Node]]:
    return (((*at, index), node) for index, node in enumerate(parent.get(key, ())))


def is_map(message: Node) -> bool:
    return bool(message.get("options", {}).get("mapEntry"))


def stream(method: Node, side: str) -> str:
    return "stream " if method.get(f"{side}Streaming") else ""


def link(full_name: str) -> str:
    name = full_name.removeprefix(PACKAGE)
    if name == full_name:
        return name.rpartition(".")[2]
    return f"[{name}](#{name.replace('.', '').lower()})"


def field_type(field: Node, maps: dict[str, Node]) -> str:
    if entry := maps.get(field.get("typeName", "")):
        return "map of " + " to ".join(field_type(part, {}) for part in entry["field"])
    scalar: str = field["type"].removeprefix("TYPE_").lower()
    name = link(field["typeName"]) if "typeName" in field else scalar
    if field["label"] == "LABEL_REPEATED":
        return f"repeated {name}"
    return f"optional {name}" if field.get("proto3Optional") else name


def main() -> None:
    files = [ProtoFile(node) for node in json.load(sys.stdin)["file"]]
    services = [section for file in files for section in file.services()]
    types = sorted(section for file in files for section in file.types())
    print("\n".join([INTRODUCTION, "## Services\n", *services, "## Types\n", *types]), end="")


if __name__ == "__main__":
    main()
