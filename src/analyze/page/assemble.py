"""Puts the style, the scripts and D3 into web/page.html, and writes the result as a C array."""
import argparse
import base64
import hashlib
import html
import pathlib
import string
import sys

# Each after those that it uses.
D3_MODULES = ["d3-array", "d3-hierarchy", "d3-color", "d3-dispatch", "d3-ease", "d3-timer", "d3-interpolate",
              "d3-selection", "d3-transition", "d3-drag", "d3-zoom"]


def read(path: pathlib.Path) -> str:
    return path.read_text(encoding="utf-8")


def read_d3(modules: pathlib.Path, name: str) -> tuple[str, str]:
    """A module's code and licence, from Debian's package or from a node_modules folder."""
    code = modules / name / "dist" / f"{name}.min.js"
    places = [modules / name / "LICENSE", modules.parent / "doc" / f"node-{name}" / "copyright"]
    licence = next((path for path in places if path.exists()), places[-1])
    for path in code, licence:
        if not path.exists():
            sys.exit(f"{path} is missing; run 'make setup', or install the package node-{name}")
    return read(code), f"{name}\n\n{read(licence)}"


def hash_source(code: str) -> str:
    """The words that let a Content-Security-Policy allow this inline code, and no other."""
    if any(text in code.lower() for text in ("<!--", "</script", "</style")):
        sys.exit("a script or the style holds markup that would end it early")
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "output", "modules", "page", "style":
        parser.add_argument(name, type=pathlib.Path)
    parser.add_argument("scripts", nargs="+", type=pathlib.Path)
    given = parser.parse_args()
    codes, licences = zip(*(read_d3(given.modules, name) for name in D3_MODULES))
    parts = {"style": read(given.style), "library": "\n".join(codes),
             "script": "\n".join(['"use strict";', *map(read, given.scripts)])}
    hashes = {f"{name}_hash": hash_source(code) for name, code in parts.items()}
    page = string.Template(read(given.page)).substitute(parts | hashes,
                                                        licences=html.escape("\n\n".join(licences)))
    numbers = ",".join(map(str, page.encode()))
    given.output.write_text(f"const unsigned char page_shell[] = {{ {numbers}, 0 }};\n")


if __name__ == "__main__":
    main()
