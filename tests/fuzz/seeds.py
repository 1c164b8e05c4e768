"""Fills a folder with the samples that the fuzzers open, and with seeds/NAME/, each one's first inputs."""
import json
import pathlib
import random
import re
import shutil
import struct
import sys
import tempfile

from bench.common import PROGRAMS
from bench.lttng import LttngSession
from harness import ROOT, Compiler, Sonde, run
from made_ctf2 import EVERY_CLASS, EVERY_FIELD, sequence_of
from made_traces import F64, S32, STRING, Event, random_trace
from places import with_mini_debug_info

SUBJECT = ROOT / "tests" / "fuzz" / "subject.c"
SMALL = ["-g", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]
OUTLINES = [
    b"f() : a{1} { again: for (;;) if (a && b) break; else { do x(); while (0); }\n#if X\n"
    b"switch (c) { case '}': goto again; }\neach(a, b) {\ntry { f(R\"x(})x\"); } catch (...) {} } }",
    b"fn f<'a>() { let g = |x| {\n'l: loop { match x? { A => m!(r#\"}\"#),\nB => for i in y {} } } };\n"
    b"if a { 1 } else if b { 2 } /* } */ }",
]


def section(path, name):
    run("objcopy", "--dump-section", f"{name}={path}.part", path, f"{path}.copy")
    return pathlib.Path(f"{path}.part").read_bytes()


def objects(build, folder):
    ways = [("gcc", []), ("gcc", ["-O0"]), ("gcc", ["-gdwarf-4", "-fexceptions"]), ("clang", []),
            ("g++", ["-Os"])]
    built = [build(SUBJECT, *SMALL, *flags, compiler=compiler) for compiler, flags in ways]
    noted = build("x86_64_usdt.c", "-Wl,-z,noseparate-code")
    shutil.copy(built[0], folder / "subject")
    shutil.copy(noted, folder / "noted")
    codes = [section(path, ".text") for path in [*built, noted]]
    intel = build("x86_64_usdt_intel.c", "-masm=intel", "-DADDRESSES")
    run("objcopy", "--compress-debug-sections=zstd", built[0], f"{built[0]}.zstd")
    packed = [pathlib.Path(f"{built[0]}.zstd"), with_mini_debug_info(built[0], built[0].with_name("mini"))]
    provider = build("lttng/probes.c", f"-I{ROOT}/tests/programs/lttng", "-no-pie", "-fno-pic",
                     "-nostartfiles", "-Wl,-e,0", "-s", "-llttng-ust")
    shutil.copy(provider, folder / "provider")
    return {"provider": [section(provider, ".rodata")],
            "elf": [path.read_bytes() for path in [*built, *packed, noted]],
            "usdt": [section(path, ".note.stapsdt") for path in (noted, intel)],
            "patch": [struct.pack("<HHHBB", len(code), len(code), 0, 0, step) + code + bytes(32)
                      for code in codes for step in (0, 21)]}


def debug_files(folder):
    """In the order of the table in debug_fuzz.c."""
    def make(name, compiler, flags, *commands):
        (folder / name).mkdir(exist_ok=True)
        run(compiler, "-O2", "-g", "-fPIC", *flags.split(), "-c", SUBJECT, "-o", "object.o",
            cwd=folder / name)
        run(compiler, *SMALL, "object.o", "-o", "object", cwd=folder / name)
        for command in commands:
            run(*command.split(), cwd=folder / name)

    make("package4", "gcc", "-gsplit-dwarf -gdwarf-4 -fdebug-types-section", "dwp -e object", "rm object.dwo")
    make("package5", "clang", "-gsplit-dwarf", "llvm-dwp -e object -o object.dwp", "rm object.dwo")
    make("split", "gcc", "-gsplit-dwarf", "mv object.dwo seed")
    make("dwz", "gcc", "", "cp object twin", "dwz --dwarf-5 -m shared -M shared object twin")
    make("module", "gcc", "-gz", "xz -kf object.o", "zstd -qf object.o", "gzip -kf object.o")
    seeds = [(0, "package4/object.dwp"), (1, "package5/object.dwp"), (2, "package5/object"),
             (3, "split/seed"), (4, "dwz/object"), (5, "dwz/shared"),
             *((6, f"module/object.o{suffix}") for suffix in ("", ".xz", ".zst", ".gz"))]
    return [bytes([number]) + (folder / name).read_bytes() for number, name in seeds]


PROBES = [
    "--span block=malloc[retval, v[0]]..free[p,q]",
    "checkout id order->item->label:string *order gift if id > 1 && order->item->code == \"a*\"",
    "\ufeff# comment\r\n--function c=subject@check* $params $retval if duration_ns > 10 || $retval < 1.5\r\n",
    "subject.c:33 $vars stock[1].price n=order->counts[1][0]:x16 sold if order->state == PAID",
    "weigh:3 &weight ((struct item *)$arg1)->size +8(+0(%di)):u8[4] @stock+8:b3@2/32 $stack2 \\7",
    "checkout%return $retval $comm\n--filter !(~id & 3 << 2) || $ctx.vpid % 2 != -0x10 / id",
    "--event shop:*\n--filter label == \"te\\*\" && list[2] >= 1e3", "checkout+0 $arg2:ustring $stack:symbol",
    "checkout t=order->item->label:text[id - 1] $arg2:bytes[4K] (struct item[id % 3])stock stock[id / 2]",
    "--function checkout $exit(sold) order:x16[$retval] len(stock) if duration_ns > 1.5ms",
    "checkout (order + 1 - order) (unsigned char)id (wchar_t *)order if len(order->item->label) * 2u > 1"]


def traces(build, folder, scratch):
    """Sonde's with every type, its recordings of calls and of a line, LTTng's, and two in CTF 2."""
    made = random_trace(random.Random(1), streams=1, classes=7, packets=4)
    made.declare_marker(9, b"%5d %-3s %.2f %%", [S32, STRING, F64])
    made.packet([Event(10**13, 9, [-4, b"tea", 0.5])])
    made.write(build, scratch / "made")
    made.write(build, scratch / "made2", env={"TRACE_FORMAT": "ctf-2"})
    (scratch / "classes").mkdir()
    (scratch / "classes" / "metadata").write_bytes(sequence_of(EVERY_CLASS))
    (scratch / "classes" / "stream0").write_bytes(EVERY_FIELD)
    sonde, shop = Sonde(scratch), build(ROOT / "examples" / "shop.c", "-g")
    sonde("record", "-o", "calls", "-t", "procname", "--function", "checkout id", "--function", "main",
          "--", shop)
    sonde("record", "-o", "line", "-t", "ip", "--probe", "shop.c:21 id *order order->item->label", "--", shop)
    hits = build(PROGRAMS / "hits.c", "-DWITH_LTTNG", "-I", str(PROGRAMS), "-llttng-ust", "-ldl")
    with LttngSession(scratch, ["bench:*"], ["vtid", "$app.absent:variant"]) as session:
        run(*session.prefix, hits, "pair", 5, env=session.environment)
    seeds = {"metadata": [], "stream": []}
    for number, trace in enumerate([scratch / "made", scratch / "calls", scratch / "line", session.trace,
                                    scratch / "made2", scratch / "classes"]):
        metadata = next(trace.rglob("metadata"))
        streams = [path.read_bytes() for path in metadata.parent.glob("*[0-9]")]
        files = {"metadata": metadata.read_bytes(),
                 "stream": max(streams, key=lambda s: len(s.rstrip(b"\0")))}
        (folder / f"trace{number}").mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / f"trace{number}" / name).write_bytes(content)
            seeds[name] += [bytes([number, reader]) + content for reader in range(7)]
    return seeds


def tracefs(condition, kind, fields):
    record = struct.pack("<HBxi8sHHiq8s", 7, 0, 42, b"name", 32, 8, 120, 0x100, b"path")
    # A short record, an extension of the time, a discarded record, and a long one.
    events = (struct.pack("<I", 5 << 5 | len(record) // 4) + record + struct.pack("<II", 30, 1)
              + struct.pack("<IIi", 1 << 5 | 29, 8, 0) + struct.pack("<II", 9 << 5, len(record) + 4) + record)
    return (condition + bytes([0, kind, len(fields), *sum(fields, ())])
            + struct.pack("<QQ", 1000, len(events)) + events)


TRACEFS = [tracefs(b'!(prev_comm == "x*" || list[1] == 7) && raw[2]:s8 < $ctx.tid || near == rest', 0,
                   [(0, 8, 8), (1, 16, 4), (2, 20, 4), (3, 4, 4), (4, 24, 8), (5, 8, 3),
                    (6, 16, 4), (7, 32, 0)]),
           tracefs(b'mode & 4 || filename[1] == 97 || filename != "*e"', 1,
                   [(10, 8, 4), (11, 24, 8), (12, 32, 8), (13, 16, 4)]),
           tracefs(b'size', 0, [(14, 8, 4), (15, 16, 16)])]


def control():
    def line(request, **members):
        return json.dumps({"version": 1, "request": request, **members}, separators=(",", ":")).encode()

    create = line("create", name="s", traces="/", no_output=True)
    requests = [
        ("enable_channel", dict(channel="c", overwrite=True, subbuf_size=4096, num_subbuf=2, switch_timer=9,
                                tracefile_size=1, tracefile_count=2, blocking_timeout=0)),
        ("enable_event", dict(name="a:*", type="tracepoint", filter="id>1", exclusions=["a:b"], loglevel=3)),
        ("enable_event", dict(name="p", type="function", probe="main $arg1")),
        ("add_context", dict(contexts=["vpid", "ip"])), ("disable_event", dict(name="p", type="probe")),
        ("disable_channel", dict(channel="c")), ("track", dict(attribute="vuid", id=7)),
        ("untrack", dict(attribute="pid")), ("enable_rotation", dict(timer=1)),
        ("snapshot_del_output", dict(id=1)), ("snapshot_record", {}), ("rotate", {}),
        ("clear", {}), ("stop", {}), ("list", {}), ("destroy", {})]
    lines = [line(name, session="s", **members) for name, members in requests]
    triggers = [line("add_trigger", condition="event-rule-matches", name="a:*", type="tracepoint",
                     captures=["id[1]", "$ctx.vpid"], actions=[dict(action="notify", every=2)]),
                line("add_trigger", trigger="t", condition="channel-buffer-usage-ge", watched="s",
                     channel="c",
                     threshold_ppm=5, actions=[dict(action="stop-session", session="s", once_after=1)]),
                line("list_triggers"), line("remove_trigger", trigger="t"), line("subscribe")]
    path = b"events/sched/sched_switch/enable"
    return [b"\0" + struct.pack("<I", len(create)) + create, b"\2" + line("hello") + b"\n" + line("shutdown"),
            b"\1" + struct.pack("<5I", 1, 4, 0, len(path), 1) + path + b"1",
            b"\2" + b"\n".join([create, *lines]), b"\2" + b"\n".join([create, *triggers]),
            *(b"\2" + b"\n".join([create, lines[1], each]) for each in lines)]


RELAY = [b"net://relay.example:1:2/a/b\0\0\2" + struct.pack(">QII", 7, 10, 2) + b"a\0"
         + b"\5" + struct.pack(">II", 2, 13),
         b"tcp6://[::1]:5342\0tcp6://[::1]:5343\0\1" + struct.pack(">QI", 1, 10)
         + b"\x14" + struct.pack(">II", 10, 0)]


CGROUPS = [b"30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 none rw\n"
           b"31 1 0:27 /pod\\040one /mnt/a\\134b rw - cgroup none rw,name=systemd\n"
           b"32 1 0:28 / /cpu rw - cgroup none rw,cpu,cpuacct\n"
           b"\x002:cpu,cpuacct:/../a\n1:name=systemd:/pod one/a\n0::/a/b\n"]


def ring():
    values = [struct.pack("<I", 7), b"\0tea\0", struct.pack("<II", 1, 9), b"\0\1\2", b"\1\1\0\0\0\0a\0"]
    records = struct.pack("<QQHIIIQ", 0, 0, 0xffff, 71, 72, 0, 5)
    for count, id in enumerate([1, 2, 4, 6, 8], 1):
        records += struct.pack("<HI", id, 9 * count) + b"".join(values[:count])
    records += struct.pack("<H", 0xfffe)
    return [bytes([mode]) + b"".join(
        struct.pack("<QQHBB", 5 * turn << 32 | 256 * turn, turn, 256 * (turn - 1), len(records), 0) + records
        for turn in (1, 2)) for mode in range(3)]


def table():
    def words(*numbers):
        return struct.pack(f"<{len(numbers)}Q", *numbers)

    key = b"\0tea\0" + struct.pack("<II", 1, 9)
    # A row's tag, its count, two copies of its measures, and its key.
    rows = [words(0, 3), words(1, 2, 10, 0, 7), words(1 | 1 << 32 | 1 << 36, 1, 0, 0, 2),
            words(1 | 1 << 63, 1, 0, 4, 0),
            words(3 | len(key) << 18, 1, *[0] * 6, 5, 5, 5, 8, 8, 8, 71 << 22 | 72, 5, 5, 8) + key + bytes(3)]
    turns, head = b"", 0
    for row in rows:
        turns += struct.pack("<IIIBB", head + len(row), head, head, len(row), 1) + row
        head += len(row)
    return [turns]


def registry():
    # A field's shape, element size, flags, count and enumerators; its name is the next letter.
    fields = [(0, 4, 1, 0, 0), (1, 1, 0, 0, 0), (2, 8, 4, 3, 0), (3, 1, 8, 0, 0),
              (0, 2, 16, 0, 0), (0, 1, 1, 0, 1)]
    enumerators = 104 + 20 * len(fields)
    texts = enumerators + 24
    body = b"".join(struct.pack("<IBBHIII", texts + 2 * i, *field[:4], enumerators, field[4])
                    for i, field in enumerate(fields))
    body += struct.pack("<QQII", 1, 3, texts, 0) + b"a\0b\0c\0d\0e\0f\0shop:sale\0%d %s\0\0\0\0\0"
    entry = bytes(72) + struct.pack("<6I4H", 104 + len(body), texts + 12, texts + 22, 6, 104, len(fields),
                                    104, 20, 24, 0) + body
    return [condition + b"\0" + entry
            for condition in (b'a > 1 && b == "t*" || c[1] < 2.5', b"d != b && e & f",
                              b'f == "a*" || d[2]:u8 == _d_length || "a" < "b"')]


def walks(build):
    """The header, the three parts and the words of walk_fuzz.c. Call frame information is of both kinds."""
    seeds = []
    for name, flags in [(".eh_frame", []), (".eh_frame", ["-O0"]), (".eh_frame", ["-mstackrealign"]),
                        (".debug_frame", ["-fno-asynchronous-unwind-tables", "-O0"])]:
        path = build(SUBJECT, *SMALL, *flags)
        starts = dict(re.findall(r"\] (\S+) +\w+ +(\w+)", run("readelf", "-SW", path).stdout))
        frames, code = section(path, name), section(path, ".text")
        words = b"".join(struct.pack("<BH", i % 3, 37 * i % len(code)) for i in range(40))
        seeds.append(struct.pack("<BHHHH", name == ".debug_frame", int(starts[name], 16), len(frames),
                                 int(starts[".text"], 16), len(code)) + frames + code + words)
    return seeds


def session_files(scratch):
    scratch.mkdir()
    sonde = Sonde(scratch)
    try:
        for line in ("create a --trace-format=ctf-2", "enable-event -u p:* -x p:a --loglevel=INFO -f x>1",
                     "enable-event -u f --function=f --within=g --depth=2", "add-context -u -t vpid -e f",
                     "track -u --vuid=0", "enable-rotation --timer=1h --size=1G", "create b --snapshot",
                     "enable-channel -u c --buffers-pid", "disable-channel -u c", "save -o saved"):
            sonde(*line.split())
    finally:
        sonde("daemon", "--stop")
    kernel = ("<sessions><session><name encoding='hex'>ff</name><output><consumer_output><destination>"
              "<net_output><control_uri>tcp4://a</control_uri><data_uri/></net_output></destination>"
              "</consumer_output></output><domains><domain><type>KERNEL</type><channels><channel><name/>"
              "<events><event><type>ALL</type><attributes><probe_attributes><offset>1</offset>"
              "</probe_attributes></attributes><sonde><pids><item>1</item></pids></sonde></event></events>"
              "</channel></channels></domain></domains></session></sessions>")
    return [*(path.read_bytes() for path in sorted(scratch.glob("saved/*"))), kernel.encode(),
            kernel.encode("utf-16")]


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        build = Compiler(pathlib.Path(scratch))
        seeds = {**objects(build, folder), **traces(build, folder, pathlib.Path(scratch)),
                 "probe": [*(text.encode() for text in PROBES), "main # é€\U0001f600".encode("utf-16")],
                 "jit": [b"1000 40 LazyCompile:*f a.js:1\n0x1020 0x80 g\r\nffffffffffffffff 2 h\n10 1"],
                 "outline": OUTLINES, "tracefs": TRACEFS, "control": control(),
                 "debug": debug_files(folder), "relay": RELAY, "ring": ring(), "registry": registry(),
                 "session": session_files(pathlib.Path(scratch) / "sessions"),
                 "cgroup": CGROUPS, "table": table(), "walk": walks(build)}
    for name, inputs in seeds.items():
        (folder / "seeds" / name).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / "seeds" / name / str(number)).write_bytes(content)


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
