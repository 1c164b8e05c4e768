"""Lengths, indexes, arithmetic and casts that are computed at the hit, in programs/values/counted.c."""
import pytest

from harness import PROGRAMS, parse_events, run
from linked_support import LINKED

SOURCE = "values/counted.c"
FILLED = next(number for number, line in enumerate((PROGRAMS / SOURCE).read_text().splitlines(), 1)
              if "/* filled */" in line)
BAD_ADDRESS, BAD_LENGTH, OUT_OF_BOUNDS = "<bad address>", "<bad length>", "<out of bounds>"
PROBES = [
    "--probe=send_slice t=slice->data:text[slice->len] b=slice->data:bytes[ slice->len ]"
    " n=slice->data:u8[slice->len]",
    '--probe=api=send_slice slice->len if slice->data:text[slice->len] == "/api"',
    "--probe=same=send_slice slice->len if slice->data:text[slice->len] == slice->data:string",
    "--function=fill before=*status data=buffer:bytes[$retval] after=$exit(*status) errno=$exit(errno)"
    " if duration_ns < 1000s",
    "--probe=filled=fill%return size d=$arg1:text[$retval] last=buffer[$retval - 3]",
    "--probe=compute size=(end - start) at=table[n] q=(10 / n) r=(n % 4) d=(u - 2) s=(small + small)"
    " big=(n * 1G) wraps=(n * 0x40000000) mixed=(n / u) ((struct square *)shape)->side"
    " ((square_t *) shape)[0].kind back=*(table + 3 - u % 2) len(table) positive=(n > 0) c=(char)small",
    "--probe=list (struct item[n])items names:string[n] packet->samples:s16[packet->count]"
    " packet->name:text[n] len(names[1]) items[n - 1].price",
    "--probe=wide w s *array len(w)", '--probe=naive=wide len(s) if w == "*\u00efve*" && s != "ascii"',
    f"--probe=vla=counted.c:{FILLED} squares len(squares) last=squares[n - 1] fifth=squares[4]"]


def shown(event):
    """The fields, with the reason in place of a missing one, and one that was cut in a tuple."""
    fields = {name: (value,) if name in event.get("truncated", []) else value
              for name, value in event["fields"].items() if name not in ("duration_ns", "end")}
    return fields | {name: f"<{why}>" for name, why in event.get("missing", {}).items() if name in fields}


def record(sonde, program, **options):
    return sonde.record("--string-size=64", *PROBES, "--", program, **options)


@pytest.mark.parametrize("compiler, level, interprets", [
    ("gcc", "-O0", "0"), ("gcc", "-O2", "0"), ("gcc", "-O2", "1"), ("clang", "-O0", "0")])
def test_values(sonde, build, compiler, level, interprets):
    events = record(sonde, build(SOURCE, "-g", level, compiler=compiler),
                    env={"SONDE_INTERPRET": interprets}).events

    def check(name, *wanted):
        assert [shown(event) for event in events if event["name"] == name] == 2 * list(wanted)

    def whole(data):
        return {"t": data.decode(errors="replace"), "b": data.hex(), "n": list(data)}

    check("send_slice", whole(b"/api"), whole(b'/api\0\xff"'), whole(b""), dict.fromkeys("tbn", BAD_ADDRESS),
          dict.fromkeys("tbn", BAD_LENGTH), {"t": ("x" * 64,), "b": ("78" * 64,), "n": ([120] * 16,)},
          {name: (value,) for name, value in whole(b"xxx").items()})
    check("api", {"len": 4})
    check("same", {"len": 4})
    check("fill_exit", {"before": 0, "data": "6100c3a9", "after": 8, "errno": 8, "retval": 4},
          {"before": 8, "data": BAD_LENGTH, "after": 2, "errno": 2, "retval": -1})
    filled = [shown(event) for event in events if event["name"] == "filled"]
    assert filled[0] == {"size": 8, "d": "a\0\u00e9", "last": 0} and filled[1]["d"] == BAD_LENGTH
    same = {"side": 42, "kind": 1, "table_len": 4}
    check("compute",
          dict(same, size=3, at=13, q=3, r=3, d=2**32 - 1, s=400, big=3 << 30, wraps=-2**30, mixed=3, back=12,
               positive=True, c=-56),
          dict(same, size=-3, at=10, q="<division by zero>", r=0, d=5, s=2, big=0, wraps=0, mixed=0, back=12,
               positive=False, c=1),
          dict(same, size=0, at=OUT_OF_BOUNDS, q=-1, r=-3, d=0, s=2, big=-7 << 30, wraps=2**30,
               mixed=(2**32 - 7) // 2, back=13, positive=False, c=1, side=BAD_ADDRESS, kind=BAD_ADDRESS))
    items = [{"tag": 97, "price": 5, "label": "tea"}, {"tag": 98, "price": 7, "label": None}]
    same = {"samples": [-1, 2, 3], "names_len": 3}
    check("list", dict(same, items=items, names=["one", "two"], name="pk", price=7),
          dict(same, items=(items + 2 * [{"tag": 0, "price": 0, "label": None}],),
               names=(["one", "two", None, None],), name=BAD_LENGTH, price=0))
    check("wide", {"w": "plain", "s": "ascii", "array": "abc\u20ac", "w_len": 5},
          {"w": "na\u00efve \U0001f600", "s": "\U0001f600x\ufffdy", "array": "abc\u20ac", "w_len": 7})
    check("naive", {"s_len": 5})
    assert [shown(event) for event in events if event["name"] == "vla"] == [
        {"squares": [0, 1, 4, 9], "squares_len": 4, "last": 9, "fifth": OUT_OF_BOUNDS},
        {"squares": [0, 1, 4, 9, 16], "squares_len": 5, "last": 16, "fifth": 16}]


def test_readers(sonde, build):
    result = record(sonde, build(SOURCE, "-g", "-O0"))
    text = sonde("view", result.trace).stdout
    assert r'[entry] before=0 [exit] data="a\x00\xc3\xa9" after=8' in text
    assert 't="xxx"... b="xxx"... n=[120, 120, 120]...' in text
    assert r'"/api\x00\xff\""' in sonde("report", result.trace).stdout
    assert '"2f61706900ff22"' in sonde("report", "--json", "--by", "b", result.trace).stdout
    lines = run("babeltrace2", result.trace).stdout.splitlines()
    assert len(lines) == len(result.events)
    assert "[4] = 0x0, [5] = 0xFF" in "".join(lines)
    for condition, count in [("len(t) == 7 && b[5] == 255 && t[len(t) - 1] == '\"'", 2), ('t == "/api"', 2),
                             ('t == "/api*"', 4), ('t:text[2] == "/a"', 4), ("len(n) >= 0", 6),
                             ("items[len(names) - 1].price * 2 == 14", 2), ("squares[last / 4] == 16", 1),
                             ("(unsigned char)d == 255", 2), ("10 / size < 0", 2)]:
        chosen = sonde("view", "--format=json", "--filter", condition, result.trace)
        assert len(parse_events(chosen.stdout)) == count, condition


def test_casts_follow_the_bases_of_a_class(sonde, build, tmp_path):
    source = tmp_path / "bases.cc"
    source.write_text("""
        namespace ns { struct A { long a = 1; }; template <class T> struct B { T b = 2; };
                       struct C : A, B<int> { int c = 3; }; }
        ns::C object;
        __attribute__((noipa)) int look(ns::B<int> *base) { return !base; }
        int main() { look(&object); look(nullptr); }""")
    events = sonde.record("--probe", "look ((ns::C *)base)->c ((ns::B<int> *)&object)->b is=((C *)base == 0)",
                          "--", build(source, "-g")).events
    assert [shown(event) for event in events] == [{"c": 3, "b": 2, "is": False},
                                                  {"c": BAD_ADDRESS, "b": 2, "is": True}]


def test_lengths_at_a_tracepoint(sonde, build):
    rows = "1 1 1 0 0 0 2 =ab\n2 2 2 0 0 0 2 =abc\n0 3 3 0 0 0 2 =abc"
    condition = "len(text) == 6 / s32 && text[s32] == 'c' && text:text[s32] == \"ab\""
    events = sonde.record("--event", "rows:row", "--filter", condition, "--", build("values/rows.c", *LINKED),
                          "1", input=rows).events
    assert [event["fields"]["u32"] for event in events] == [2]


@pytest.mark.parametrize("probe, message", [
    ("--probe=compute (start + end)", "does not suit a pointer"),
    ("--probe=compute (n * 1.5)", "only integers and pointers"),
    ("--probe=compute table[start]", "is a pointer"),
    ("--probe=compute (struct circle *)shape", "there is no type 'struct circle'"),
    ("--probe=compute len(start)", "no known length"),
    ("--probe=list packet->samples", "length of 'packet->samples' is not known"),
    ("--probe=compute n:text[2]", "neither a pointer nor an array"),
    ("--probe=list packet->name:text[5]", "smaller than that"),
    ("--probe=fill $exit(errno)", "only known when a function returns"),
    ("--function=fill $exit(size)", "cannot be read at the exit")])
def test_refusals(sonde, build, probe, message):
    assert message in sonde("trace", probe, "--", build(SOURCE, "-g", "-O0"), status=125).stderr


def test_a_guard_page_inside_an_array(sonde, build):
    events = sonde.record("--probe=mark byte=arena[n] arena", "--", build("backtraces/edges.c", "-g")).events
    assert [shown(event) for event in events] == 3 * [{"byte": byte, "arena": BAD_ADDRESS}
                                                      for byte in (BAD_ADDRESS, ord("a"))]
