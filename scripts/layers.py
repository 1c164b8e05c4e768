"""Checks that the folders of src/, and the files of some, form the layers of docs/architecture.md."""
import graphlib
import pathlib
import re

# What each folder uses directly. Use is transitive.
USES: dict[str, list[str]] = {
    "machine": [],
    "base": ["machine"],
    "model": ["base"],
    "eval": ["model"],
    "runtime": ["eval"],
    "tracepoint": ["runtime"],
    "lttng_ust": ["base"],
    "language": ["model"],
    "arch": ["runtime"],
    "expr": ["language", "arch"],
    "resolve": ["expr"],
    "process": ["resolve"],
    "kernel": ["resolve"],
    "ctf": ["model"],
    "session": ["process", "kernel", "ctf"],
    "ctl": ["base"],
    "daemon": ["ctl", "session"],
    "analyze": ["ctf", "resolve"],
    "cli": ["daemon", "analyze", "tracepoint"],
}
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"/]+)/')

# The subfolders of src/process, lowest first. Each may use those before it. The files beside them use all.
PROCESS_LAYERS = ["procfs", "ptrace", "patching", "objects", "state", "inject", "hooks", "following",
                  "discovery"]
# In these folders no file may depend on itself by way of others. A .c file and its header count as one.
WITHOUT_CYCLES = ["arch", "process"]

INCLUDED_FILE = re.compile(r'^\s*#\s*include\s+"([^"]+)\.\w+"', re.MULTILINE)
COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL)
# clang-format starts a definition at the start of a line, and a function's body on a line of its own.
FUNCTION = re.compile(r"^(\w[^\n(;=]*?)(\w+)\([^;{]*^\{", re.MULTILINE)
VARIABLE = re.compile(r"^(\w[^\n(;=]*?)(\w+)(?:\[\w*\])* =", re.MULTILINE)
DECLARATION = re.compile(r"^DEFINE_SCOPED.*|^\w[^;{]*;", re.MULTILINE)
# A member or a tag may be spelt like a function.
NAME = re.compile(r"(?<![.\w])(?<!->)(?<!struct )(?<!enum )[A-Za-z_]\w*")


def reach(folder: str) -> set[str]:
    return {folder}.union(*(reach(used) for used in USES[folder]))


def dependencies(source: pathlib.Path, folder: str) -> dict[str, dict[str, str]]:
    """For each file of the folder, named without its suffix: the others that it depends on, and how."""
    texts = {path: path.read_text() for path in sorted((source / folder).rglob("*.[ch]"))}
    units = {path: str(path.relative_to(source).with_suffix("")) for path in texts}
    code = {path: COMMENT_OR_STRING.sub("", text) for path, text in texts.items()}
    defined = {path: FUNCTION.findall(text) + VARIABLE.findall(text) for path, text in code.items()}
    owners = {name: units[path] for path in texts for head, name in defined[path] if "static" not in head}
    graph: dict[str, dict[str, str]] = {unit: {} for unit in units.values()}
    for path, unit in units.items():
        # A header may declare the functions of other files. Only code that uses them depends on them.
        used = code[path] if path.suffix == ".c" else DECLARATION.sub("", code[path])
        names = set(NAME.findall(used)) - {name for _, name in defined[path]}
        found = {owners[name]: f"uses {name} of" for name in sorted(names & owners.keys())}
        found |= {other: "includes" for other in INCLUDED_FILE.findall(texts[path]) if other in graph}
        graph[unit] |= {other: how for other, how in found.items() if other != unit}
    return graph


def cycles(source: pathlib.Path, folder: str) -> list[str]:
    """Describes one cycle of the folder's files, if there are any."""
    graph = dependencies(source, folder)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        links = (f"{graph[user][used]} {used}" for user, used in zip(cycle, cycle[1:]))
        return [f"{source}/{cycle[0]} is in a cycle of files: it {', which '.join(links)}"]
    return []


def upward_uses(source: pathlib.Path) -> list[str]:
    """Where a subfolder of src/process depends on a higher one."""
    def layer(unit: str) -> int:
        return PROCESS_LAYERS.index(unit.split("/")[1]) if unit.count("/") > 1 else len(PROCESS_LAYERS)

    unknown = [f"{path} is not in PROCESS_LAYERS in {__file__}" for path in sorted(source.glob("process/*"))
               if path.is_dir() and path.name not in PROCESS_LAYERS]
    return unknown or [f"{source}/{unit} {how} {other}, which is in a higher layer"
                       for unit, uses in dependencies(source, "process").items()
                       for other, how in uses.items() if layer(other) > layer(unit)]


def violations(source: pathlib.Path) -> list[str]:
    found = upward_uses(source) + [cycle for folder in WITHOUT_CYCLES for cycle in cycles(source, folder)]
    for path in sorted(source.rglob("*.[chS]")):
        folder = path.relative_to(source).parts[0]
        if folder not in USES:
            found.append(f"{path}: src/{folder} is not in the table in {__file__}")
            continue
        forbidden = (USES.keys() | {".."}) - reach(folder)
        for number, line in enumerate(path.read_text().split("\n"), 1):
            match = INCLUDE.match(line)
            if match and match[1] in forbidden:
                found.append(f"{path}:{number}: src/{folder} may not include from {match[1]}/")
    return found
