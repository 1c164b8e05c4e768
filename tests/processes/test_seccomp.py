"""Sonde makes no system call in a process that a seccomp filter might punish."""
import pytest

from follow_support import TICK, check_exact, check_refused, check_restored, needs_root, seen_hits, told_hits
from harness import SONDE, parse_events, run

NUMBERS = {"mmap": 9, "munmap": 11, "sched_yield": 24, "madvise": 28, "getpid": 39, "socketpair": 53,
           "setuid": 105, "prctl": 157, "reboot": 169, "gettid": 186, "futex": 202, "restart_syscall": 219,
           "process_vm_readv": 310}
DISPENSABLE = ["munmap", "getpid", "gettid", "socketpair", "futex", "process_vm_readv", "restart_syscall"]
# Memory cannot be read without process_vm_readv.
READING = f"{TICK} wild=+0($arg1):u8"


@pytest.fixture
def filtered(build):
    return build("follow/filtered.c")


def calls(*names):
    return [NUMBERS[name] for name in names]


@needs_root
@pytest.mark.parametrize("action", ["kill", "trap", "errno"])
def test_root_reads_a_filter_and_keeps_to_it(stage, filtered, action):
    forbidden = calls(*set(DISPENSABLE) - {"getpid", "gettid"})
    with stage.start(filtered, "before", action, *forbidden) as target:
        result = stage.first_act([READING], target)
        check_exact(result)
        assert {event["fields"]["wild"] for event in result.events} == {None}
        check_restored(target.pid)
        target.finish()


@needs_root
def test_hits_with_no_way_to_learn_the_ids_are_counted_as_lost(stage, filtered):
    result = stage.attached([TICK], filtered, "before", "kill", *calls("getpid"))
    assert "0 recorded, 30 lost" in result.stderr


@needs_root
@pytest.mark.parametrize("action", ["kill", "trap"])
def test_a_filter_against_an_essential_call_is_refused(stage, filtered, action):
    with stage.start(filtered, "before", action, *calls("madvise")) as target:
        check_refused(stage, target, "might kill it for madvise", "--force")
        target.finish()


@needs_root
def test_an_essential_call_that_fails_is_reported(stage, filtered):
    with stage.start(filtered, "before", "errno", *calls("mmap")) as target:
        check_refused(stage, target, "cannot map memory", "seccomp")
        target.finish()


def test_an_ordinary_user_is_refused_unless_forced(ordinary, filtered):
    command = [ordinary.copy(filtered), "before", "kill", *calls("reboot")]
    with ordinary.start(*command) as target:
        check_refused(ordinary, target, "has a seccomp filter", "sudo", "--force")
        target.finish()
    check_exact(ordinary.attached([TICK], *command, flags=["--force"]))


@pytest.mark.parametrize("flags", [[], ["--force"]], ids=str)
def test_strict_mode_is_refused(stage, filtered, flags):
    with stage.start(filtered, "before", "strict") as target:
        check_refused(stage, target, "strict seccomp mode", flags=flags)
        target.finish()


@pytest.mark.parametrize("user, flags",
                         [pytest.param("stage", [], marks=needs_root), ("ordinary", ["--force"])])
def test_a_timed_wait_survives_a_filter_against_restarts(request, filtered, user, flags):
    stage = request.getfixturevalue(user)
    command = [stage.copy(filtered), "waits", "kill", *calls("restart_syscall")]
    check_exact(stage.attached([TICK], *command, flags=flags))


@pytest.mark.parametrize("action", ["kill", "trap", "errno"])
def test_a_filter_that_comes_later(ordinary, filtered, action):
    command = [ordinary.copy(filtered), "later", action, *calls("mmap", "madvise", *DISPENSABLE)]
    check_exact(ordinary.launch([READING], *command))
    with ordinary.start(*command) as target:
        check_exact(ordinary.first_act([READING], target))
        target.finish()


@needs_root
@pytest.mark.parametrize("action", ["kill", "errno"])
def test_hooked_calls_do_the_same_without_sched_yield(stage, filtered, action):
    check_exact(stage.launch([TICK], filtered, "hooked_calls", action, *calls("sched_yield")))


def test_a_trapped_change_of_user_reaches_the_handler_once(stage, filtered):
    check_exact(stage.launch([TICK], filtered, "handles_traps", "trap", *calls("setuid")))


def test_hits_in_strict_mode_are_counted_as_lost(stage, filtered):
    with stage.start(filtered, "later", "strict") as target:
        result = stage.first_act([TICK], target)
        assert sum(seen_hits(result.events).values()) == 5 and "5 recorded, 10 lost" in result.stderr
        assert sum(told_hits(target.finish()[0]).values()) == 20


@pytest.mark.parametrize("call", ["reboot", "restart_syscall", "socketpair", "process_vm_readv"])
def test_exec_under_a_filter(ordinary, filtered, call):
    check_exact(ordinary.launch([TICK], ordinary.copy(filtered), "exec", "kill", *calls(call)))


def test_an_exec_that_cannot_be_followed_is_reported(ordinary, filtered):
    result = ordinary.launch([TICK], ordinary.copy(filtered), "exec", "kill", *calls("madvise"))
    assert (sum(told_hits(result.stdout).values()), len(result.events)) == (12, 5)
    assert "not following an exec" in result.stderr and "madvise" in result.stderr


def test_a_process_that_may_not_wait_is_reported(ordinary, filtered):
    result = ordinary.launch([TICK], ordinary.copy(filtered), "exec", "kill", *calls("futex"))
    assert (sum(told_hits(result.stdout).values()), len(result.events)) == (12, 5)
    assert "not following an exec" in result.stderr and "seccomp" in result.stderr


@pytest.mark.parametrize("action", ["kill", "trap", "errno"])
def test_sondes_own_filter_is_tried(stage, build, filtered, action):
    """As in a container: the launched program and the attached one are under the same filter as Sonde."""
    family, trace = build("follow/family.c"), f"{SONDE} trace --format json --probe '{READING}'"
    script = f"""{trace} -o launched -- {family} vfork >launched.out
                 mkfifo input output said
                 {family} fork <input >output &
                 exec 3>input 4<output; read ready <&4
                 {trace} -o attached -p $! 2>said 3>&- &
                 exec 5<said; read tracing <&5
                 exec 3>&-; cat <&4 >attached.out; wait $!"""
    run(filtered, "run", action, *calls("process_vm_readv"), "sh", "-ec", script, cwd=stage.folder)
    for way in "launched", "attached":
        events = parse_events((stage.folder / way).read_text())
        assert seen_hits(events) == told_hits((stage.folder / f"{way}.out").read_text()) != {}
