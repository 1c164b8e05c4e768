"""Builds the programs of tests/programs/values, and finds their marked lines."""
from harness import PROGRAMS

FOLDER = PROGRAMS / "values"


def line(source, mark):
    """FILE:LINE of the line that ends in the comment /* MARK */."""
    lines = (FOLDER / source).read_text().splitlines()
    [number] = [number for number, text in enumerate(lines, 1) if text.endswith(f"/* {mark} */")]
    return f"{source}:{number}"


def build_library(build, *flags, compiler="gcc"):
    return build("values/library.c", "-fPIC", "-shared", *flags, compiler=compiler, name="liblibrary.so")


def build_shop(build, *flags, compiler="gcc"):
    library = build_library(build, "-g", compiler=compiler)
    return build("values/shop.c", FOLDER / "stock.c", *flags, f"-L{library.parent}", "-llibrary",
                 f"-Wl,-rpath,{library.parent}", compiler=compiler)


def record(sonde, *command, probes=(), functions=(), options=(), **more):
    """The events of one run, by name."""
    sources = [word for probe in probes for word in ("--probe", probe)]
    sources += [word for function in functions for word in ("--function", function)]
    by_name = {}
    for event in sonde.record(*sources, *options, "--", *command, **more).events:
        by_name.setdefault(event["name"], []).append(event)
    return by_name


def fields(events, *left_out):
    return [{name: value for name, value in event["fields"].items() if name not in left_out}
            for event in events]


def refusal(sonde, program, probe, source="--probe"):
    """What Sonde says of a probe that it must refuse before the program runs."""
    result = sonde("record", "-o", sonde.new_trace(), source, probe, "--", program, status=125)
    assert result.stdout == ""
    return result.stderr
