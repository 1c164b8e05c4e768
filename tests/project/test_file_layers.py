"""`make lint` refuses cycles of files, and uses that point up, in src/process."""
import pytest

from scripts import layers

LOW = "int low(void)\n{\n\treturn %s;\n}\n"
HIGH = "int high(int first,\n\t int second)\n{\n\treturn low();\n}\n"
CYCLE = "is in a cycle of files"
UPWARD = "which is in a higher layer"


@pytest.mark.parametrize("files, expected", [
    ({"ptrace/a.c": LOW % "1", "hooks/b.c": HIGH}, []),
    ({"hooks/a.c": LOW % "high(1, 2)", "hooks/b.c": HIGH}, [CYCLE]),
    ({"hooks/a.c": LOW % "run(high)", "hooks/b.c": HIGH}, [CYCLE]),
    ({"hooks/a.c": LOW % 'x->high + y.high + *"high" /* high() */', "hooks/b.c": HIGH}, []),
    ({"hooks/a.c": LOW % "high(1, 2)", "hooks/b.c": "static " + HIGH}, []),
    ({"hooks/a.c": LOW % "table[0]", "hooks/b.c": HIGH + "const int table[] = { 1 };\n"}, [CYCLE]),
    ({"hooks/a.c": LOW % "1", "hooks/a.h": '#include "process/hooks/b.h"\n', "hooks/b.c": HIGH}, [CYCLE]),
    ({"hooks/a.c": LOW % "1", "hooks/a.h": "int high(int first,\n\t int second);\n", "hooks/b.c": HIGH}, []),
    ({"hooks/a.c": LOW % "1", "ptrace/b.c": HIGH}, [UPWARD]),
    ({"a.c": LOW % "1", "discovery/b.c": HIGH}, [UPWARD]),
    ({"other/a.c": LOW % "1"}, ["is not in PROCESS_LAYERS"]),
])
def test_layers_of_files(tmp_path, files, expected):
    for name, text in files.items():
        path = tmp_path / "process" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    found = layers.violations(tmp_path)
    assert len(found) == len(expected) and all(part in line for part, line in zip(expected, found)), found
