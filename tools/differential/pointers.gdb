# Prints, as JSON, {file: {line: [name]}}: the lines that have code, and at each the variables that point at
# something small enough to record. Files must lie below the folder $SOURCES.
python
import json, os, re

LARGEST = 256
OPAQUE = (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_FUNC, gdb.TYPE_CODE_METHOD)


def is_worth_following(symbol):
    kind = symbol.type.strip_typedefs()
    if kind.code != gdb.TYPE_CODE_PTR:
        return False
    target = kind.target().strip_typedefs()
    return target.code not in OPAQUE and 0 < target.sizeof <= LARGEST and target.name != "char"


def pointers_at(address, line):
    found = {}
    block = gdb.block_for_pc(address)
    while block and not (block.is_static or block.is_global):
        for symbol in block:
            if (symbol.is_variable or symbol.is_argument) and re.fullmatch(r"[A-Za-z_]\w*", symbol.name):
                found.setdefault(symbol.name, (symbol.is_argument or symbol.line < line) and is_worth_following(symbol))
        block = None if block.function else block.superblock
    return sorted(name for name in found if found[name])


gdb.execute("maint expand-symtabs")
files = {}
lines = None
for row in gdb.execute("maint info line-table", to_string=True).splitlines():
    if match := re.match(r"symtab: (.*) \(\(struct", row):
        path = os.path.normpath(match[1])
        lines = files.setdefault(path, {}) if path.startswith(os.environ["SOURCES"]) else None
    elif lines is not None and (match := re.match(r"\d+ +(\d+) +(0x\w+)", row)) and match[1] not in lines:
        lines[match[1]] = pointers_at(int(match[2], 16), int(match[1]))
print(json.dumps({path: lines for path, lines in files.items() if lines}))
end
