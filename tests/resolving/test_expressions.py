"""A filter selects the same events at a probe, at a tracepoint, in the kernel and in `view`.

Random filters run on the rows of programs/values/rows.c, and Python says what each should select. The sources
differ only in how much of a string they have, and in that some have no floats, bools or enums.
"""
import collections
import operator
import os
import random
import re
import struct

import pytest

from harness import parse_events
from linked_support import LINKED

FIRST_ID = 0x80000000
STRING_SIZE = 8
INTEGERS = ["s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"]
FIELDS = ["id", *INTEGERS, "f32", "f64", "flag", "color", "text"]
IN_STATX = {"id": "mask", "s8": "dfd:s8", "s16": "dfd:s16", "s32": "dfd", "u8": "flags:u8",
            "u16": "flags:u16", "u32": "flags", "s64": "buffer:s64", "u64": "buffer", "text": "filename"}
EDGES = [0, 1, 2, 5, 63, 64, -1, -2] + [2**bits - i for bits in (7, 8, 15, 16, 31, 32, 63) for i in (1, 0)]
REALS = [0.0, 0.1, -0.1, 1.0, 2.5, 255.0, 1e19]
COLORS = {"RED": -1, "GREEN": 2, "GREY": 3}
TEXTS = [None, "", "a", "ab", "ba", "a*", "a?", "abababab", "ababababa", "abababaab", "bbbbbbbbba",
         "a" * 170 + "b", "ab" * 90]
ORDERS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
          ">=": operator.ge}

# `text` has "{name}" for each field, and `value` computes it for a row. A literal has no sign of its own.
NO_SIGN, SIGNED, UNSIGNED = range(3)
Term = collections.namedtuple("Term", "text value sign bits", defaults=[NO_SIGN, None])
Cut = collections.namedtuple("Cut", "beginning")


class Unknown(Exception):
    """The answer needs what the source does not have, which makes the whole filter false."""


def wrapped(number, bits=64, is_signed=True):
    low = 2**(bits - 1) * is_signed
    return (number + low) % 2**bits - low


def single(real):
    return struct.unpack("f", struct.pack("f", real))[0]


def make_rows(chance):
    rows = []
    for index in range(3 * len(TEXTS)):
        bases = {name: chance.choice(EDGES) for name in ("s", "u", "64")}
        row = {name: wrapped(bases["64" if "64" in name else name[0]], int(name[1:]), name[0] == "s")
               for name in INTEGERS}
        rows.append(dict(row, f32=single(chance.choice(REALS)), f64=chance.choice([*REALS, float("nan")]),
                         flag=chance.randrange(2), color=chance.choice([*COLORS.values(), 7]),
                         text=TEXTS[index % len(TEXTS)]))
    return rows


def matches(parts, text):
    """Whether the text matches. One that was cut must give the same answer however it goes on."""
    def fits(whole):
        pattern = "".join(".*" if part == "*" else re.escape(part[-1]) for part in parts)
        return bool(re.fullmatch(pattern, whole))
    if text is None:
        raise Unknown
    if not isinstance(text, Cut):
        return fits(text)
    plain = "".join(part[-1] for part in parts if part != "*")
    answers = {fits(text.beginning + rest) for rest in ["#", *(plain[at:] for at in range(len(plain) + 1))]}
    if len(answers) > 1:
        raise Unknown
    return answers.pop()


def shifted(sign, number, count):
    if not 0 <= count < 64:
        raise Unknown
    return wrapped(number << count if sign == "<<" else number % 2**64 >> count)


def computed(sign, a, b):
    if sign in "+-*":
        return {"+": a + b, "-": a - b, "*": a * b}[sign]
    if not b:
        raise Unknown
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return quotient if sign == "/" else a - quotient * b


def constant(value, text=None):
    return Term(text or repr(value), lambda row: value)


def field(name, convert=lambda value: value):
    return Term(f"{{{name}}}", lambda row: convert(row[name]))


def integer_field(name):
    return field(name)._replace(sign=SIGNED if name[0] == "s" else UNSIGNED, bits=int(name[1:]))


def joined(left, sign, right, apply):
    return Term(f"({left.text} {sign} {right.text})", lambda row: apply(left.value(row), right.value(row)))


def with_sign(term, sign):
    return Term(term.text, lambda row: wrapped(term.value(row), is_signed=sign != UNSIGNED), sign)


class Maker:
    """Makes random filters of three kinds: with every type; with only integers and strings, as the kernel's
    events have; and with only the tests that the kernel can apply by itself."""

    def __init__(self, chance, kind):
        self.chance = chance
        plain = [self.integer_test] * 3 + [self.arithmetic_test] * 2 + [self.text_test] * 2
        self.tests = [plain + [self.float_test, self.enum_test, self.bool_test] * 2, plain,
                      [self.kernel_test]][kind]

    def compared(self, *sides, signs=tuple(ORDERS)):
        left, right = self.chance.sample(sides, 2)
        sign = self.chance.choice(signs)
        return joined(left, sign, right, ORDERS[sign])

    def literal(self):
        number = self.chance.choice(EDGES)
        return constant(number)._replace(sign=UNSIGNED if number >= 2**63 else NO_SIGN)

    def integer(self):
        value = integer_field(self.chance.choice([*INTEGERS, "s32", "u32", "s64", "u64", "u64"]))
        if self.chance.random() < 0.6:
            return value
        sign = self.chance.choice(["&", "&", "|", "^", "<<", ">>", "~", "-"])
        if sign in "~-":
            return with_sign(Term(sign + value.text, lambda row: -value.value(row) - (sign == "~")),
                             value.sign if sign == "~" else SIGNED)
        if sign in ("<<", ">>"):
            count = self.chance.choice([field("s8"), constant(self.chance.randrange(64))])
            return with_sign(joined(value, sign, count, lambda a, b: shifted(sign, a, b)), value.sign)
        apply = {"&": operator.and_, "|": operator.or_, "^": operator.xor}[sign]
        other = self.chance.choice([self.literal] * 2 + [self.integer])()
        return with_sign(joined(value, sign, other, apply), max(value.sign, other.sign))

    def arithmetic(self, depth=2):
        """C's: both sides are converted to a common type, of at least an int, and the result wraps in it."""
        if not depth or self.chance.random() < 0.25:
            if self.chance.random() < 0.7:
                term = integer_field(self.chance.choice(INTEGERS))
                return term if term.bits >= 32 else term._replace(sign=SIGNED, bits=32)
            number = self.chance.choice([edge for edge in EDGES if 0 <= edge < 2**63])
            return constant(number)._replace(sign=SIGNED, bits=32 if number < 2**31 else 64)
        sides = [self.arithmetic(depth - 1) for _ in range(2)]
        bits = max(side.bits for side in sides)
        is_signed = all(side.sign == SIGNED or side.bits < bits for side in sides)
        sign = self.chance.choice("+-*/%")

        def apply(*numbers):
            return wrapped(computed(sign, *(wrapped(each, bits, is_signed) for each in numbers)),
                           bits, is_signed)
        return joined(sides[0], sign, sides[1], apply)._replace(sign=SIGNED if is_signed else UNSIGNED,
                                                                bits=bits)

    def arithmetic_test(self):
        value = self.arithmetic()
        while not value.text.startswith("("):
            value = self.arithmetic()
        return self.compared(value, integer_field(self.chance.choice(INTEGERS)), signs=("<", "<=", ">", ">="))

    def integers_compared(self, value, other):
        """Orders are those of the numbers, and equality is that of the bits. Some orders are refused."""
        sign = self.chance.choice(list(ORDERS))
        number = None if "{" in other.text else other.value(None)
        if number is not None and (number < 0 or number == 0 and sign == "<" if value.sign == UNSIGNED
                                   else number >= 2**63):
            sign = self.chance.choice(["==", "!="])
        if sign in ("==", "!="):
            is_cut = value.sign == UNSIGNED and value.bits and number and -2**(value.bits - 1) <= number < 0
            value, other = (Term(side.text, lambda row, side=side, bits=value.bits if is_cut else 64:
                                 side.value(row) % 2**bits) for side in (value, other))
        if self.chance.random() < 0.5:
            value, other, sign = other, value, sign.translate(str.maketrans("<>", "><"))
        return joined(value, sign, other, ORDERS[sign])

    def integer_test(self):
        if self.chance.random() < 0.2:
            return self.integer()
        return self.integers_compared(self.integer(), self.chance.choice([self.literal, self.integer])())

    def kernel_test(self):
        value = integer_field(self.chance.choice(["s32", "u32", "u64"]))
        if self.chance.random() < 0.15:
            return joined(value, "&", self.literal(), operator.and_)
        return self.integers_compared(value, self.literal())

    def float_test(self):
        real = self.chance.choice(REALS)
        return self.compared(*self.chance.choice([
            (field("f32"), constant(single(real), repr(real))), (field("f64"), constant(real)),
            (field("f32"), field("f64")),
            (field(self.chance.choice(["s8", "s64", "u64"]), float), field("f64"))]))

    def enum_test(self):
        name, number = self.chance.choice(list(COLORS.items()))
        if self.chance.random() < 0.3:
            is_green_or_grey = Term("{color}", lambda row: row["color"] in (2, 3))
            return self.compared(is_green_or_grey, constant(True, '"GRE*"'), signs=("==", "!="))
        return self.compared(field("color"), constant(number, self.chance.choice([name, f'"{name}"', None])))

    def bool_test(self):
        truth = self.chance.choice([("true", 1), ("false", 0), ('"true"', 1), ('"false"', 0)])
        return self.compared(field("flag"), constant(truth[1], truth[0]), signs=("==", "!="))

    def text_test(self):
        parts = self.chance.choice([[], list("abababab"), ["*"], [], ["*"]]) + self.chance.choices(
            ["a", "a", "b", "b", "*", "*", r"\*", "?"], k=self.chance.randrange(4))
        is_match = Term("{text}", lambda row: matches(parts, row["text"]))
        return self.compared(is_match, constant(True, f'"{"".join(parts)}"'), signs=("==", "!="))

    def filter(self, depth=3):
        sign = self.chance.choice(["&&", "||", "&&", "||", "!", None]) if depth else None
        if not sign:
            return self.chance.choice(self.tests)()
        left, right = (self.filter(self.chance.randrange(depth)) for _ in range(2))
        if sign == "!":
            return Term(f"!{left.text}", lambda row: not left.value(row))
        return Term(f"({left.text} {sign} {right.text})",
                    lambda row: (right if bool(left.value(row)) == (sign == "&&") else left).value(row))


def accepts(term, row):
    try:
        return term.value(row)
    except Unknown:
        return False


def spelled(term, names=None):
    return term.text.format_map(names or {name: name for name in FIELDS})


class Trial:
    def __init__(self, sonde, build, seed):
        chance = random.Random(seed)
        self.sonde = sonde
        self.program = build("values/rows.c", *LINKED)
        self.rows = make_rows(chance)
        self.filters = [Maker(chance, [0, 1, 0, 2][index % 4]).filter() for index in range(144)]

    def record(self, *options, rounds=1):
        lines = [" ".join(str(row[name]) for name in ("s32", "u32", "u64", "f32", "f64", "flag", "color"))
                 + (" NULL" if row["text"] is None else f" ={row['text']}") for row in self.rows]
        return self.sonde.record(*options, "--", self.program, str(rounds), input="\n".join(lines))

    def check(self, filters, selections, text_seen=lambda text: text):
        """Each selection is the ids that the filter in its place has chosen."""
        rows = [dict(row, text=text_seen(row["text"])) for row in self.rows]
        wanted = [[index for index, row in enumerate(rows) if accepts(term, row)] for term in filters]
        assert sum(0 < len(indexes) < len(rows) for indexes in wanted) > len(filters) / 2
        for term, indexes, ids in zip(filters, wanted, selections):
            assert [number % 256 for number in ids] == indexes, spelled(term)

    def select_by_rules(self, source, filters, names):
        """An event that several rules take is recorded once, so each rule gets a round of its own."""
        options = []
        for index, term in enumerate(filters):
            first = FIRST_ID + 256 * index
            own = Term(f"{{id}} >= {first} && {{id}} < {first + 256} && {term.text}", None)
            options += [*source, "--filter", spelled(own, names)]
        ids = [event["fields"][names["id"]] for event in self.record(*options, rounds=len(filters)).events]
        return [[number for number in ids if (number - FIRST_ID) // 256 == index]
                for index in range(len(filters))]


@pytest.fixture
def trial(sonde, build):
    return Trial(sonde, build, int(os.environ.get("SEED", 1)))


def cut_at(size):
    return lambda text: Cut(text[:size]) if text and len(text) > size else text


FETCHES = " ".join(f"row->{name}" for name in FIELDS)


def test_at_a_probe(trial):
    for filters in (trial.filters[first:first + 48] for first in range(0, len(trial.filters), 48)):
        names = {name: f"row->{name}" for name in FIELDS}
        probes = [f"--probe=f{index}=sample row->id if {spelled(term, names)}"
                  for index, term in enumerate(filters)]
        events = trial.record(*probes).events
        trial.check(filters, [[event["fields"]["id"] for event in events if event["name"] == f"f{index}"]
                              for index in range(len(filters))])


def test_at_a_tracepoint(trial):
    # A tracepoint has no bools, only numbers.
    filters = [term for term in trial.filters if not re.search('"(true|false)"', term.text)]
    names = {name: name for name in FIELDS}
    selections = [ids for first in range(0, len(filters), 48)
                  for ids in trial.select_by_rules(["--event", "rows:row"], filters[first:first + 48], names)]
    trial.check(filters, selections, lambda text: "(null)" if text is None else text)


@pytest.mark.skipif(os.geteuid() != 0, reason="the kernel's events need root")
def test_at_a_kernel_event(trial):
    source = ["--syscall", "syscall_entry_statx"]
    paths = [event["fields"]["filename"] for event in trial.record(*source).events]
    has_text = isinstance(paths[1], str)  # Some kernels give only the pointer.
    filters = [term for term in trial.filters[1::2] if has_text or "{text}" not in term.text]
    # With few rules at a time, their filters are short enough to be given to the kernel too.
    selections = [ids for first in range(0, len(filters), 9)
                  for ids in trial.select_by_rules(source, filters[first:first + 9], IN_STATX)]
    trial.check(filters, selections, cut_at(max(len(path) for path in paths if path) if has_text else 256))


def test_in_view(trial):
    trace = trial.record("--probe", f"sample {FETCHES}", "--string-size", str(STRING_SIZE)).trace
    outputs = [trial.sonde("view", trace, "--format=json", f"--filter={spelled(term)}")
               for term in trial.filters]
    trial.check(trial.filters, [[event["fields"]["id"] for event in parse_events(output.stdout)]
                                for output in outputs], cut_at(STRING_SIZE))


def test_what_only_a_trace_allows(trial):
    """Orders of text, the names of values as text, and conditions that are meant for other events."""
    trace = trial.record("--probe", f"sample {FETCHES}", "--probe", "other=main argc").trace
    name = {number: name for name, number in COLORS.items()}.get
    for text, test, remark in [
        ('text < "ab"', lambda row: row["text"] is not None and row["text"] < "ab", ""),
        ('color >= "GREX"', lambda row: name(row["color"], "") >= "GREX", ""),
        ('color == ""', lambda row: not name(row["color"]), ""),
        ("color == text", lambda row: name(row["color"], "") == row["text"], ""),
        ('color != "BLUE"', lambda row: True, "'color' has no value named 'BLUE'"),
        ("text != 0", lambda row: row["text"] is not None, "does not tell a NULL 'text'"),
        ("text[1] == 'b' && \"a\" < \"b\"", lambda row: (row["text"] or "")[1:2] == "b", ""),
        ("flag || argc == 2", lambda row: row["flag"], ""),
    ]:
        result = trial.sonde("view", trace, "--format=json", "--filter", text)
        assert [event["fields"]["id"] % 256 for event in parse_events(result.stdout)] == \
            [index for index, row in enumerate(trial.rows) if test(row)], text
        assert remark in result.stderr if remark else not result.stderr
