"""Runs a program under Sonde with a probe on each of many lines, and gathers every hit."""
import dataclasses
import json
import os
import pathlib
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import typing

from .subjects import Failure, Subject, run

# Sonde names one refused probe at a time, and each refusal costs a new start. So a run has only so many.
BATCH = 150
# Addresses differ from run to run. Without them, most hits of a line are equal, and are kept and parsed once.
ADDRESS = "an address"
NON_NULL = re.compile('"0x[1-9a-f][0-9a-f]*"')


class Line(typing.NamedTuple):
    path: str
    number: int


@dataclasses.dataclass
class Recording:
    # As JSON text, since most are never looked at. A line that was refused is absent.
    hits: dict[Line, list[str]] = dataclasses.field(default_factory=dict)
    marks: dict[Line, str] = dataclasses.field(default_factory=dict)  # why a count is called approximate
    refusals: dict[Line, str] = dataclasses.field(default_factory=dict)

    def __or__(self, other: "Recording") -> "Recording":
        return Recording(self.hits | other.hits, self.marks | other.marks, self.refusals | other.refusals)


@dataclasses.dataclass
class Recorder:
    sonde: pathlib.Path
    subject: Subject
    folder: pathlib.Path  # where the program runs
    scratch: pathlib.Path = pathlib.Path()  # the folder of the recording that is being made

    def lines_with_code(self, program: pathlib.Path, path: str) -> set[Line]:
        result = subprocess.run([self.sonde, "probe", "-x", program, "--lines", f'"{path}"', "--json"],
                                capture_output=True)
        return {Line(path, row["line"]) for listing in json.loads(result.stdout or "[]")
                for row in listing["lines"] if row["can_probe"]}

    def attempt(self, program: pathlib.Path, probes: dict[int, str], perturb: int) -> tuple[int, str]:
        """Returns the key of a probe that Sonde refused, or -1; and what Sonde said."""
        listing = self.scratch / "probes"
        listing.write_text("".join(f"--probe 'p{key}={text}'\n" for key, text in probes.items()))
        shutil.rmtree(self.scratch / "trace", ignore_errors=True)
        result = subprocess.run(
            [self.sonde, "record", "-o", self.scratch / "trace", "--blocking", "--buffer-size=4M",
             "--string-size=48", f"--probes-from={listing}", "--", "subject", *self.subject.arguments],
            cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace",
            env={"SONDE_HOME": str(self.scratch), "PATH": str(self.scratch), "MALLOC_PERTURB_": str(perturb)})
        if not result.returncode and re.search(r" recorded, 0 lost", result.stderr):
            return -1, result.stderr
        refusal = r"(?m)^sonde: \S*probes:(\d+): (?:.*(cannot patch p(\d+))|)(.*)"
        if match := re.search(refusal, result.stderr):
            return int(match[3]) if match[3] else list(probes)[int(match[1]) - 1], match[0]
        if match := re.search(r"cannot patch p(\d+) .*", result.stderr):
            return int(match[1]), match[0]
        raise Failure(f"{program} failed under Sonde, with the status {result.returncode}:\n"
                      f"{result.stderr[-2000:]}")

    def record(self, program: pathlib.Path, fetches: dict[Line, list[str]], perturb: int = 1) -> Recording:
        """A fetch that Sonde refuses is left out, and so is a line. `perturb` fills fresh heap memory."""
        recording = Recording()
        batches = -(-len(fetches) // BATCH)
        with tempfile.TemporaryDirectory() as scratch:
            self.scratch = pathlib.Path(scratch)
            # A program may look at its own name and folder, so these are the same for every build.
            shutil.copy(program, self.scratch / "subject")
            for batch in range(batches):
                # Neighbouring lines go to different runs, so that their patches do not compete for bytes.
                self.record_batch(program, {line: fetches[line] for line in sorted(fetches)[batch::batches]},
                                  perturb, recording)
        return recording

    def recall(self, program: pathlib.Path, fetches: dict[Line, list[str]], perturb: int = 1) -> Recording:
        """As record(), but it keeps the hits beside the program, and takes them from there the next time."""
        path = program.with_name(f"recording-{perturb}-{'values' if any(fetches.values()) else 'counts'}")
        asked, known = pickle.loads(path.read_bytes()) if path.exists() else ({}, Recording())
        new = {line: sorted({*words, *asked.get(line, [])}) for line, words in fetches.items()
               if line not in asked or not set(words) <= set(asked[line])}
        if new:
            known |= self.record(program, new, perturb)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickle.dumps((asked | new, known)))
            draft.rename(path)
        return Recording({line: known.hits[line] for line in fetches.keys() & known.hits.keys()},
                         {line: known.marks[line] for line in fetches.keys() & known.marks.keys()})

    def record_batch(self, program: pathlib.Path, fetches: dict[Line, list[str]], perturb: int,
                     recording: Recording) -> None:
        lines = list(fetches)
        wanted = {key: list(fetches[line]) for key, line in enumerate(lines)}
        first = 0  # the probes before this one are known to resolve
        while True:
            probes = {key: f'"{lines[key].path}":{lines[key].number} {" ".join(wanted[key])}'
                      for key in wanted if key >= first}
            refused, said = self.attempt(program, probes, perturb) if probes else (-1, "")
            if refused < 0 and not first:
                break
            first = 0 if refused < 0 or "cannot patch" in said else refused
            if refused < 0:
                continue
            blamed = [fetch for fetch in wanted[refused]
                      if re.search(rf"'\*?{re.escape(fetch.rpartition('*')[2])}'", said)]
            if wanted[refused] and "cannot patch" not in said:
                wanted[refused].remove(blamed[0] if blamed else wanted[refused][-1])
            else:
                recording.refusals[lines[refused]] = said
                del wanted[refused]
        recording.hits.update((lines[key], []) for key in wanted)
        if wanted:
            self.read_trace(lines, said, recording, has_fields=any(wanted.values()))

    def read_trace(self, lines: list[Line], summary: str, recording: Recording, has_fields: bool) -> None:
        trace = self.scratch / "trace"
        name = re.compile(r'"name":"p(\d+)"')
        if has_fields:
            events = NON_NULL.sub(f'"{ADDRESS}"', run(self.sonde, "view", "--format=json", trace))
            for event in events.split("\n"):
                if match := name.search(event):
                    hit = sys.intern("{" + event[event.index('"fields":'):])
                    recording.hits[lines[int(match[1])]].append(hit)
        else:
            for count, key in re.findall(r"(?m)^sonde: ~?(\d+) events? from 'p(\d+)=", summary):
                recording.hits[lines[int(key)]] = ['{"fields":{}}'] * int(count)
        # A mark must be in the trace. Only a line without events has nothing there to carry one.
        for key, note in re.findall(r"(?m)^sonde: ~0 events from 'p(\d+)=.*?': (.*)", summary):
            recording.marks[lines[int(key)]] = note
        if "sonde: ~" in summary:
            for entry in json.loads(run(self.sonde, "report", "--json", trace))["events"]:
                if not entry.get("count_exact", True):
                    recording.marks[lines[int(entry["name"][1:])]] = entry["count_note"]
