"""Makes traces of any shape through Sonde's writer, and knows what reading them must give."""
import dataclasses
import datetime
import math
import os
import re
import struct

from harness import ROOT, run

REASONS = ["ok", "truncated", "bad address", "optimized out", "not in scope", "unsupported", "unwound",
           "tail call", "forbidden by seccomp", "not allocated", "unpaired", "not yet assigned",
           "not yet stored", "out of bounds", "bad length", "division by zero"]
START = 5 << 32
START_WALL_NS = 1798176775_768535265  # 2026-12-25T05:32:55.768535265Z

# A type is a tuple in the shape of write_trace.c's TYPE. Names and strings are bytes.
U8, U32, U64 = (("integer", size, 0, 0) for size in (1, 4, 8))
S32, S64 = (("integer", size, 1, 0) for size in (4, 8))
X64 = ("integer", 8, 0, 1)
F32, F64, BOOL, STRING = ("float", 4), ("float", 8), ("bool",), ("string",)

NAMES = [name.encode() for name in (
    "a", "_a", "__a", "___a", "_", "__", "", "id", "status", "value", "thread", "struct", "event", "int",
    "u8", "type1", "none", "Bool", "_Bool", "Complex", "Imaginary", "_Complex", "9lives", "a b", "a.b",
    'say "hi"', "back\\slash", "new\nline", "é", "日本語", "_x41_", "_x41", "_x41 ", "_x5f_a", "x41_",
    "_x00_", "/* c */", "\x1b[31m", "}; event {", "timestamp", "ok", "std::vector<int>", "true",
    "sonde_context", "_sonde_context", "n" * 2000)]


def spell(item):
    """The words of a script for a number, text, type or list."""
    if isinstance(item, bytes):
        return "h" + item.hex()
    if isinstance(item, list):
        return " ".join([str(len(item)), *map(spell, item)])
    return " ".join(map(spell, item)) if isinstance(item, tuple) else str(item)


def members(**types):
    return [(name.encode(), kind) for name, kind in types.items()]


def random_members(random, depth):
    return [(name, random_type(random, depth)) for name in random.sample(NAMES, random.randrange(5))]


def random_integer(random, size, signed):
    low, high = (-1 << size * 8 - 1, (1 << size * 8 - 1) - 1) if signed else (0, (1 << size * 8) - 1)
    return random.choice([low, high, 0, random.randint(low, high), random.randint(low, high) >> size * 4])


def random_type(random, depth=3):
    kinds = ["integer", "integer", "enum", "bool", "float", "string"]
    kind = random.choice(kinds + ["array", "struct", "optional", "optional"] * 2 * (depth > 0))
    size, signed = random.choice([1, 2, 4, 8]), random.randrange(2)
    if kind == "integer":
        return kind, size, signed, int(not signed and random.random() < 0.4)
    if kind == "enum":
        values = {random_integer(random, size, signed) for _ in range(random.randrange(5))}
        return kind, size, signed, list(zip(random.sample(NAMES, len(values)), sorted(values)))
    if kind == "array":
        return kind, random.randrange(4), random_type(random, depth - 1)
    if kind == "struct":
        return kind, random_members(random, depth - 1)
    if kind == "optional":
        return kind, random_type(random, depth - 1)
    return {"bool": BOOL, "string": STRING, "float": random.choice([F32, F64])}[kind]


def random_value(random, kind):
    """An optional value is (status, value), and a struct's is a list."""
    match kind:
        case ("integer" | "enum", size, signed, _):
            return random_integer(random, size, signed)
        case ("bool",):
            return random.random() < 0.5
        case ("float", size):
            form = "<f" if size == 4 else "<d"
            usual = [0.0, -0.0, 0.1, 1e22, 1e-7, math.inf, -math.inf, math.nan,
                     random.randint(-9999, 9999) / 100]
            return struct.unpack(form, random.choice([struct.pack(form, random.choice(usual)),
                                                      random.randbytes(size)]))[0]
        case ("string",):
            return random.choice([random.choice(NAMES), random.randbytes(12).replace(b"\0", b""),
                                  b"\xed\xa0\x80 \xc0\xaf \xf4\x90\x80\x80 \xe2\x82",
                                  b"\xf0\x9f\x98\x80\xc2\x9b\x7f"])
        case ("array", count, element):
            return [random_value(random, element) for _ in range(count)]
        case ("struct", fields):
            return [random_value(random, member) for _, member in fields]
        case ("optional", element):
            return random.choice([0, 0, 1, random.randrange(len(REASONS))]), random_value(random, element)


def encode(kind, value):
    match kind:
        case ("integer" | "enum", size, signed, _):
            return value.to_bytes(size, "little", signed=signed)
        case ("bool",):
            return bytes([value])
        case ("float", size):
            return struct.pack("<f" if size == 4 else "<d", value)
        case ("string",):
            return value + b"\0"
        case ("character",):
            return bytes([value])
        case ("sequence", element):
            return struct.pack("<I", len(value)) + encode(("array", len(value), element), value)
        case ("array", _, element):
            return b"".join(encode(element, item) for item in value)
        case ("struct", fields):
            return b"".join(encode(member, item) for (_, member), item in zip(fields, value, strict=True))
        case ("optional", element):
            return bytes([value[0]]) + (encode(element, value[1]) if value[0] < 2 else b"")


def as_text(data):
    return "".join("\ufffd" if 0xdc80 <= ord(letter) <= 0xdcff else letter
                   for letter in data.decode(errors="surrogateescape"))


@dataclasses.dataclass
class Float:
    """Equal to a printed number that reads back as the same bits."""
    size: int
    value: float

    def __eq__(self, other):
        kind = ("float", self.size)
        return isinstance(other, float) and encode(kind, other) == encode(kind, self.value)


def as_json(kind, value, path, notes):
    """What `sonde view --format json` must print. Adds "missing" and "truncated" to `notes`."""
    match kind:
        case ("integer", _, _, is_hex):
            return hex(value) if is_hex else value
        case ("enum", _, _, names):
            return next((as_text(name) for name, number in names if number == value), value)
        case ("bool",):
            return value
        case ("float", size):
            return Float(size, value) if math.isfinite(value) else str(value)
        case ("string",):
            return as_text(value)
        case ("array", _, element):
            return [as_json(element, item, f"{path}[{i}]", notes) for i, item in enumerate(value)]
        case ("struct", fields):
            dot = "" if path is None else path + "."
            return {as_text(name): as_json(member, item, dot + as_text(name), notes)
                    for (name, member), item in zip(fields, value)}
        case ("optional", element):
            if value[0] > 1:
                notes.setdefault("missing", {})[path] = REASONS[value[0]]
                return None
            if value[0] and notes.get("truncated", [None])[-1] != path:
                notes.setdefault("truncated", []).append(path)
            return as_json(element, value[1], path, notes)


def iso_time(nanoseconds):
    moment = datetime.datetime.fromtimestamp(nanoseconds // 10**9, datetime.timezone.utc)
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{nanoseconds % 10**9:09}Z"


@dataclasses.dataclass
class Event:
    time: int  # since the start of the trace
    id: int
    values: list = dataclasses.field(default_factory=list)
    context: list = dataclasses.field(default_factory=list)
    pid: int = 71
    tid: int = 72


class Trace:
    """A script for write_trace.c. Stream N is on CPU N, and the clock counts nanoseconds unless told."""

    def __init__(self, streams=1, frequency=10**9, wall_ns=START_WALL_NS):
        self.clock = frequency, START, wall_ns
        self.script = [("stream", b"cpu%d" % cpu, cpu) for cpu in range(streams)]
        self.classes = {}
        self.events = []  # with their streams; a loss is (time, count)
        self.lost = [0] * streams

    def declare(self, id, name, fields=(), context=()):
        name = name.encode() if isinstance(name, str) else name
        self.classes[id] = name, ("struct", list(context)), ("struct", list(fields))
        self.script.append(("event", id, name, list(context), list(fields)))

    def declare_marker(self, id, form, types):
        fields = [(b"arg%d" % (i + 1), kind) for i, kind in enumerate(types)]
        self.classes[id] = b"app:note", ("struct", []), ("struct", fields)
        self.script.append(("marker", id, b"app:note", [], fields, form))

    def packet(self, events, stream=0, lost=0, at=None):
        """`lost` more events were lost before these. An empty packet needs a time, `at`."""
        data, before = [], None
        for event in events:
            time = START + event.time
            if before == (event.pid, event.tid, time >> 32) and event.id < 0xfffe:
                data.append(struct.pack("<HI", event.id, time & 0xffffffff))
            else:
                data.append(struct.pack("<HIIIQ", 0xffff, event.pid, event.tid, event.id, time))
            before = event.pid, event.tid, time >> 32
            _, context, fields = self.classes[event.id]
            data += [encode(context, event.context), encode(fields, event.values)]
        begin, end = (events[0].time, events[-1].time) if events else (at, at)
        self.lost[stream] += lost
        self.events += [(stream, item) for item in [(begin, lost)] * (lost > 0) + events]
        self.script.append(("packet", stream, START + begin, START + end, self.lost[stream], b"".join(data)))

    def advance(self, time):
        self.script += [("advance", START + time), ("mark",)]

    def write(self, build, output, wrapper=(), **options):
        program = build("traces/write_trace.c", "-I", str(ROOT / "src"),
                        str(ROOT / "build" / "libengine.a"), "-lm", "-ldw", "-lelf", "-liberty", "-ldeflate",
                        "-llzma", "-lzstd", "-lZydis", "-ljson-c")
        return run(*wrapper, program, output, *self.clock, input=" ".join(map(spell, self.script)), **options)

    def in_order(self):
        def key(entry):
            return entry[1][0] if isinstance(entry[1], tuple) else entry[1].time, b"cpu%d" % entry[0]
        return sorted(self.events, key=key)

    def expected_json(self):
        return [self.one_json(stream, item) for stream, item in self.in_order()]

    def one_json(self, stream, item):
        time = item[0] if isinstance(item, tuple) else item.time
        found = {"time": iso_time(self.clock[2] + time), "elapsed_ns": time, "domain": "user",
                 "host": os.uname().nodename, "cpu": stream}
        if isinstance(item, tuple):
            return found | {"name": "sonde:lost", "pid": None, "tid": None, "context": {},
                            "fields": {"count": item[1]}}
        name, context, fields = self.classes[item.id]
        found |= {"name": as_text(name), "pid": item.pid, "tid": item.tid}
        found["context"] = as_json(context, item.context, "$ctx", found)
        found["fields"] = as_json(fields, item.values, None, found)
        return found


def random_trace(random, streams=3, classes=25, packets=12, **clock):
    """No two events have the same time. Some ids need the long header, and some gaps pass 32 bits."""
    trace = Trace(streams, **clock)
    for id in [0, 0xfffd, 0xfffe, 0xffff, 0x7fffffff, *range(1, classes - 4)]:
        trace.declare(id, random.choice(NAMES) or b"nameless", random_members(random, 3),
                      random_members(random, 1) if random.random() < 0.3 else [])
    times = [stream + streams for stream in range(streams)]
    for _ in range(packets):
        stream, events, tid = random.randrange(streams), [], 1
        for _ in range(random.choice([0, 1, 5, 40])):
            times[stream] += streams * random.choice([1, 50, 10**6, 10**6, 10**9, 10**10])
            tid = random.choice([tid, tid, tid, random.randrange(1, 1 << 22)])
            id = random.choice(list(trace.classes))
            _, context, fields = trace.classes[id]
            events.append(Event(times[stream], id, random_value(random, fields),
                                random_value(random, context), pid=tid // 2 + 1, tid=tid))
        trace.packet(events, stream, lost=random.choice([0, 0, 1, 1 << 40]), at=times[stream])
    return trace


def counting(count, **clock):
    trace = Trace(**clock)
    trace.declare(0, "count", members(n=U32))
    for first in range(0, count, 1000):
        trace.packet([Event(10 * n, 0, [n]) for n in range(first, min(first + 1000, count))])
    return trace


def rename_host(folder, host):
    metadata = folder / "metadata"
    metadata.write_text(re.sub('hostname = ".*"', f'hostname = "{host}"', metadata.read_text()))
