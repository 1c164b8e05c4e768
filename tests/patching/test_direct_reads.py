"""Pointers are followed with no system call, and that never costs the program its life."""
import contextlib
import signal
import sys

import pytest

from harness import PROGRAMS, ROOT, SONDE, Running, run

UNGUARDED = SONDE.with_name("unguarded-sonde")
PROBE = ["--probe", "look request->id request->name"]
WHOLE = {"id": 42, "name": "a request's nam"}
GONE = {"id": None, "name": None}
LOSING = [WHOLE] * 4 + [GONE]
DIRECT = "sonde: values behind pointers were read directly\n"
THREAD_LOCALS = PROGRAMS / "reads" / "thread_locals.c"
WAYS = ["munmap", "shared", "syscall", "inline", "mprotect", "pkey_mprotect", "mmap", "mremap", "mremap_over",
        "madvise", "remap_file_pages", "free", "trim", "shmdt"]


@pytest.fixture
def losing(build):
    return build("reads/losing.c", "-g")


def launch(sonde, program, commands, sources=PROBE, **options):
    result = sonde.record(*sources, "--", program, input="".join(f"{line}\n" for line in commands), **options)
    return [event["fields"] for event in result.events], result.stderr


@contextlib.contextmanager
def started(program):
    with Running(program) as subject:
        subject.stdout.readline()
        yield subject
        subject.finish()


def attached(sonde, subject, commands):
    trace = sonde.new_trace()
    with sonde.start("record", *PROBE, "-o", trace, "-p", subject.pid) as recording:
        for line in commands:
            subject.ask(line)
        said = recording.finish(signal.SIGINT)[1]
    return [event["fields"] for event in sonde.events(trace)], said


@pytest.mark.parametrize("interprets", "01")
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_memory_that_is_lost_is_missing(sonde, build, flags, interprets):
    values, said = launch(sonde, build("reads/losing.c", "-g", *flags), WAYS,
                          env={"SONDE_INTERPRET": interprets})
    assert values == LOSING * len(WAYS)
    assert DIRECT in said


def test_each_way_kills_a_program_without_invalidation(sonde, losing):
    for way in WAYS:
        result = run(UNGUARDED, "record", *PROBE, "-o", sonde.new_trace(), "--", losing, input=f"{way}\n",
                     env=sonde.env, status=None)
        assert abs(result.returncode) % 128 in (signal.SIGSEGV, signal.SIGBUS), way


@pytest.mark.parametrize("condition, count", [("request->id == 42", 4), ('request->name == "a req*"', 4),
                                              ('request->text == "a request"', 0)])
def test_filters_follow_pointers_too(sonde, losing, condition, count):
    values, said = launch(sonde, losing, WAYS, ["--probe", f"look if {condition}"])
    assert len(values) == count * len(WAYS)
    assert DIRECT in said


def test_files_are_read_through_the_kernel_and_their_place_is_not(sonde, losing):
    values, said = launch(sonde, losing, ["truncate", "truncate_moved"])
    assert values == LOSING * 2
    assert "sonde: values behind pointers were read by system call, which is slower: a value lies" in said


def test_a_file_that_was_mapped_before_sonde_came(sonde, losing):
    with started(losing) as subject:
        subject.ask("make truncate")
        values, said = attached(sonde, subject, ["take", "munmap"])
    assert values == LOSING * 2
    assert "some values behind pointers were read by system call, which is slower: a value lies in a" in said


def test_what_was_lost_between_two_recordings(sonde, losing):
    with started(losing) as subject:
        with sonde.start("record", *PROBE, "-o", sonde.new_trace(), "-p", subject.pid) as killed:
            for line in ["make munmap", "look", "look", "look"]:
                subject.ask(line)
            killed.finish(signal.SIGKILL, status=None)
        # This one takes the hooks out.
        sonde("record", "--probe", "look", "-o", sonde.new_trace(), "--duration=1ms", "-p", subject.pid)
        subject.ask("take")
        assert attached(sonde, subject, ["look"])[0] == [GONE]


def test_a_child_that_lacks_its_parents_pages(sonde, losing):
    assert launch(sonde, losing, ["make munmap", "fork"])[0] == LOSING + [WHOLE]


LARGE = [PROGRAMS / "patching" / "filler.S", "-fno-asynchronous-unwind-tables"]


@pytest.mark.parametrize("flags", [[], LARGE, ["-DAWKWARD=UNDESCRIBED"]], ids=["plain", "large", "hidden"])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_library_with_calls_of_its_own(sonde, build, losing, is_late, flags):
    load = f"load {build('reads/unmapper.c', '-shared', '-fPIC', *flags)}"
    with started(losing) as subject:
        subject.ask("make munmap" if is_late else load)
        values, said = attached(sonde, subject, [load if is_late else "make munmap", "take"])
    assert values == LOSING
    assert DIRECT in said


@pytest.mark.parametrize("how, size", [(how, size) for how in ("FOREIGN", "AFTER_DATA", "IN_A_CONSTANT")
                                       for size in ([], LARGE)]
                         + [("UNDESCRIBED_AND_SHORT", []), ("UNDESCRIBED_AFTER_DATA", [])])
def test_a_library_whose_calls_cannot_be_hooked(sonde, build, losing, how, size):
    library = build("reads/unmapper.c", "-shared", "-fPIC", f"-DAWKWARD={how}", *size)
    values, said = launch(sonde, losing, ["make munmap", "look", "look", "look", f"load {library}", "take"])
    assert values == [WHOLE] * 3 + LOSING
    assert "a system call that can unmap memory cannot be hooked" in said


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("command, reason", [
    ("code", "has code that it made"), ("io_uring", "uses io_uring"), ("userfaultfd", "uses userfaultfd"),
    ("key", "uses protection keys")])
def test_where_the_proof_fails_the_kernel_reads(sonde, losing, command, reason, is_late):
    with started(losing) as subject:
        subject.ask("make munmap")
        answer = run(losing, input=f"make munmap\n{command}\n").stdout if is_late else subject.ask(command)
        values, said = attached(sonde, subject, ["look"] * 3 + [command] * is_late + ["take"])
    assert values == [WHOLE] * 3 + LOSING
    # Where the kernel or the processor lacks the feature, there may be nothing to object to.
    assert reason in said or "refused" in answer


def test_a_key_that_came_between_two_recordings(sonde, losing):
    with started(losing) as subject:
        subject.ask("make munmap")
        assert DIRECT in attached(sonde, subject, ["look"] * 3)[1]
        subject.ask("key")
        assert attached(sonde, subject, ["look"] * 3)[0] == [WHOLE] * 3


@pytest.mark.parametrize("case, interprets", [("fault", "0"), ("fault", "1"), ("coroutine", "0"),
                                              ("pieces", "0"), ("fork", "0")])
def test_awkward_moments_change_nothing(sonde, build, case, interprets):
    said = sonde.record("--probe", "look if request->id == -5", "--", build("reads/awkward.c", "-g"), case,
                        env={"SONDE_INTERPRET": interprets}).stderr
    assert DIRECT in said


def test_a_thread_may_unmap_its_own_stack(sonde, losing):
    values, said = launch(sonde, losing, ["munmap", "own_stack", "munmap"])
    assert values == LOSING * 2
    assert "its own stack" in said


@pytest.mark.parametrize("variable, value, reason", [
    ("SONDE_DIRECT_READS", "0", "SONDE_DIRECT_READS is 0"),
    ("GLIBC_TUNABLES", "glibc.pthread.rseq=0", "has no rseq")])
def test_the_summary_says_why_not(sonde, losing, variable, value, reason):
    values, said = launch(sonde, losing, ["munmap"], env={variable: value})
    assert values == LOSING
    assert "sonde: values behind pointers were read by system call" in said and reason in said


def read_both_ways(sonde, program):
    """What Sonde says when it launches the program, and when it attaches."""
    with started(program) as subject:
        results = [launch(sonde, program, ["munmap"]), attached(sonde, subject, ["munmap"])]
    assert [values for values, _ in results] == [LOSING] * 2
    return [said for _, said in results]


@pytest.mark.parametrize("where", ["program", "library", "static"])
def test_rseq_is_found_behind_many_thread_locals(sonde, build, where):
    """That is where glibc has it since 2.41."""
    flags = [THREAD_LOCALS, "-static"] if where == "static" else [THREAD_LOCALS]
    if where == "library":
        flags = ["-Wl,--no-as-needed", build(THREAD_LOCALS, "-shared", "-fPIC")]
    assert all(DIRECT in said for said in read_both_ways(sonde, build("reads/losing.c", "-g", *flags)))


@pytest.mark.parametrize("storage, is_used", [("__thread", True), ("static", False)])
def test_a_distant_rseq_area_is_used_only_if_every_thread_has_it(sonde, build, monkeypatch, storage, is_used):
    program = build("reads/losing.c", "-g", "-static", THREAD_LOCALS, f"-DOWN_AREA={storage}",
                    "-Wl,--section-start=.bss=0x10000000")  # the heap, and the thread pointer, follow that
    sonde.env["GLIBC_TUNABLES"] = "glibc.pthread.rseq=0"
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0")
    assert all((DIRECT if is_used else "has no rseq") in said for said in read_both_ways(sonde, program))


def test_a_probe_that_follows_no_pointer_says_nothing_of_them(sonde, losing):
    assert "pointers" not in launch(sonde, losing, ["munmap"], ["--probe", "look request"])[1]


def test_explain_foresees_how_pointers_are_read(sonde, losing):
    def explain(*where):
        return sonde("probe", *where, "--explain", PROBE[1]).stdout

    assert "are read directly: where the process allows" in explain("-x", losing)
    assert "pointers" not in sonde("probe", "-x", losing, "--explain", "look request").stdout
    with started(losing) as subject:
        assert "are read directly: nothing in the process" in explain("-p", subject.pid)
        subject.ask("code")
        assert "are read by system call: the process has code that it made" in explain("-p", subject.pid)


def storm(program, status):
    return run(sys.executable, ROOT / "tools/storm.py", "--hits=10000000", "--recordings=8", "--seed=3",
               f"--sonde={program}", status=status, timeout=600).stdout


def test_storm():
    assert "no crash or hang" in storm(SONDE, 0)


def test_the_storm_kills_without_invalidation():
    assert "the program ended by SIG" in storm(UNGUARDED, 1)
