"""Metadata in CTF 2, and an event with a field of every class."""
import json
import struct

import pytest


def bits(kind, length, order="little", **more):
    return {"type": f"fixed-length-{kind}", "length": length, "byte-order": f"{order}-endian"} | dashed(more)


def dashed(properties):
    return {key.replace("_", "-"): value for key, value in properties.items()}


def unsigned(length, *roles, **more):
    return bits("unsigned-integer", length, **more) | ({"roles": roles} if roles else {})


def of(kind, **properties):
    return {"type": kind} | dashed(properties)


def structure(**members):
    return of("structure",
              member_classes=[{"name": name, "field-class": kind} for name, kind in members.items()])


def sequence_of(fragments):
    return "".join(f"\x1e{json.dumps(fragment, indent=1)}\n" for fragment in fragments).encode()


def one_class(payload, *more):
    return [of("preamble", version=2), *more, of("data-stream-class"),
            of("event-record-class", name="e", payload_field_class=payload)]


def leb128(number):
    low, rest = number & 0x7f, number >> 7
    return bytes([low]) if rest == -(low >> 6) else bytes([low | 0x80]) + leb128(rest)


LENGTH = {"path": ["n"]}
TEXT = "aé日😀"
QUAD = (0xc000 << 112 | 1 << 110).to_bytes(16, "big")
# Each field class, its bytes, and its value.
FIELDS = {
    "n": (of("variable-length-unsigned-integer"), b"\x84\x80\x00", 4),
    "_under": ("byte", b"\x07", 7),
    "low": (of("variable-length-signed-integer"), leb128(-1 << 63), -1 << 63),
    "high": (of("variable-length-unsigned-integer"), leb128((1 << 64) - 1), (1 << 64) - 1),
    "named": (of("variable-length-signed-integer", mappings={"a": [[5, 9], [-3, -2]]}), leb128(-2), "a"),
    "mirror": (unsigned(16, bit_order="last-to-first"), b"\x01\x40", 0x8002),
    "mirror_big": (bits("signed-integer", 16, "big", bit_order="first-to-last"), b"\x80\x01", -0x7fff),
    "flags": (bits("bit-map", 5, flags={"A": [[0, 1]]}), b"\x53", "0x13"),
    "array": (bits("bit-array", 3), b"", "0x2"),
    "yes": (bits("boolean", 72), bytes(8) + b"\x10", True),
    "wide": (unsigned(72, order="big"), bytes(range(1, 10)), "0x010203040506070809"),
    "half": (bits("floating-point-number", 16), struct.pack("<e", 0.375), 0.375),
    "tiny": (bits("floating-point-number", 16), b"\x00\x02", pytest.approx(2 ** -15)),
    "quad": (bits("floating-point-number", 128, "big"), QUAD, -2.5),
    "utf16": (of("null-terminated-string", encoding="utf-16be"), (TEXT + "\0").encode("utf-16be"), TEXT),
    "utf32": (of("static-length-string", length=24, encoding="utf-32le"), (TEXT + "\0x").encode("utf-32le"),
              TEXT),
    "text": (of("dynamic-length-string", length_field_location=LENGTH), b"ab\0c", "ab"),
    "blob": (of("dynamic-length-blob", length_field_location=LENGTH), b"a\0\xff\1", "6100ff01"),
    "there": (of("optional", selector_field_location={"path": ["yes"]}, field_class="byte"), b"\x09", 9),
    "absent": (of("optional", selector_field_location=LENGTH, selector_field_ranges=[[0, 3]],
                  field_class="byte"),
               b"", None),
    "choice": (of("variant", selector_field_location={"origin": "event-record-payload", "path": ["n"]},
                  options=[
        {"name": name, "selector-field-ranges": ranges, "field-class": structure(size=unsigned(length))}
        for name, ranges, length in [("x", [[0, 3]], 8), ("y", [[9, 9], [4, 5]], 16)]]), b"\2\0",
               {"y": {"size": 2}}),
    "rows": (of("dynamic-length-array", length_field_location={"path": ["choice", "size"]},
                element_field_class=structure(
                    own="byte",
                    inner=of("dynamic-length-string",
                             length_field_location={"origin": "event-record-payload",
                                                    "path": ["rows", "own"]}),
                    outer=of("dynamic-length-blob", length_field_location={"path": [None, "n"]}))),
             b"\1a\0\0\0\1\2bc\0\0\0\2",
             [{"own": 1, "inner": "a", "outer": "00000001"}, {"own": 2, "inner": "bc", "outer": "00000002"}]),
}
EVERY_CLASS = one_class(structure(**{name: field[0] for name, field in FIELDS.items()}),
                        of("field-class-alias", name="byte", field_class=unsigned(8)))
EVERY_FIELD = b"".join(field[1] for field in FIELDS.values())
