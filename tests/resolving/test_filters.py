"""Filters, on the rows of programs/values/samples.c."""
import operator
import random

import pytest

from values_support import fields, record, refusal

NUMBERS = [-3, 0, 7, 200, 64]
FLAGS = [0x0f, 0xf0, 0xff, 0, 1]


@pytest.fixture
def samples(build):
    return build("values/samples.c", "-g")


def accepted(events, name):
    return [event["fields"]["id"] for event in events.get(name, [])]


def check(sonde, program, cases):
    events = record(sonde, program, probes=[f"f{index}=sample id {text}" for index, text in enumerate(cases)])
    assert {text: accepted(events, f"f{index}") for index, text in enumerate(cases)} == cases


def test_numbers(sonde, samples):
    check(sonde, samples, {
        "if row->number < 0": [0],
        "if row->number": [0, 2, 3, 4],
        "if !row->number || id == 04": [1, 4],
        "if row->flags & 0x10 == 0x10": [1, 2],
        "if row->flags >> 4 == 15 && ~row->flags & 1": [1],
        "if -row->number == 3": [0],
        "if 1 << row->number != 5": [1, 2],
        "if row->number:u8 == 253": [0],
        "if row->number > 6.5": [2, 3, 4],
        "if row->ratio == 0.1": [0],
        "if row->ratio < -1": [1],
        "if row->ratio >= 1e9": [3],
        "if row->ratio != row->ratio": [2],
        "if !row->ratio": [4],
        "if (id > 0 && id) == 1": [1, 2, 3, 4],
        "if row->code[1] == '*'": [2],
        "if row->color == GREEN": [1, 3],
        'if "BLUE" == row->color || RED == row->color': [0, 2, 4],
        "if row->color == 2": [2],
        "if row->is_set == true": [0, 2],
        "if row->next == NULL": [1, 3],
        "if $arg1 == 1 || %edi == 2 || +0($arg2):s32 == 200": [1, 2, 3],
    })


def test_strings(sonde, samples):
    check(sonde, samples, {
        'if name == "alpha"': [0],
        'if name == "alph"': [],
        'if name == "a*"': [0, 2],
        r'if name == "a\*b"': [2],
        'if "*.log" != name': [0, 2, 4],
        'if name == ""': [4],
        'if row->code == "abcd"': [0],
        "if name == row->code": [2, 4],
        "if name == 0": [3],
        "if name && id > 1": [2, 4],
        'if $ctx.procname == "samp*" && $ctx.vpid == $ctx.vtid && $ctx.cpu_id >= 0 && id == 1': [1],
    })


def test_an_unreadable_value_makes_the_whole_filter_false(sonde, samples):
    check(sonde, samples, {
        "if row->next->number != 99": [0, 2],
        "if !(row->next->number == 99)": [0, 2],
        "if row->next->number == 99 || id >= 0": [0, 2],
        "if id >= 3 || row->next->number == 0": [0, 3, 4],
    })


def test_fields_come_before_variables(sonde, samples):
    check(sonde, samples, {
        "n=row->number if n == 7": [2],
        "row->number if number == 7": [2],
        "name=row->number if name == 7": [2],
        "next=row->next if next->number == -3": [2],
        "name[0] if name == 'a' && name[1] == 'l'": [0],
        "bytes=row->code:u8[4] if bytes[3] == 100": [0],
    })


def test_the_filter_option_adds_to_the_probes_own(sonde, samples):
    result = sonde.record("--probe", "sample id if id == 0 || id > 2",
                          "--filter", "id == 1 || id < 4", "--", samples)
    assert fields(result.events) == [{"id": 0}, {"id": 3}]


def test_a_filter_on_the_return_writes_only_exits_with_the_entrys_values(sonde, samples):
    events = record(sonde, samples, functions=[
        "large=sample id name if $retval > 100",
        'mixed=sample id if id < 4 && (retval == 0 || name == "alpha" || $retval:s32 == id << 1 | 10)',
        'timed=sample id if duration_ns < 1000000000000 && end == "return" && id == 2',
        "never=sample id if duration_ns > 1000000000000 || end == unwound",
        "early=sample id if id == 4",
    ], probes=["back=sample%return id if $retval < id"])
    assert sorted(events) == ["back", "early_entry", "early_exit", "large_exit", "mixed_exit", "timed_exit"]
    assert fields(events["large_exit"], "duration_ns") == [
        {"id": 3, "name": None, "retval": 400, "end": "return"},
        {"id": 4, "name": "", "retval": 128, "end": "return"}]
    assert accepted(events, "mixed_exit") == [0, 1, 2]
    assert accepted(events, "timed_exit") == [2]
    assert accepted(events, "back") == [0, 1]
    assert fields(events["early_exit"], "duration_ns") == [{"retval": 128, "end": "return"}]


def signed(number):
    return (number + 2**63) % 2**64 - 2**63


OPERATORS = [  # from the weakest to the strongest, as lttng-event-rule(7) lists them
    {"||": lambda a, b: bool(a or b)}, {"&&": lambda a, b: bool(a and b)},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"|": operator.or_}, {"^": operator.xor}, {"&": operator.and_},
    {"<<": lambda a, b: signed(a << b), ">>": lambda a, b: signed(a % 2**64 >> b)},
]


def random_filter(chance, depth, weakest=0):
    """Its text, with as few parentheses as it needs, and its value for each row."""
    if not depth:
        literal = chance.choice([0, 1, 7, 0xf0, -3, 2**63 - 1])
        return chance.choice([("id", range(5)), ("row->number", NUMBERS), ("row->flags:s64", FLAGS),
                              (str(literal), [literal] * 5)])
    if chance.random() < 0.15:
        sign, apply = chance.choice([("!", operator.not_), ("~", operator.invert),
                                     ("-", lambda a: signed(-a))])
        text, values = random_filter(chance, depth - 1, len(OPERATORS))
        return f"{sign} {text}", [int(apply(value)) for value in values]
    strength = chance.randrange(len(OPERATORS))
    sign, apply = chance.choice(list(OPERATORS[strength].items()))
    left, lefts = random_filter(chance, depth - 1, strength)
    right, rights = ("id", range(5)) if sign in ("<<", ">>") else \
        random_filter(chance, chance.randrange(depth), strength + 1)
    text = f"{left} {sign} {right}"
    return f"({text})" if strength < weakest else text, [int(apply(a, b)) for a, b in zip(lefts, rights)]


def test_random_filters_agree_with_python(sonde, samples):
    chance = random.Random(3)
    for _ in range(4):
        filters = [random_filter(chance, 4) for _ in range(30)]
        check(sonde, samples,
              {f"if {text}": [id for id in range(5) if values[id]] for text, values in filters})


@pytest.mark.parametrize("text, words", [
    ("n=id if m == 1", ["no field or variable 'm'", "nearest: n"]),
    ("if nmae", ["nearest: name"]),
    ('if id == "1"', ["type mismatch", "id is an integer (int)", "is a string"]),
    ("if name > 3", ["type mismatch", "name is a string (const char *)"]),
    ('if name < "b"', ["only == and !="]),
    ("if *row == 1", ["type mismatch", "struct row"]),
    ("if row->ratio & 1", ["type mismatch", "needs an integer"]),
    ("if row->code", ["a condition is needed"]),
    ("if row->color == GRENE", ["no value named 'GRENE'", "nearest: GREEN"]),
    ('if row->color == "GRENE"', ["nearest: GREEN"]),
    ("if row->flags < 0", ["'row->flags' is unsigned", "== -1"]),
    ("if -5 < (row->flags & id)", ["is unsigned"]),
    ("if id < 0x8000000000000000", ["'id' is signed", ":u64"]),
    ("if id << 64", ["from 0 to 63"]),
    ("if $ctx.vpdi == 1", ["no context 'vpdi'", "vpid"]),
    ("if duration_ns > 5", ["--function"]),
    ("if id + == 2", ["column 16", "expected a value"]),
    ("if " + "id | (" * 20 + "id" + ")" * 20, ["nested too deeply"]),
])
def test_bad_filters_are_refused(sonde, samples, text, words):
    message = refusal(sonde, samples, f"sample {text}")
    assert all(word in message for word in words), message
