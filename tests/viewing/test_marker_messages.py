"""Sequences in a trace, and the messages that `sonde view` makes of markers, held against the C library."""
import ctypes
import errno
import random

from harness import run
from made_traces import F64, S32, S64, STRING, U8, X64, Event, Trace, members

C_TYPES = {S32: ctypes.c_int, S64: ctypes.c_long, X64: ctypes.c_void_p, F64: ctypes.c_double,
           STRING: ctypes.c_char_p}


def write_markers(build, folder, markers):
    """A marker is a format and a list of (type, value)."""
    trace = Trace()
    for id, (form, arguments) in enumerate(markers):
        trace.declare_marker(id, form.encode(), [kind for kind, _ in arguments])
    trace.packet([Event(id + 1, id, [value for _, value in arguments])
                  for id, (_, arguments) in enumerate(markers)])
    trace.write(build, folder / "trace")


def printed(form, arguments):
    text = ctypes.create_string_buffer(4096)
    ctypes.CDLL(None).snprintf(text, len(text), form.encode(),
                               *[C_TYPES[kind](value) for kind, value in arguments])
    return text.value.decode()


def random_marker(random):
    form, arguments = "", []
    for _ in range(random.randrange(4)):
        letters, flags, kind, values = random.choice([
            (["d", "i", "u", "x", "X", "o", "hd", "hhu", "hhd"], "-+ #0", S32, [0, -1, 300, -1 << 31]),
            (["ld", "llu", "zx", "jd", "td"], "-+ #0", S64, [0, -1, 1 << 40]),
            ("eEfFgGaA", "-+ #0", F64, [0.0, -2.5, 1e-9, 1e30, float("inf")]),
            ("s", "-", STRING, [b"", b"tea", b"100% %s"]), ("c", "-", S32, [65]),
            ("p", "-", X64, [0, 0xbeef])])
        width = random.choice(["", "9", "*"])
        precision = "" if letters in ("c", "p") else random.choice(["", ".", ".2", ".*"])
        arguments += [(S32, random.randint(-12, 12)) for _ in range((width + precision).count("*"))]
        arguments.append((kind, random.choice(values)))
        form += random.choice(["", " é ", "%%", '"; \\\n']) + "%" + "".join(
            random.choices(flags, k=random.randrange(3))) + width + precision + random.choice(letters)
    return form, arguments


def test_messages_are_what_printf_gives(sonde, build, tmp_path):
    seeded = random.Random(1)
    markers = [random_marker(seeded) for _ in range(400)]
    write_markers(build, tmp_path, markers)
    assert [event["fields"]["msg"] for event in sonde.events("trace")] == [printed(*one) for one in markers]
    assert run("babeltrace2", tmp_path / "trace").stderr == ""


def test_a_conversion_that_does_not_suit_its_argument_stays_as_written(sonde, build, tmp_path):
    cases = {"%s": "%s", "%f": "%f", "%d %d": "7 %d", "%9$d": "%9$d", "%y %d": "%y 7", "5%": "5%", "%n": "",
             "%*d": "%*d", "%.": "%.", "%99999999999999999999d": "7".rjust(1024),
             "%.99999999999d": "7".zfill(1024), "%" + "-" * 99 + "2d": "7 "}
    write_markers(build, tmp_path, [(form, [(S32, 7)]) for form in cases])
    assert [event["fields"]["msg"] for event in sonde.events("trace")] == list(cases.values())


def test_errno_wide_characters_and_a_nul(sonde, build, tmp_path):
    arguments = [(S32, errno.ENOENT), (S32, ord("é")), (S32, ord("茶")), (X64, 8), (S32, 0)]
    write_markers(build, tmp_path, [("%m, %lc%lc%n %c.", arguments)])
    assert sonde.events("trace")[0]["fields"]["msg"] == "No such file or directory, é茶 \\0."


def test_text_shows_the_message_and_filters_read_it(sonde, build, tmp_path):
    write_markers(build, tmp_path, [("%d cups\n", [(S32, 2)]), ("%d pots", [(S32, 3)])])
    assert sonde.events("trace")[1]["fields"] == {"arg1": 3, "msg": "3 pots"}
    for filter in ('msg == "2 c*"', "arg1 == 2"):
        [line] = sonde("view", "trace", "--filter", filter).stdout.splitlines()
        assert line.endswith('app:note  msg="2 cups\\n"')


def test_a_sequences_length_gives_way_to_the_users_fields(sonde, build, tmp_path):
    trace = Trace()
    numbers = ("sequence", U8)
    trace.declare(0, "e", members(a=numbers, b=("sequence", ("character",)), c=numbers, _c_length=U8,
                                  d=numbers, d_length=U8, _a=numbers))
    trace.packet([Event(1, 0, [[1, 2], b"tea\0x", [], 9, [3], 8, [4]])])
    trace.write(build, tmp_path / "trace")
    assert sonde.events("trace")[0]["fields"] == {
        "_a_length": 2, "a": [1, 2], "_b_length": 5, "b": "tea", "_c_length_": 0, "c": [], "_c_length": 9,
        "_d_length": 1, "d": [3], "d_length": 8, "__a_length": 1, "_a": [4]}
    shown = run("babeltrace2", tmp_path / "trace")
    assert shown.stderr == ""
    assert '{ _a_length = 2, a = [ [0] = 1, [1] = 2 ], _b_length = 5, b = "tea", ' in shown.stdout
