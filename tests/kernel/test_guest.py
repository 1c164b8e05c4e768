"""Sonde on Debian's stock kernel."""
from harness import ROOT, parse_events


def test_the_guest_is_apart_from_the_host(guest):
    result = guest.run("id -un; ls /sys/class/net; echo oops >&2; exit 3", user="nobody", status=3)
    assert (result.stdout, result.stderr) == ("nobody\nlo\n", "oops\n")
    assert "Read-only" in guest.run("touch /usr/sonde-test", status=1).stderr
    guest.load_module("null_blk")
    guest.run("test -b /dev/nullb0; busybox rmmod null_blk")


def test_an_ordinary_user_records_under_yama(guest, yama, build):
    program = guest.share(build(ROOT / "bench" / "programs" / "hits.c"))
    result = guest.run(f"""sonde record --probe 'pair n=$arg1:s64' -- {program} pair 2000 >/dev/null
                           sonde view --format json""", user="nobody")
    assert [event["fields"] for event in parse_events(result.stdout)] == [{"n": n} for n in range(2000)]
