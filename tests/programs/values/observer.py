"""Runs inside gdb: notes the variables at each hit of some addresses, in the form of Sonde's JSON.

The job gives each address as a distance from an anchor function, with the functions whose variables are
wanted there. At each stop the dead part of the stack is filled with the job's byte, so that two runs disagree
on whatever the program has not initialised.
"""
import json
import math
import re

import gdb

LARGEST_VALUE = 512
RED_ZONE = 128


def text_at(address, limit):
    found = b""
    while len(found) < limit and b"\0" not in found:
        at = address + len(found)
        found += bytes(gdb.selected_inferior().read_memory(at, min(4096 - at % 4096, limit - len(found))))
    return found.split(b"\0")[0].decode("ascii")


def is_char(kind):
    return kind.strip_typedefs().unqualified().name == "char"


def members(value, kind, in_union):
    found = {}
    for field in kind.fields():
        member = plain(value[field], in_union or kind.code == gdb.TYPE_CODE_UNION)
        found.update({field.name: member} if field.name else member or {})
    return found


def convert(value, in_union):
    kind = value.type.strip_typedefs()
    if kind.sizeof > LARGEST_VALUE:
        return None
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return members(value, kind, in_union)
    if kind.code == gdb.TYPE_CODE_ARRAY:
        items = [plain(value[index], in_union) for index in range(kind.range()[1] + 1)]
        if not items or (is_char(kind.target()) and None in items):
            return None
        if is_char(kind.target()):
            return bytes(item % 256 for item in items).split(b"\0")[0].decode("ascii")
        return items
    if value.is_optimized_out or "synthetic pointer" in value.format_string(max_elements=1):
        return None
    if kind.code == gdb.TYPE_CODE_PTR:
        return text_at(int(value), 1024) if is_char(kind.target()) and not in_union else hex(int(value))
    if kind.code == gdb.TYPE_CODE_FLT:
        return float(value) if math.isfinite(float(value)) else None
    if kind.code == gdb.TYPE_CODE_ENUM:
        return next((field.name for field in kind.fields() if field.enumval == int(value)), int(value))
    return bool(value) if kind.code == gdb.TYPE_CODE_BOOL else int(value)


def plain(value, in_union=False):
    try:
        return convert(value, in_union)
    except (gdb.error, UnicodeDecodeError):
        return None


def is_shown(symbol):
    is_number = symbol.is_constant and symbol.type.code != gdb.TYPE_CODE_ENUM
    is_value = symbol.is_variable or symbol.is_argument or symbol.addr_class == gdb.SYMBOL_LOC_CONST_BYTES
    # Sonde reads a wide string where gdb gives its address.
    is_wide = re.fullmatch(r"(const )?wchar_t \*.*", str(symbol.type))
    return (is_value or is_number) and not is_wide and symbol.name not in (
        "__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


def variables_of(function):
    """Those of the innermost copy of the function at this address; for "", of whichever is innermost."""
    frame = gdb.newest_frame()
    while frame.type() == gdb.INLINE_FRAME:  # from which gdb 13 takes entry values out of the wrong caller
        frame = frame.older()
    block = gdb.block_for_pc(frame.pc())
    symbols = {}
    while block and not block.is_static:
        for symbol in filter(is_shown, block):
            symbols.setdefault(symbol.name, symbol)
        if block.function and function in ("", block.function.name.removeprefix("__GI_")):
            return {name: {"line": 0 if symbol.is_argument else symbol.line, "value": read(symbol, frame)}
                    for name, symbol in symbols.items()}
        symbols = {} if block.function else symbols
        block = block.superblock
    return {}


def read(symbol, frame):
    try:
        return plain(symbol.value(frame))
    except gdb.error:
        return None


def fill_dead_stack(byte, size):
    end = int(gdb.newest_frame().read_register("sp")) - RED_ZONE
    gdb.selected_inferior().write_memory(end - size, bytes([byte]) * size)


class Observer(gdb.Breakpoint):
    def __init__(self, address, functions, filling):
        super().__init__(f"*{address}", internal=True)
        self.functions = functions
        self.filling = filling
        self.hits = []

    def stop(self):
        self.hits.append({function: variables_of(function) for function in self.functions})
        fill_dead_stack(self.filling, 8192)
        return False


def observe(job_path):
    with open(job_path) as file:
        job = json.load(file)
    for setting in ["startup-with-shell off", "breakpoint pending on", "breakpoint always-inserted on"]:
        gdb.execute(f"set {setting}")
    gdb.execute("unset environment")
    for name, value in job["environment"].items():
        gdb.execute(f"set environment {name}={value}")
    gdb.execute("tbreak __libc_start_main")
    gdb.execute("run")
    fill_dead_stack(job["filling"], 65536)
    anchor = int(gdb.lookup_global_symbol(job["anchor"]).value().address)
    mappings = gdb.execute("info proc mappings", to_string=True).splitlines()
    base = next(int(row.split()[0], 16) for row in mappings if row.rstrip().endswith(job["object"]))
    sites = {}
    for distance, functions in job["sites"].items():
        address = anchor + int(distance)
        if gdb.newest_frame().architecture().disassemble(address)[0]["asm"].startswith("rep"):
            continue  # gdb would stop at each repetition
        sites[distance] = {"offset": address - base, "line": gdb.find_pc_line(address).line, "anchor": anchor,
                           "hits": Observer(address, functions, job["filling"]).hits}
    gdb.execute("continue")
    with open(job["output"], "w") as file:
        json.dump(sites, file)
