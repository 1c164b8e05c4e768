"""Runs in gdb: stops at a seeded-random instruction of each function, and saves the stacks of random hits."""
import json
import os
import random

import gdb

job = json.loads(os.environ["JOB"])
chance = random.Random(job["seed"])
for setting in ["startup-with-shell off", "breakpoint pending on", "backtrace past-main on",
                "backtrace past-entry on"]:
    gdb.execute(f"set {setting}")
for name in ["LINES", "COLUMNS", "JOB"]:
    gdb.execute(f"unset environment {name}")
gdb.execute("tbreak __libc_start_main")
gdb.execute("run")


def place_of(address, starts={}):
    """The object that holds it, and the address in its file."""
    if not any(start <= address < end for start, end in starts):
        biases = {}
        for words in map(str.split, open(f"/proc/{gdb.selected_inferior().pid}/maps")):
            start, end = (int(word, 16) for word in words[0].split("-"))
            starts[start, end] = words[-1], biases.setdefault(words[-1], start * (start != 0x400000))
    path, bias = next(place for (start, end), place in starts.items() if start <= address < end)
    return [path, address - bias]


class Site(gdb.Breakpoint):
    def __init__(self, address):
        super().__init__(f"*{address:#x}", internal=True)
        self.result = {"place": place_of(address), "hits": 0, "stacks": {}}

    def stop(self):
        if chance.random() < job["share"]:
            frame, stack = gdb.newest_frame(), []
            while frame:
                if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                    stack.append(place_of(frame.pc()))
                frame = frame.older()
            self.result["stacks"][self.result["hits"]] = stack
        self.result["hits"] += 1
        return False


def choose(function):
    """One of its first instructions, among which the frame is made."""
    entry = int(gdb.parse_and_eval(f"(unsigned long)&{function}"))
    return chance.choice(gdb.newest_frame().architecture().disassemble(entry, count=8))["addr"]


sites = [Site(choose(function)) for function in job["functions"]]
gdb.execute("continue")
json.dump([site.result for site in sites], open(job["output"], "w"))
