import pytest

import harness
from guest import Guest
from sessions_support import Daemon

pytest.register_assert_rewrite("doctor_support", "follow_support")
from follow_support import open_stage  # noqa: E402


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return harness.Compiler(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def sonde(tmp_path):
    program = harness.Sonde(tmp_path)
    yield program
    if any(tmp_path.rglob("daemon.sock")):
        program("daemon", "--stop")


@pytest.fixture
def stage():
    with open_stage(is_ordinary=False) as opened:
        yield opened


@pytest.fixture
def ordinary():
    """A stage for a user who is not root."""
    with open_stage(is_ordinary=True) as opened:
        yield opened


@pytest.fixture
def daemon(sonde, build):
    started = Daemon(sonde, build)
    with started.cleanup:
        yield started


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """Its kernel distrusts the TSC, so that the other clock is tested."""
    machine = Guest(tmp_path_factory.mktemp("guest"), "tsc=unstable")
    yield machine
    machine.close()


@pytest.fixture
def yama(guest):
    """Yama's usual setting. The system's debug files, slow to read in the guest, are hidden meanwhile."""
    guest.run("""echo 1 >/proc/sys/kernel/yama/ptrace_scope
                 [ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug""")
    yield
    guest.run("echo 0 >/proc/sys/kernel/yama/ptrace_scope; [ ! -d /usr/lib/debug ] || umount /usr/lib/debug")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Gives all tests that use the guest to one worker, so that it boots once."""
    for item in items:
        if "guest" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("guest"))
