"""Writes the API's types in proto3 JSON, which the console's page is checked against:

buf build proto --exclude-imports --output -#format=json | python proto/typescript.py
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]

PACKAGE = ".carlad.v1."
WELL_KNOWN = {".google.protobuf.Timestamp": "string", ".google.protobuf.Empty": "object"}


def name_of(type_name: str) -> str:
    return WELL_KNOWN.get(type_name) or type_name.removeprefix(PACKAGE).replace(".", "_")


def type_of(field: Node) -> str:
    kind = field["type"]
    if "typeName" in field:
        return name_of(field["typeName"])
    if kind in ("TYPE_STRING", "TYPE_BYTES") or kind.endswith("64"):
        return "string"
    return "boolean" if kind == "TYPE_BOOL" else "number"


def member(field: Node, maps: dict[str, Node]) -> str:
    """The console sends every field, except those that can be unset."""
    kind = type_of(field)
    if kind in maps:
        return f"{field['jsonName']}: Record<string, {type_of(maps[kind]['field'][1])}>;"
    if field["label"] == "LABEL_REPEATED":
        return f"{field['jsonName']}: {kind}[];"
    can_be_unset = field["type"] == "TYPE_MESSAGE" or "oneofIndex" in field
    return f"{field['jsonName']}{'?' if can_be_unset else ''}: {kind};"


def declarations(parent: Node, prefix: str) -> Iterator[str]:
    for enum in parent.get("enumType", ()):
        values = " | ".join(json.dumps(value["name"]) for value in enum["value"])
        yield f"type {prefix}{enum['name']} = {values};"
    for message in parent.get("messageType") or parent.get("nestedType", ()):
        name = prefix + message["name"]
        maps = {
            f"{name}_{nested['name']}": nested
            for nested in message.get("nestedType", ())
            if nested.get("options", {}).get("mapEntry")
        }
        members = " ".join(member(field, maps) for field in message.get("field", ()))
        yield f"interface {name} {{ {members} }}"
        yield from declarations(message, f"{name}_")


def main() -> None:
    files = json.load(sys.stdin)["file"]
    print("declare namespace v1 {")
    for file in files:
        print(*declarations(file, ""), sep="\n")
    print("interface Methods {")
    for service in (service for file in files for service in file.get("service", ())):
        for method in service["method"]:
            request, reply = name_of(method["inputType"]), name_of(method["outputType"])
            print(f"{method['name']}: {{ request: {request}; reply: {reply} }};")
    print("}}")


if __name__ == "__main__":
    main()
