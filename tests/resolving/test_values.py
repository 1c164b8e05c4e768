"""Fetches and their types. The right values are those that the programs' sources give."""
import pytest

from harness import run
from values_support import FOLDER, build_library, build_shop, fields, line, record, refusal

BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0"), ("clang", "-O2")]
EARLY, DECLARED, READY, INNER = (line("shop.c", mark) for mark in ("early", "declared", "ready", "inner"))


def results(events, name):
    return [event["fields"].get("retval", "none") for event in events[f"{name}_exit"]]


@pytest.mark.parametrize("flags", [("-g0",), ("-g1",), ("-g", "-O0"), ("-g",)], ids="".join)
def test_typed_arguments_are_the_same_with_and_without_debug_information(sonde, build, flags):
    events = record(sonde, build("values/calls.c", *flags), probes=[
        "eight $arg1 $arg2:s32 $arg3:s16 $arg4:s8 $arg5:u32 $arg6:x8 $arg7 $arg8:s32",
        "mixed $arg1:f64 $arg2:s32 $arg3:f32",
        "walk id=+0($arg1) name=+0(+8($arg1)):string second=+0(+16($arg1)):u64 sizes=+24($arg1):s16[3] "
        "$arg2:string bytes=$arg2:x8[2] $arg3:string[3]",
        "sum $arg1:s32 $arg2:s32 $arg3:s32",
    ], functions=["m=mixed $retval:f64", "w=walk $retval:s32"])
    assert fields(events["eight"]) == [{"arg1": 1, "arg2": -2, "arg3": -3, "arg4": -4, "arg5": 4000000000,
                                        "arg6": "0x6", "arg7": 7, "arg8": -8}]
    assert fields(events["mixed"]) == [{"arg1": 1.5, "arg2": 4, "arg3": 0.25}]
    good, bad = events["walk"]
    assert good["fields"] == {"id": 1, "name": "first", "second": 2, "sizes": [4, -5, 6], "arg2": "café",
                              "bytes": ["0x63", "0x61"], "arg3": ["one", "two", None]}
    assert bad["fields"] == dict.fromkeys(good["fields"])
    assert bad["missing"] == dict.fromkeys(good["fields"], "bad address")
    assert fields(events["sum"]) == [{"arg1": 2, "arg2": 30, "arg3": 40}]
    assert fields(events["m_exit"], "duration_ns") == [{"retval": 6.25, "end": "return"}]
    assert results(events, "w") == [-5, -5]


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-static",)], ids="".join)
def test_registers_and_symbols(sonde, build, flags):
    events = record(sonde, build("values/calls.c", *flags), probes=[
        "eight %rdi %esi low=%dx:s16 seventh=+8(%rsp)",
        "mixed %xmm0:f64 %xmm1:f32",
        "fill @counter @ratio:f64 @banner:string tail=@banner+3:string +0(@motto):string @per_thread",
        "after=fill%return @counter $arg1:string",
    ])
    assert fields(events["eight"]) == [{"rdi": 1, "esi": -2, "low": -3, "seventh": 7}]
    assert fields(events["mixed"]) == [{"xmm0": 1.5, "xmm1": 0.25}]
    assert fields(events["fill"]) == [{"counter": 41, "ratio": 0.25, "banner": "hello", "tail": "lo",
                                       "motto": "onward", "per_thread": 17}]
    assert fields(events["after"]) == [{"counter": 42, "arg1": "after"}]


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_parameters_and_results_follow_the_abi(sonde, build, compiler, level):
    names = ["eight", "swap_pair", "make_large", "make_floats", "halve", "rotate", "is_odd", "name_of",
             "fill"]
    events = record(sonde, build("values/calls.c", "-g", level, compiler=compiler),
                    functions=[f"{name} $params" for name in names])
    assert fields(events["eight_entry"]) == [dict(zip("abcdefgh", [1, -2, -3, -4, 4000000000, 6, 7, -8]))]
    [swapped] = fields(events["swap_pair_entry"])
    known = (compiler, level) != ("clang", "-O2")  # which does not describe two floats in one register
    assert swapped == {"pair": {"left": 1, "right": 2.5}, "large": {"words": [5, 6, 7, 8]}, "last": 9,
                       "floats": {"x": 1 if known else None, "y": 2 if known else None, "z": 3}}
    assert fields(events["make_large_entry"]) == [{"seed": 10}]
    assert fields(events["halve_entry"]) == [{"value": 5}]
    assert fields(events["rotate_entry"]) == [{"value": {"real": 1, "imag": 2}}]
    assert fields(events["fill_entry"]) == [{"buffer": "before", "end": 1}]
    assert [results(events, name) for name in names[1:]] == [
        [{"left": 18, "right": 8.5}], [{"words": [10, 11, 12, 13]}], [{"x": 0.5, "y": 1, "z": 1.5}], [2.5],
        [{"real": -2, "imag": 1}], [True], ["first"], ["none"]]


def test_return_probes_and_unwound_calls(sonde, build):
    events = record(sonde, build("values/calls.c", "-g"), functions=["call=leave code"],
                    probes=["leave%return code $retval", "fill%return buffer end counter"])
    assert fields(events["leave"]) == [{"code": 0, "retval": 3}] * 2
    assert fields(events["fill"]) == [{"buffer": "after", "end": 1, "counter": 42}]
    assert [event["fields"]["end"] for event in events["call_exit"]] == ["return", "unwound", "return"]
    assert events["call_exit"][1]["missing"] == {"retval": "unwound", "duration_ns": "unwound"}


@pytest.mark.parametrize("compiler, flags", [
    *BUILDS, ("gcc", "-gdwarf-4"), ("gcc", "-gsplit-dwarf"), ("gcc", "-flto"), ("clang", "-gdwarf-4"),
    ("clang", "-gsplit-dwarf")])
def test_variables_of_every_type(sonde, build, compiler, flags):
    events = record(sonde, build_shop(build, "-g", flags, compiler=compiler), probes=[
        f"whole={READY} *order if id == 1",
        f"paths={READY} id total calls order->sizes[3] order->grid[1][2] order->item->label order->state "
        "order->hidden order->middle",
        f"globals={READY} region visits tight own_local secret->code shared_count library_local "
        "first=*region if id == 1",
        f"addresses={READY} order &order->number if id == 1",
        f"inner={INNER} total step if id == 3",
        f"inlined={line('shop.c', 'inlined')} mark",
    ])
    order = events["whole"][0]["fields"]["order"]
    assert order.pop("item").startswith("0x")
    assert order == {
        "kind": ord("k"), "number": -7, "sizes": [1, 2, 3, -4], "grid": [[1, 2, 3], [4, 5, 6]],
        "spares": [{"label": "12345678", "origin": "chad", "weight": 2},
                   {"label": "", "origin": None, "weight": 3}],
        "state": "PAID", "is_gift": True, "low": 5, "middle": -20, "wide": 1 << 59,
        "either": {"word": 0x04030201, "bytes": [1, 2, 3, 4]}, "hidden": 77,
        "huge": {"low": 2**64 - 2, "high": -1}, "precise": 1.25}
    assert "truncated" not in events["whole"][0]
    assert fields(events["paths"]) == [
        {"id": id, "total": 100 * id, "calls": id, "sizes": -4, "grid": 6, "label": label, "state": state,
         "hidden": 77, "middle": -20}
        for id, label, state in [(1, "widget", "PAID"), (2, None, "FAILED"), (3, "widget", 9)]]
    assert events["paths"][1]["missing"] == {"label": "bad address"}
    assert fields(events["globals"]) == [{
        "region": "north", "visits": 3, "tight": {"head": 5, "body": 0x7edcba9876543210, "tail": -9},
        "own_local": -12, "code": 1234, "shared_count": 8, "library_local": 30, "first": ord("n")}]
    [addresses] = fields(events["addresses"])
    assert int(addresses["number"], 16) == int(addresses["order"], 16) + 8
    assert fields(events["inner"]) == [{"total": 0, "step": 0}, {"total": -1, "step": 1}]
    assert fields(events["inlined"]) == [{"mark": 1}, {"mark": 11}]


def test_pieces_constants_and_pointers_that_are_optimized_out(sonde, build):
    events = record(sonde, build_shop(build, "-g"),
                    probes=[f"parts={line('shop.c', 'parts')} point limit *pointer varying[1] stock_level"])
    assert fields(events["parts"]) == [
        {"point": {"x": 2, "y": 6}, "limit": 12, "pointer": 6, "varying": 6, "stock_level": 55}]


def test_a_local_is_missing_until_it_has_a_value(sonde, build):
    events = record(sonde, build_shop(build, "-g", "-O0"),
                    probes=[f"vars={DECLARED} $vars if id == 2", "checkout $vars if id == 2"])
    assert fields(events["vars"], "order") == [{"id": 2, "calls": 2, "total": 200, "later": None}]
    assert events["vars"][0]["missing"] == {"later": "not in scope"}
    assert fields(events["checkout"], "order") == [{"id": 2, "calls": 1}]


def test_an_unoptimised_parameter_has_an_address(sonde, build):
    events = record(sonde, build_shop(build, "-g", "-O0"), probes=["checkout at=&id id=+0(&id):s32"])
    assert fields(events["checkout"], "at") == [{"id": 1}, {"id": 2}, {"id": 3}]


def test_a_line_that_shares_its_address_shows_no_other_paths_value(sonde, build):
    events = record(sonde, build("values/workout.c", "-g", "-O1"), probes=["leaving=area:7 $params"])
    assert {event["shape"] for event in fields(events["leaving"])} <= {"CIRCLE", "SQUARE", "LINE", None}


def test_babeltrace2_shows_why_a_value_is_missing(sonde, build):
    result = sonde.record("--probe", f"{READY} *order *order->item if id == 2", "--", build_shop(build, "-g"))
    shown = run("babeltrace2", result.trace)
    assert shown.stderr == ""
    assert all(word in shown.stdout for word in ['"12345678"', "FAILED", "bad", "address"]), shown.stdout


def test_long_and_many_strings(sonde, build):
    events = record(sonde, build_shop(build, "-g"), probes=["fade long_text region", "many=fade many_texts"])
    assert fields(events["fade"]) == [{"long_text": "x" * 1024, "region": "north"}]
    assert events["fade"][0]["truncated"] == ["long_text"]
    assert fields(events["many"]) == [{"many_texts": ["short"] * 64}]


def test_a_library_sees_the_executables_copy_of_its_variable(sonde, build):
    events = record(sonde, build_shop(build, "-g"),
                    probes=["library_work shared_count symbol=@shared_count region"])
    assert fields(events["library_work"]) == [{"shared_count": 8, "symbol": 8, "region": "north"}] * 2


@pytest.mark.parametrize("model", ["-ftls-model=global-dynamic",
                                   "-ftls-model=initial-exec", "-mtls-dialect=gnu2"])
def test_thread_locals_of_a_library(sonde, build, model):
    library = build_library(build, "-g", model)
    program = build("values/shop.c", FOLDER / "stock.c", library)
    events = record(sonde, program,
                    probes=[f"w=liblibrary.so@{line('library.c', 'worked')} library_local private_local"])
    assert fields(events["w"]) == [{"library_local": 31, "private_local": 61},
                                   {"library_local": 33, "private_local": 63}]


def test_a_thread_local_that_is_not_yet_allocated_is_missing(sonde, build):
    library = build_library(build, "-g")
    events = record(sonde, build("values/loader.c"), library,
                    probes=[f"{library}@library_work library_local"])
    assert fields(events["library_work"]) == [{"library_local": None}, {"library_local": 31}] * 2
    assert events["library_work"][2]["missing"] == {"library_local": "not allocated"}


def test_overwritten_parameters_are_recovered_from_the_caller(sonde, build):
    events = record(sonde, build("values/workout.c", "-g"), probes=["forgetful:4 first third"])
    assert fields(events["forgetful"]) == [{"first": 1234567, "third": ord("q")}]


def test_a_clone_has_its_own_convention(sonde, build):
    events = record(sonde, build("values/workout.c", "-g"), functions=["scaled $arg2"])
    assert fields(events["scaled_entry"]) == [{"arg2": 7}] * 2
    whole = record(sonde, build("values/workout.c", "-g", "-O0"), functions=["scaled"])
    assert results(events, "scaled") == results(whole, "scaled")
    assert "optimized out" in refusal(sonde, build("values/workout.c"), "scaled.constprop.0 $arg2")


@pytest.mark.parametrize("compiler, level",
                         [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O0"), ("clang++", "-O2")])
def test_cplusplus(sonde, build, compiler, level):
    events = record(sonde, build("values/classes.cc", "-g", "-std=c++17", level, compiler=compiler), probes=[
        f"feed={line('classes.cc', 'feed')} amount food name age this->diet born population "
        "outer=::population *this raw=+0($arg2):s32",
        f"twice={line('classes.cc', 'twice')} value",
    ], functions=["greet=greet who times", "pass=pass owner more"])
    name = "a name too long to be stored in place"
    assert fields(events["feed"]) == [{"amount": 3, "food": "hay", "name": name, "age": 4, "diet": "Meat",
                                       "born": 2, "population": 12, "outer": 7000, "raw": 3,
                                       "this": {"name": name, "age": 4, "diet": "Meat"}}]
    assert sorted(event["value"] for event in fields(events["twice"])) == [1.5, 2]
    assert fields(events["greet_entry"]) == [{"who": "bob", "times": 2}]
    assert results(events, "greet") == ["bob2"]
    assert fields(events["pass_entry"]) == [{"owner": {"id": 5}, "more": 6}]
    assert results(events, "pass") == [{"id": 11}]


def test_rust(sonde, build):
    events = record(sonde, build("values/texts.rs", "-g"), functions=[
        "ship=texts::ship to count parcel->label parcel->size.1 parcel->note some=parcel->note.Some.0"])
    common = {"label": "books", "__1": 4}
    assert fields(events["ship_entry"]) == [
        {"to": "Oslo", "count": 2, **common, "note": {"Some": 9}, "some": 9},
        {"to": "", "count": 1, **common, "note": "None", "some": None}]
    assert results(events, "ship") == [27, 13]


def test_a_glob_skips_the_functions_that_lack_a_variable(sonde, build):
    result = sonde.record("--probe", "calls@make_* seed", "--", build("values/calls.c", "-g"))
    assert [(event["name"], event["fields"]) for event in result.events] == [("make_large", {"seed": 10})]
    assert "skipped 1 of 2 functions (make_floats)" in result.stderr


def number(place):
    return place.split(":")[1]


@pytest.mark.parametrize("probe, words", [
    (f"{READY} totl", ["no variable 'totl'", "nearest: total"]),
    (f"{READY} order->itme", ["'struct order' has no member 'itme'", "nearest: item"]),
    (f"{READY} order->sizes[4]", ["index 4 is out of bounds", "4 elements"]),
    (f"{READY} order->sizes[-1]", ["out of bounds"]),
    (f"{READY} id->x", ["'id' has the type 'int', which has no members"]),
    (f"{READY} *id", ["neither a pointer nor an array"]),
    (f"{READY} &order->low", ["bit-field"]),
    (f"{READY} &id", ["'id' has no address"]),
    (f"{READY} id:string", ["neither a pointer nor an array of bytes"]),
    (f"{READY} order->item->weight:s32", ["'float', so use f64"]),
    (f"{READY} order->sizes:s16[5]", ["smaller than that"]),
    (f"{READY} enormous", ["cannot record 'enormous'", "32768 bytes"]),
    (f"{READY} $retval", ["use --function"]),
    (f"{READY} %rxa", ["no register '%rxa'", "rax"]),
    (f"{READY} @regoin", ["no symbol 'regoin'", "nearest: region"]),
    (f"{EARLY} step", ["'step' is not in scope", "it can be read at lines"]),
    (f"{line('shop.c', 'faded')} brief",
     ["'brief' is optimized out", "it can be read at line", number(line("shop.c", "alive"))]),
    ("checkout $arg3", ["has 2 parameters"]),
    ("parts%return $retval", ["returns void"]),
    ("note%return", ["inlined wherever it is used"]),
    ("checkout id order->", ["column 20", "\n    checkout id order->\n                       ^"]),
])
def test_bad_fetches_are_refused(sonde, build, probe, words):
    message = refusal(sonde, build_shop(build, "-g"), probe)
    assert all(word in message for word in words), message


@pytest.mark.parametrize("flags, probe, words", [
    ("-g0", "walk node", ["no variable 'node'", "no debug information", "-g"]),
    ("-g0", "walk $params", ["no debug information", "-g"]),
    ("-g1", "walk node", ["no variables", "-g"]),
    ("-g0", "walk counter", ["@counter"]),
    ("-g0", "walk $arg1->id", ["type of '$arg1' is not known", "+OFFSET($arg1)"]),
    ("-g0", "mixed $arg3:f32", ["depends on the type of $arg1"]),
])
def test_what_needs_debug_information_says_so(sonde, build, flags, probe, words):
    message = refusal(sonde, build("values/calls.c", flags), probe)
    assert all(word in message for word in words), message
