"""Values whose type, layout or place is not what it first seems. Each is right, or missing."""
import json

import pytest

from harness import parse_events, run
from values_support import fields, record, refusal


def results(events, name):
    """What each call returned, or why that is missing."""
    return [event.get("missing", {}).get("retval", event["fields"]["retval"])
            for event in events[f"{name}_exit"]]


def test_an_untyped_value_whose_width_matters_is_shown_as_its_bits(sonde, build):
    result = sonde.record(*(f"--function={name} $arg1" for name in ("status", "offset", "is_set", "relay")),
                          "--", build("values/untyped.c"))

    def seen(name, field):
        return [event["fields"][field] for event in result.events if event["name"] == name]
    assert seen("status_entry", "arg1") == ["0xfffffffb", 7]
    assert seen("status_exit", "retval") == ["0xffffffff", 7]
    assert seen("offset_entry", "arg1") == [-4, 3000000001, 1 << 40, 8]
    assert seen("offset_exit", "retval") == [-5, 3000000000, (1 << 40) - 1, 7]
    assert seen("relay_exit", "retval") == [-5, hex(3000000000), (1 << 40) - 1, 7]
    text = sonde("view", result.trace).stdout
    assert "retval=0xffffffff<-1 as s32>" in text and "00<0 as u8>" in text
    failed = sonde("view", result.trace, "--format=json", "--filter", "retval == -1")
    assert [event["name"] for event in parse_events(failed.stdout)] == ["status_exit"]
    assert run("babeltrace2", result.trace).stderr == ""


def test_an_untyped_argument_that_is_only_passed_on_has_the_width_that_the_callee_reads(sonde, build):
    result = sonde.record("--probe", "forward $arg1 if $arg1 == 5", "--", build("values/untyped.c"))
    assert [event["fields"]["arg1"] for event in result.events] == [hex((1 << 40) + 5)]
    assert "<5 as s32>" in sonde("view", result.trace).stdout


def test_a_filter_says_where_it_guesses_a_width(sonde, build):
    cases = {  # What is selected, and the words of the remark.
        "status if retval < 0": (["0xffffffff"], "takes it as an int"),
        "status if $arg1 >= 0 && end == return": ([7], "takes it as an int"),
        "status if retval == -1": (["0xffffffff"], None),
        "status if retval == 4294967295": (["0xffffffff"], None),
        "status $retval:s32 if $retval < 0": ([-1], None),
        "offset if retval < 0": ([-5], None),
        "offset if retval > 100": ([3000000000, (1 << 40) - 1], None),
        "relay if retval < 0": ([-5, hex(3000000000)], "as an int, or as 64 bits"),
        "relay if retval > 100": ([hex(3000000000), (1 << 40) - 1], "as an int, or as 64 bits"),
        "is_set if retval": ([], None),
    }
    for probe, (selected, remark) in cases.items():
        result = sonde.record("--function", probe, "--", build("values/untyped.c"))
        assert [event["fields"]["retval"] for event in result.events] == selected, probe
        assert remark in result.stderr if remark else "not known" not in result.stderr, probe


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_big_endian_members(sonde, build, version):
    program = build("values/byte_order.c", version)
    events = record(sonde, program, probes=[
        "show *header",
        "parts=show header->length:x16 header->delta:s64 header->ratio:f64 if header->length == 1500 && "
        "header->delta < -299 && header->hops[1] > 69999 && header->mean == 2.25 && header->kind == URGENT"])
    assert fields(events["show"]) == [{"header": {
        "version": 4, "words": 5, "delta": -300, "serial": 0x123456789, "length": 1500, "hops": [-2, 70000],
        "stamp": -(1 << 40), "ratio": 0.5, "mean": 2.25, "kind": "URGENT", "kinds": ["PLAIN", "URGENT"],
        "tag": "abc", "huge": {"low": 2**64 - 2, "high": -1}, "wave": {"real": 1, "imag": 2},
        "inner": {"native": 7}}}]
    assert fields(events["parts"]) == [{"length": "0x5dc", "delta": -300, "ratio": 0.5}]
    assert "does not support its type" in refusal(sonde, program, "show lattice")
    assert "is unsupported" in refusal(sonde, program, "show *elsewhere")


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++-19", "-O0"),
                                             ("clang++-19", "-O2")])
def test_classes_and_other_conventions(sonde, build, compiler, level):
    classes = ["maybe", "guarded", "moved", "shifted", "copied"]
    names = [*classes, "maybe_alone", "guarded_alone", "unwrap", "seventh", "slots", "floats", "pair",
             "pair_alone", "wrapped"]
    program = build("values/conventions.cc", "-g", "-std=c++20", level, compiler=compiler)
    events = record(sonde, program, functions=[f"{name}={name} $params" for name in names])
    for name in [*classes, "floats", "pair"]:
        assert fields(events[f"{name}_entry"]) == [{"n": 41}], name
    for name in [*classes, "maybe_alone", "guarded_alone"]:
        assert results(events, name) == [{"value": 42}], name
    assert fields(events["unwrap_entry"]) == [
        {"first": {"value": 1}, "second": {"value": 2}, "third": {"value": 3}, "last": 4}]
    assert fields(events["seventh_entry"]) == [dict.fromkeys("abcdef", 41) | {"last": {"value": 42}}]
    assert fields(events["wrapped_entry"], "n") == [{"three": {"first": 1, "second": 2, "third": 3}}]
    y = None if (compiler, level) == ("clang++-19", "-O2") else 6  # which it does not describe
    assert fields(events["slots_entry"]) == [
        {"a": 1, "b": 2.5, "pair": {"left": 3, "right": 4}, "floats": {"x": 5, "y": y}, "e": -1}]
    assert results(events, "slots") == [13]
    assert results(events, "floats") == [{"x": 20.5, "y": 1}]
    assert results(events, "pair") == [{"left": 41, "right": 1}]
    # With gcc, only parameters prove another convention.
    assert results(events, "pair_alone") == ["unsupported" if compiler == "g++" else {"left": 41, "right": 1}]


@pytest.mark.parametrize("compiler, level", [("clang++", "-O0"), ("clang++", "-O2"), ("clang++-19", "-O2")])
def test_a_result_that_clang_dropped_is_missing(sonde, build, compiler, level):
    names = ["ignored", "method", "halved", "wanted"]
    events = record(sonde, build("values/dropped.cc", "-g", level, compiler=compiler),
                    functions=[f"{name}={name}" for name in names])
    dropped = [101, 501, {"left": 301, "right": 401}] if level == "-O0" else ["optimized out"] * 3
    assert [results(events, name)[0] for name in names] == [*dropped, 201]


@pytest.mark.parametrize("level", ["0", "2"])
def test_rust_parameters_in_the_frame_and_large_results(sonde, build, level):
    names = ["spread", "many", "ignored", "wide", "choose"]
    events = record(sonde, build("values/results.rs", "-g", f"-Copt-level={level}"),
                    functions=[f"{name}=results::{name} $params" for name in names],
                    probes=["inside=results::choose some.Some.0 other=none.Some.0"])
    three = {"__0": 1, "__1": 2, "__2": 3}
    assert fields(events["spread_entry"]) == [{"n": 1}]
    assert results(events, "spread") == [three]
    assert fields(events["many_entry"]) == [dict(zip("abcdefg", range(1, 8)), three=three, text="1")]
    assert results(events, "many") == [8]
    assert results(events, "ignored") in ([101], ["optimized out"])
    assert results(events, "wide") == ["unsupported"]
    assert fields(events["choose_entry"]) == [{"some": {"Some": 5}, "none": "None"}]
    assert fields(events["inside"]) == [{"__0": 5, "other": None}]


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_members_of_several_bases(sonde, build, compiler):
    program = build("values/conventions.cc", "-g", "-std=c++20", "-O0", compiler=compiler)
    result = sonde.record("--probe", "look=Joined::look this->Named::id this->Left::id name once hidden "
                          "count twenty=this->Right::Numbered<20>::id shared=Shared::hidden *this "
                          "if Named::id == 1", "--", program)
    [event] = fields(result.events)
    whole = event.pop("this")
    assert event == {"Named_id": 1, "Left_id": 10, "twenty": 20, "name": 2, "once": 5, "hidden": 7,
                     "shared": 6, "count": 9}
    assert {name: value for name, value in whole.items() if name.endswith("id")} == {
        "Named::id": 1, "Left::Numbered<10>::id": 10, "Right::Numbered<20>::id": 20}
    assert sonde("view", result.trace, "--filter", "this.Named::id == 1").stdout
    for fetch in ("id", "this->id", "this->Numbered::id"):
        message = refusal(sonde, program, f"Joined::look {fetch}")
        assert "ambiguous" in message and "Left::Numbered<10>::id or Right::Numbered<20>::id" in message
    assert "write Joined::count" in refusal(sonde, program, "Joined::look this->count")


def test_groups_are_told_apart_by_their_bytes(sonde, build):
    texts = [b"\xfe", b"\xff", b"\xff", "\ufffd".encode(), b"abcd", b"abcde", b"abcdf"]
    trace = sonde.record("--probe", "take text", "--string-size", "4", "--", build("values/words.c", "-g"),
                         *(text.decode(errors="surrogateescape") for text in texts)).trace
    [event] = json.loads(sonde("report", trace, "--json", "--by", "text").stdout)["events"]
    assert {(group["value"], group.get("bytes"), group.get("truncated"), group["count"])
            for group in event["groups"]} == {
        ("\ufffd", "fe", None, 1), ("\ufffd", "ff", None, 2), ("\ufffd", None, None, 1),
        ("abcd", None, None, 1), ("abcd", None, True, 2)}
