"""describe_abi.py INCLUDE_DIR: prints what programs may rely on in the headers, one fact a line.

clang lists the declarations. The numbers come from a program that prints them.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# These carry their size, or only the library allocates them, so fields may be added at the end.
GROWING_STRUCT = re.compile(r"redlock_options|\w+_(report|metrics)")
NUMERIC_MACRO = re.compile(r"^#define (REDLOCK_\w+) (?:\d|INT)", re.MULTILINE)

# Words, and the C expression of the number that follows them, if any.
Fact = tuple[str, str | None]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def members(declaration: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return [member for member in declaration.get("inner", []) if member["kind"] == kind]


def struct_facts(struct: dict[str, Any]) -> Iterator[Fact]:
    name = struct["name"]
    fields = members(struct, "FieldDecl")
    if fields and not GROWING_STRUCT.fullmatch(name):
        yield f"struct {name}: size", f"sizeof(struct {name})"
    for field in fields:
        if field["name"] != "reserved":
            words = f"field {name}.{field['name']}: {field['type']['qualType']} at"
            yield words, f"offsetof(struct {name}, {field['name']})"


def declaration_facts(declaration: dict[str, Any]) -> Iterator[Fact]:
    name = declaration["name"]
    match declaration["kind"]:
        case "FunctionDecl":
            yield f"function {name}: {declaration['type']['qualType']}", None
        case "TypedefDecl":
            yield f"typedef {name}: {declaration['type']['qualType']}", None
        case "EnumDecl":
            for constant in members(declaration, "EnumConstantDecl"):
                yield f"enum {name}: {constant['name']} =", constant["name"]
        case "RecordDecl":
            yield from struct_facts(declaration)


def facts(clang: list[str], source: Path) -> Iterator[Fact]:
    for macro in sorted(NUMERIC_MACRO.findall(output_of(*clang, "-E", "-dM", source))):
        yield f"macro {macro} =", macro
    unit = json.loads(output_of(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", source))
    for declaration in unit["inner"]:
        if declaration.get("name", "").startswith("redlock_"):
            yield from declaration_facts(declaration)


def print_statement(words: str, number: str | None) -> str:
    if number is None:
        return f'puts("{words}");'
    return f'printf("{words} %lld\\n", (long long)({number}));'


def describe(include_dir: Path) -> str:
    uv_flags = output_of("pkg-config", "--cflags", "libuv").split()
    clang = ["clang", f"-I{include_dir}", *uv_flags]
    headers = sorted(include_dir.glob("redlock/*.h"))
    includes = "".join(f"#include <redlock/{header.name}>\n" for header in headers)
    with tempfile.TemporaryDirectory() as directory:
        source, program = Path(directory, "describe.c"), Path(directory, "describe")
        source.write_text(includes)
        body = "\n".join(print_statement(*fact) for fact in facts(clang, source))
        source.write_text(f"{includes}#include <stdio.h>\nint main(void) {{\n{body}\n}}\n")
        output_of(*clang, source, "-o", program)
        return output_of(program)


if __name__ == "__main__":
    sys.stdout.write(describe(Path(sys.argv[1])))
