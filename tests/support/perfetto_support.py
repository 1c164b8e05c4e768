"""Fixtures that export a trace for Perfetto, decode it, and pair its slices as Perfetto does."""
import collections
import importlib.util
import types

import pytest

from harness import PROGRAMS, run
from made_traces import START_WALL_NS

Slice = collections.namedtuple("Slice", "begin end name fields track")


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    run("protoc", "-I", PROGRAMS / "traces", f"--python_out={folder}", "perfetto.proto")
    specification = importlib.util.spec_from_file_location("perfetto_pb2", folder / "perfetto_pb2.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def value_of(annotation):
    kind = annotation.WhichOneof("value")
    if kind:
        return hex(annotation.pointer) if kind == "pointer" else getattr(annotation, kind)
    return [value_of(each) for each in annotation.elements] or fields_of(annotation.members)


def fields_of(annotations):
    return {annotation.name: value_of(annotation) for annotation in annotations}


def pair_up(packets, tracks, start):
    """By time, and in the file's order at the same time; an end is that of the latest beginning."""
    stacks, slices, instants = collections.defaultdict(list), [], []
    for packet in sorted((each for each in packets if each.HasField("event")), key=lambda each: each.time):
        event, time = packet.event, packet.time - start
        item = Slice(time, None, event.name, fields_of(event.annotations), tracks[event.track])
        if event.kind == event.ENDS:
            slices.append(stacks[event.track].pop()._replace(end=time))
        else:
            (instants if event.kind == event.INSTANT else stacks[event.track]).append(item)
    return sorted(sum(stacks.values(), slices), key=lambda item: item.begin), instants


@pytest.fixture
def export(sonde, schema):
    def export(*arguments, start=START_WALL_NS, **options):
        sonde("export", "--format", "perfetto", "-o", "out", *arguments, **options)
        data = (sonde.home / "out").read_bytes()
        file = schema.File.FromString(data)
        file.DiscardUnknownFields()
        assert file.IsInitialized() and file.ByteSize() == len(data)
        tracks = {}
        for packet in file.packets:
            assert packet.sequence and (not packet.HasField("event") or packet.event.track in tracks)
            if packet.HasField("track"):
                tracks[packet.track.id] = packet.track
        slices, instants = pair_up(file.packets, tracks, start)
        return types.SimpleNamespace(packets=file.packets, tracks=tracks, slices=slices, instants=instants)
    return export
