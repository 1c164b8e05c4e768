"""Reads backtraces with babeltrace2, and names their frames with nm, so that neither depends on Sonde."""
import collections
import functools
import os
import re
import urllib.parse

from harness import run

Stack = collections.namedtuple("Stack", "event field end inlined frames")
STACK = re.compile(r'(\w+) = (?:{ status = [^{]*{ )?{ \w+_end = \( "(\w+)"[^)]*\), inlined = (\d+), '
                   r"_frames_length = \d+, frames = \[(.*?) \] }")
SIGNAL = "<signal>"


@functools.cache
def functions_of(path):
    rows = map(str.split, run("nm", "-S", "--defined-only", path, status=None).stdout.splitlines())
    return [(int(row[0], 16), int(row[1], 16), row[3]) for row in rows if len(row) == 4 and row[2] in "tTi"]


class Trace:
    """The backtraces of one process and its forks, in order. Each frame is a path and an address there."""

    def __init__(self, folder):
        metadata = next(folder.rglob("metadata")).read_text()
        objects = [(int(start, 0), int(end, 0), os.path.realpath(urllib.parse.unquote(path)))
                   for start, end, path in re.findall(r"sonde:object (\S+) (\S+) '\w*' '(\S*)'", metadata)]
        self.placements = set()
        for count, note in re.findall(r"sonde:process \S+ \S+ \S+ '\S*' (\d+) (.*) \*/", metadata):
            numbers = [int(word, 0) for word in note.split()[:2 * int(count)]]
            self.placements |= {(*objects[number], bias) for number, bias in zip(numbers[::2], numbers[1::2])}
        self.place_of = functools.cache(self.place_of)
        self.stacks = [
            Stack(line.split()[3].rstrip(":"), field, end, int(inlined),
                  [self.place_of(int(word, 16)) for word in re.findall(r"0x\w+", frames)])
            for line in run("babeltrace2", folder).stdout.splitlines()
            for field, end, inlined, frames in STACK.findall(line)]

    def place_of(self, address):
        found = [(path, address - bias) for start, end, path, bias in sorted(self.placements)
                 if start <= address - bias <= end]
        return found[0] if found else (None, address)

    def summary(self, *paths):
        """How often each stack occurs, as its end and the functions of those files; '?' is any other code."""
        return collections.Counter(" ".join([f"{stack.end}:", *names(stack, paths)]) for stack in self.stacks)


def names(stack, paths):
    """A run of frames of one name, such as those in the C library, counts as one."""
    found = []
    paths = {os.path.realpath(path) for path in paths}
    for (path, address), before in zip(stack.frames, [(None, 0), *stack.frames]):
        address -= before != (None, 0)
        own = [name for start, size, name in (functions_of(path) if path in paths else [])
               if start <= address < start + size]
        name = own[0].split(".")[0] if own else SIGNAL if address <= 0 else "?"
        found += [name] if found[-1:] != [name] else []
    return found
