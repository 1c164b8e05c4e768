"""Kprobes, event probes and uprobes: the lines that they become, and the values that they record."""
import json
import os
import re

import pytest

from harness import PROGRAMS, SONDE, parse_events, run
from kernel_support import READ_THE_DISK, fields_of

NULL = "bad address"
BUFFERS = "kernel/buffers.c"


def line_of(source, mark):
    lines = (PROGRAMS / source).read_text().split("\n")
    return 1 + next(number for number, line in enumerate(lines) if f"LINE: {mark}" in line)


def addresses_in(path, name):
    return [int(digits, 16) for digits in re.findall(rf"^(\w+) . {name}$", run("nm", path).stdout, re.M)]


# A kernel that is not running.

@pytest.fixture(scope="module")
def toy(build):
    flags = "-g", "-mcmodel=kernel", "-fno-pie", "-fcf-protection=none"
    second = build("toy_kernel.c", *flags, "-c", "-DSECOND_UNIT", name="second.o")
    script = second.parent / "kernel.ld"
    script.write_text("""SECTIONS { . = 0xffffffff81000000;
                         .text : { _stext = .; BYTE(0xcc) *(.text .text.*) }
                         .init.text : { *(.init.text) } . = ALIGN(4096);
                         .data..percpu : { *(.data..percpu) }
                         .data : { *(.data) } }""")
    kernel = build("toy_kernel.c", *flags, second, "-nostdlib", "-static", "-T", script, name="vmlinux")
    return kernel, build("toy_kernel.c", *flags, "-c", name="toy-disk.ko")


@pytest.mark.parametrize("probe, line", [
    ("submit count request->disk->name", "p:sonde/submit submit count=%si:s32 name=+4(+8(%di)):string"),
    ("mine=submit request->priority third=request->sizes[2] request->sizes",
     "p:sonde/mine submit priority=+16(%di):b4@3/8 third=+40(%di):s32 sizes=+32(%di):s32[4]"),
    ("submit *request->disk",
     "p:sonde/submit submit disk_minor=+0(+8(%di)):s32 disk_name=+4(+8(%di)):string"),
    ("submit data=request:bytes[count] next=(count + 1) count",
     "p:sonde/submit submit data=+0(%di):u8[64] count=%si:s32"),
    ("submit $backtrace count", "p:sonde/submit submit count=%si:s32"),
    ("submit $params", "p:sonde/submit submit request=%di:x64 count=%si:s32"),
    ("submit ticks %r8:u16", "p:sonde/submit submit ticks=@ticks:s64 r8=%r8:u16"),
    ("submit%return $retval", "r:sonde/submit submit retval=$retval:s64"),
])
def test_definition_in_a_kernels_file(sonde, toy, probe, line):
    assert sonde("probe", "-k", toy[0], "-D", probe).stdout == line + "\n"


def test_namesakes_are_told_from_the_start_of_the_kernel(sonde, toy):
    start, = addresses_in(toy[0], "_stext")
    lines = sonde("probe", "-k", toy[0], "-D", "show served").stdout.splitlines()
    found = [re.fullmatch(r"p:sonde/show\S* _stext\+(\d+) served=@_stext\+(\d+):s32", line) for line in lines]
    assert [start + int(match[1]) for match in found] == sorted(addresses_in(toy[0], "show"))
    assert sorted(start + int(match[2]) for match in found) == sorted(addresses_in(toy[0], "served"))


def test_line_of_a_module_is_where_the_line_table_says(sonde, toy):
    number = line_of("toy_kernel.c", "last")
    line = sonde("probe", "-k", toy[0], "-D", f"{toy[1]}@toy_kernel.c:{number} served").stdout
    offset = int(re.fullmatch(r"p:sonde/\S+ toy_disk:submit\+(\d+) served=@served:s32\n", line)[1])
    address = addresses_in(toy[1], "submit")[0] + offset
    rows = run("readelf", "--debug-dump=decodedline", toy[1]).stdout
    assert re.search(rf"toy_kernel\.c +{number} +{address:#x} ", rows)


def test_queries_of_a_kernels_file(sonde, toy):
    assert sonde("probe", "-k", toy[0], "-F", "s*").stdout.split() == ["show", "show", "submit"]
    assert sonde("probe", "-k", toy[0], "-F", f"{toy[1]}@sub*").stdout.endswith("@submit\n")
    listing, = json.loads(sonde("probe", "-k", toy[0], "-L", "submit", "--json").stdout)
    probed = [line["line"] for line in listing["lines"] if line["can_probe"]]
    assert line_of("toy_kernel.c", "first") in probed
    site, = json.loads(sonde("probe", "-k", toy[0], "-V", "submit", "--json").stdout)
    assert [variable["name"] for variable in site["variables"]] == ["request", "count", "share", "total"]
    lines = sonde("probe", "-k", toy[0], "--function", "-D", "submit count").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["p:sonde/submit_entry", "r:sonde/submit_exit"]


@pytest.mark.parametrize("condition, expected", [
    ("count > -4", ["%si:s32 > -4"]),
    ("!(count > 3 || request->sector == 9)", ["%si:s32 <= 3", "&&", "+0(%di):s64 != 9"]),
    ('request->disk->name == "sd*1" && request->priority == 2', ['+4(+8(%di)):string ~ "sd*"']),
    ("count == 1 || request->priority == 2", None),
    ("count < 5000000000", None),
    ('request->disk->name != "sda"', None),
])
def test_the_kernel_gets_only_what_the_filter_implies(sonde, toy, condition, expected):
    answer, = json.loads(sonde("probe", "-k", toy[0], "--explain", f"submit if {condition}", "--json").stdout)
    fetches = dict(word.split("=") for word in answer["installed"].split()[2:])
    given = answer["kernel_filter"]
    spelled = given and re.sub(r"v\d+", lambda name: fetches[name[0]], given)
    assert spelled == (expected and (f"({' '.join(expected)})" if len(expected) > 1 else expected[0]))


@pytest.mark.parametrize("probe, message", [
    ("submit share", "beyond what tracefs can fetch: it is in a floating-point register"),
    ("submit on_this_cpu", "each CPU has its own copy"),
    ("submit request" + "->far" * 7, "characters, and tracefs takes 63"),
    ("submit request" + "->next_in_the_queue" * 13, "tracefs follows 11"),
    ("submit request:u8[4000]", "fetch members or elements"),
    ("submit " + " ".join(f"f{i}=+{600 * i}(request):u32" for i in range(50)), "and tracefs takes 128"),
    ("submit%return request->sector", "through a pointer from the entry"),
    ("submit if share > 1", "the filter names a value that is beyond"),
    ("start", "__init code"),
    ("submit+0x1000", "past the end"),
    ("sched:sched_switch", "known only to the running kernel"),
    ("nosuch@submit", "no file nosuch.ko"),
])
def test_refusals_say_why(sonde, toy, probe, message):
    assert message in sonde("probe", "-k", toy[0], "-D", probe, status=1).stderr


@pytest.mark.parametrize("sections, compressor", [("zlib", "xz"), ("zstd", "gzip"), ("zlib-gnu", "zstd")])
def test_compressed_modules(sonde, toy, tmp_path, sections, compressor):
    def definition(module):
        return sonde("probe", "-k", toy[0], "-D", f"{module}@submit count request->disk->name").stdout

    run("objcopy", f"--compress-debug-sections={sections}", toy[1], tmp_path / "toy-disk.ko")
    run(compressor, "-k", tmp_path / "toy-disk.ko")
    assert [definition(path) for path in tmp_path.glob("toy-disk.ko*")] == [definition(toy[1])] * 2


def test_other_files_are_no_kernels(sonde, toy, tmp_path):
    assert "is no kernel" in sonde("probe", "-k", SONDE, "-F", status=1).stderr
    (tmp_path / "cut.ko").write_bytes(toy[1].read_bytes()[:2000])
    result = sonde("probe", "-k", toy[0], "-D", "./cut.ko@submit", status=1)
    assert "not a kernel module" in result.stderr


# Uprobes, on a file and a process of the test's own.

@pytest.fixture
def uprobes(sonde, build):
    """Records the probes by uprobes, or in the process, and gives the events."""
    if os.geteuid():
        pytest.skip("uprobes need root")

    def record(*probes, option="--uprobe", flags=(), source="uprobed.c"):
        program = build(source, "-g", *flags)
        options = [word for probe in probes for word in (option, probe.replace("OBJECT", str(program)))]
        result = run("unshare", "-m", SONDE, "trace", "--format", "json", *options, "--", program,
                     env=sonde.env)
        assert "0 lost" in result.stderr
        return parse_events(result.stdout)
    return record


def meaning(events):
    return [(event["name"], event["fields"], event.get("missing")) for event in events]


@pytest.mark.parametrize("flags", [(), ("-O0", "-no-pie")])
def test_uprobes_record_what_probes_in_the_process_do(uprobes, flags):
    probes = ["OBJECT@serve order->id *order->item order->next->item->label served last=table[99] count",
              "whole=OBJECT@main table",
              'chosen=OBJECT@twice number if number > 3 && number != 50 || $ctx.procname == "other"',
              f"OBJECT@uprobed.c:{line_of('uprobed.c', 'served')} total if total < 60"]
    events = uprobes(*probes, flags=flags)
    assert meaning(events) == meaning(uprobes(*probes, option="--probe", flags=flags))
    first, wild, null = (event for event in events if event["name"] == "serve")
    assert first["fields"]["item"] == {"label": "tea", "weights": [1, -2, 3], "colour": "BLUE", "ready": 1,
                                       "trend": -7, "is_new": True, "price": 2.5, "code": "abcd"}
    assert (wild["fields"]["id"], wild["missing"]) == (8, {"item": NULL, "label": NULL})
    assert null["fields"] == {"id": None, "item": None, "label": None, "served": 42, "last": -99, "count": -3}
    assert fields_of(events, "chosen") == [{"number": 4}]


def test_uprobe_tells_zero_from_a_fault_and_marks_a_cut(uprobes):
    plain, faulting, long = uprobes("OBJECT@show after text *number")
    assert plain["fields"] == {"after": "one", "text": "", "number": 0}
    assert faulting["fields"] == {"after": "two", "text": None, "number": None}
    assert (long["fields"]["after"], long["fields"]["number"], long["truncated"]) == ("three", 0, ["text"])
    assert set(long["fields"]["text"]) == {"x"}


def test_uprobes_take_lengths_indexes_and_arithmetic(uprobes):
    shape = "((struct shape *)shape)"
    probes = ["OBJECT@carry text=data:text[size] data:bytes[size] words=data:u16[size / 4]",
              'get=OBJECT@carry half=(size / 2) if data:text[size] == "GET*re" || data:text[size] == "abc*"',
              f"OBJECT@pick point={shape}->points[index] name={shape}->names[index] "
              "cell=grid[index][index + 1]",
              f"more=OBJECT@pick all={shape}->points[0]:s32[{shape}->count * 2] title n=len(title) "
              'if title == "th*"',
              "far=OBJECT@pick square=numbers[index]"]
    events = uprobes(*probes, source=BUFFERS)
    right = uprobes(*probes, option="--probe", source=BUFFERS)

    def by_name(events, name):
        return [(event["fields"], event.get("missing"), event.get("truncated"))
                for event in events if event["name"] == name]

    for name in "carry", "get", "pick", "more":
        assert by_name(events, name) == by_name(right, name) != []
    assert fields_of(events, "carry")[0] == \
        {"text": "GET /\0re", "data": b"GET /\0re".hex(), "words": [17735, 8276]}
    assert fields_of(events, "pick")[1] == {"point": {"x": 5, "y": -6}, "name": "three", "cell": -4}
    assert by_name(events, "far") == [({"square": 1}, None, None), ({"square": 4}, None, None),
                                      ({"square": None}, {"square": "unsupported"}, None)]


@pytest.mark.parametrize("fetch, message", [
    ("((struct shape *)shape)->labels[index]", "behind a pointer at a computed index"),
    ("((struct shape *)shape)->labels:string[index]", "more than plain bytes to copy")])
def test_uprobes_name_what_they_cannot_compute(sonde, build, fetch, message):
    assert message in sonde("probe", "-x", build(BUFFERS, "-g"), "-D", f"pick {fetch}", status=1).stderr


def test_uprobes_pair_each_return_with_its_own_call(uprobes):
    names = "forward_again", "forward", "sum", "risky", "through"
    events = uprobes(*(f"OBJECT@{name}%return number $retval" for name in names),
                     "OBJECT@nothing%return number")

    def pairs(name):
        return [(fields["number"], fields["retval"]) for fields in fields_of(events, name)]

    assert pairs("forward_again") == [(1, 4)]
    assert pairs("forward") == [(2, 4), (3, 6)]
    assert pairs("sum") == [(0, 0), (1, 1), (2, 3), (3, 6)]
    assert pairs("risky") == [(0, 100), (2, 102)]
    assert [event["missing"] for event in events if event["name"] == "through"] == [{"retval": "tail call"}]
    assert fields_of(events, "nothing") == [{"number": 1}, {"number": 2}]


def test_uprobe_refuses_a_thread_local(sonde, build):
    result = sonde("probe", "-x", build("uprobed.c", "-g"), "-D", "twice mine", status=1)
    assert "thread-local" in result.stderr


def test_uprobe_at_a_file_offset(sonde, uprobes, build):
    program = build("uprobed.c", "-g", "-no-pie")
    offset = int(re.search(r"<twice> \(File Offset: (0x\w+)\)", run("objdump", "-dF", program).stdout)[1], 16)
    assert offset != addresses_in(program, "twice")[0]
    assert sonde("probe", "-x", program, "-D", "twice number").stdout == \
        f"p:sonde/twice {program}:{offset:#x} number=%di:s64\n"
    place = f"OBJECT:{offset:#x}"
    events = uprobes(f"{place} number", f"back={place}%return $retval", flags=["-no-pie"])
    assert [fields["number"] for fields in fields_of(events, "twice")] == [2, 50, 3, 4]
    assert [fields["retval"] for fields in fields_of(events, "back")] == [4, 100, 6, 8]
    for wrong, message in (offset + 1, "instruction"), (8, "is not in the code of"):
        assert message in sonde("probe", "-x", program, "-D", f"{program}:{wrong:#x}", status=1).stderr


# Debian's kernel, with BTF alone. Reading its symbols is slow, so one recording serves many tests.

@pytest.fixture(scope="module")
def recorded(guest, build):
    guest.load_module("null_blk")
    program = guest.share(build("uprobed.c", "-g"))
    result = guest.run(f"""
        test -z "$(grep tracefs /proc/mounts)"
        limit=/sys/block/nullb0/queue/max_sectors_kb
        trap "echo $(cat $limit) >$limit" EXIT
        echo 4 >$limit
        printf %5000d 1 >long
        grep -w 'bio_split\\|type_show' /proc/kallsyms >&2
        sonde trace --format json \\
          --kernel-probe 'bio_split bio->bi_io_vec[0] bio->bi_bdev->bd_disk->disk_name
                          sectors @panic_timeout:s32 %ip' \\
          --kernel-probe 'fault=bio_split bio->bi_next->bi_opf bio->bi_next->bi_bdev->bd_disk->disk_name
                          bio->bi_status' \\
          --kernel-probe 'late=bio_split bio->bi_iter.bi_sector if bi_sector >= 8 && $arg2 == 8' \\
          --kernel-probe 'null_blk@null_handle_cm[d] sector op cmd->nq->dev->blocksize' \\
          --kernel-probe 'type_show $arg1' \\
          --kernel-function 'split=bio_split sectors' \\
          --kernel-function 'ksys_read count if $retval == 16384 && duration_ns > 0' \\
          --kernel-probe 'do_sys_openat2%return $retval if $retval < 0' \\
          --kernel-probe 'block:block_split $vars' \\
          --kernel-probe 'syscalls:sys_enter_clock_nanosleep *rqtp' \\
          --kernel-probe 'past_the_stack=syscalls:sys_enter_clock_nanosleep word=+0x7000000(rqtp):u64' \\
          --kernel-probe 'vfs_write buf if count == 5000 || count == 3' \\
          --uprobe '{program}@uprobed.c:{line_of("uprobed.c", "served")} total' \\
          -- sh -c '{READ_THE_DISK}; sleep 0.00390625; {program}
                    dd if=long of=file bs=5000 status=none; printf abc >file
                    read -r type </sys/class/net/lo/type; true </nowhere || true'
        test -z "$(grep tracefs /proc/mounts)" """)
    result.events = parse_events(result.stdout)
    return result


def test_bio_split_fires_three_times_with_its_values(guest, recorded):
    address = re.search(r"(\w+) T bio_split", recorded.stderr)[1]
    timeout = int(guest.run("cat /proc/sys/kernel/panic").stdout)
    hits = fields_of(recorded.events, "bio_split")
    assert len(hits) == 3
    for fields in hits:
        vector = fields.pop("bi_io_vec")
        assert fields == {"disk_name": "nullb0", "sectors": 8, "panic_timeout": timeout, "ip": f"0x{address}"}
        assert vector["bv_page"].startswith("0xff") and vector["bv_offset"] == 0
        assert vector["bv_len"] in (4096, 8192, 12288, 16384)


def test_a_fetch_that_faults_is_missing(guest, recorded):
    assert meaning(event for event in recorded.events if event["name"] == "fault") == 3 * [
        ("fault", {"bi_opf": None, "disk_name": None, "bi_status": 0}, {"bi_opf": NULL, "disk_name": NULL})]


def test_filter_in_the_kernel(guest, recorded):
    assert fields_of(recorded.events, "late") == [{"bi_sector": 8}, {"bi_sector": 16}]


def test_module_by_its_btf(guest, recorded):
    assert fields_of(recorded.events, "null_handle_cmd") == [
        {"sector": sector, "op": "REQ_OP_READ", "blocksize": 512} for sector in (0, 8, 16, 24)]


def test_every_function_of_one_name_is_probed(guest, recorded):
    assert recorded.stderr.count(" type_show\n") > 5
    assert len(fields_of(recorded.events, "type_show")) == 1


def test_entries_exits_and_return_values(guest, recorded):
    calls = [event for event in recorded.events if event["name"].startswith("split_")]
    assert [event["name"] for event in calls] == 3 * ["split_entry", "split_exit"]
    for entry, exit in zip(calls[::2], calls[1::2]):
        assert entry["fields"] == {"sectors": 8}
        assert exit["fields"]["end"] == "return" and exit["fields"]["retval"].startswith("0xff")
        assert abs(exit["fields"]["duration_ns"] - (exit["elapsed_ns"] - entry["elapsed_ns"])) <= 2
    assert not fields_of(recorded.events, "ksys_read_entry")
    read, = fields_of(recorded.events, "ksys_read_exit")
    assert (read["count"], read["retval"]) == (16384, 16384)
    assert fields_of(recorded.events, "do_sys_openat2")[-1] == {"retval": -2}


def test_event_probes(guest, recorded):
    splits = fields_of(recorded.events, "block_split")
    assert [(fields["sector"], fields["new_sector"], fields["comm"]) for fields in splits] == \
        [(0, 8, "dd"), (8, 16, "dd"), (16, 24, "dd")]
    slept, = fields_of(recorded.events, "sys_enter_clock_nanosleep")
    assert slept == {"rqtp": {"tv_sec": 0, "tv_nsec": 3906250}}
    assert fields_of(recorded.events, "past_the_stack") == [{"word": None}]


def test_kprobes_and_event_probes_take_lengths_and_indexes(guest, build):
    program = guest.share(build(BUFFERS, "-g"))
    values = "data=buf:bytes[count] last=((char *)buf)[count - 1]:u8 twice=(2 * count) if count < 100"
    result = guest.run(f"""
        sonde trace --format json -o events --kernel-probe 'ksys_write {values}' \\
          --kernel-probe 'syscalls:sys_enter_write {values}' --syscall 'write if count % 8' \\
          -- {program} write >/dev/null
        cat events""")
    events = parse_events(result.stdout)
    assert [fields["count"] for fields in fields_of(events, "syscall_entry_write")] == [5, 4]
    assert " 2 lost" in result.stderr
    ending = b"the very\0\0\0 end.".hex()
    for name in "ksys_write", "sys_enter_write":
        assert fields_of(events, name) == [
            {"data": b"x\0y\0z".hex(), "last": ord("z"), "twice": 10},
            {"data": ending, "last": ord("."), "twice": 32},
            {"data": ending, "last": None, "twice": 80}, {"data": None, "last": None, "twice": 8}]
        assert [event.get("truncated") for event in events if event["name"] == name] == \
            [None, None, ["data"], None]


def test_an_event_too_large_for_the_kernel_is_counted_as_lost(guest, recorded):
    assert [fields["buf"][:3] for fields in fields_of(recorded.events, "vfs_write")] == ["abc"]
    assert " 1 lost" in recorded.stderr, recorded.stderr


def test_returns_that_the_kernel_cannot_await_are_counted_as_lost(guest, build):
    crowd = guest.share(build("kernel/crowd.c"))
    result = guest.run(f"sonde trace --format json --kernel-function do_semtimedop -- {crowd}")
    names = [event["name"] for event in parse_events(result.stdout)]
    assert (names.count("do_semtimedop_entry"), names.count("do_semtimedop_exit")) == (1100, 1024)
    assert " 76 lost" in result.stderr, result.stderr


def test_uprobe_by_line(guest, recorded):
    name = f"uprobed_c_{line_of('uprobed.c', 'served')}"
    assert fields_of(recorded.events, name) == [{"total": 51}, {"total": 62}, {"total": 13}]


def test_what_cannot_be_probed_is_told_apart(guest):
    """A daemon reads the symbols once."""
    refused = {
        "do_int3": "cannot be probed: the kernel keeps kprobes out",
        "start_kernel": "__init code",
        "bio_advance": "inlined",
        "jiffies": "is a variable",
        "0x1000": "not in the kernel's code",
        "bio_split+1": "not an instruction boundary",
        "bio_split+5 bio": "only at a function's first instruction",
        "bio_split:3": "install its debug package",
        "bio_split bio->bi_sise": "has no member",
        "type_show attr": "several functions have this name",
        "nosuch@bio_split": "no module 'nosuch' is loaded",
        "sched:sched_switch prev->pid": "6.5 or later",
        "sched:nosuch": "has no event",
    }
    tries = "\n".join(f"sonde enable-event -k -c mine x --probe='{probe}' 2>&1 || true" for probe in refused)
    said = guest.run(f"""trap 'sonde daemon --stop >&2' EXIT
                         (sonde create && sonde enable-channel -k mine && sonde start) >&2
                         {tries}""").stdout.splitlines()
    assert len(said) == len(refused), said
    for line, message in zip(said, refused.values()):
        assert message in line


def test_queries_need_no_rights(guest):
    """An ordinary user sees no addresses. BTF has no prototype for a clone, or one that no longer holds."""
    lines = guest.run("""sonde probe -k -D 'bio_split bio->bi_bdev->bd_disk->disk_name @jiffies:u64'
                         clone=$(grep -m1 -o '[a-z_]*\\.isra\\.0$' /proc/kallsyms)
                         sonde probe -k -D "$clone \\$arg1" 2>&1 || true""",
                      user="nobody").stdout.splitlines()
    assert re.fullmatch(r"p:sonde/bio_split bio_split disk_name=\+12\(\+\d+\(\+8\(%di\)\)\):string "
                        r"jiffies=@jiffies:u64", lines[0])
    assert "has changed how this copy of the function is called" in lines[1]
