"""
Writes the manual pages, so that they cannot differ from their sources: each command's from its help, and the
others from docs/. Meson runs it as it installs. lowdown turns the Markdown into roff.
"""
import argparse
import os
import pathlib
import re
import subprocess

DOCS = pathlib.Path(__file__).resolve().parent.parent / "docs"

# A document's page, its section, what it is about, and the commands whose pages point to it.
TOPICS = {
    "concepts": ("concepts", 7, "probes, tracepoints, events, buffers and sessions", "*"),
    "cookbook": ("cookbook", 7, "one command for each common question", "trace"),
    "tutorial": ("tutorial", 7, "find a slow call in a running server", ""),
    "recording": ("recording", 7, "sources, targets, buffers and exit statuses", "record trace"),
    "unattended": ("unattended", 7, "bounds, rotation, snapshots and time", "record"),
    "probes": ("probes", 7, "the language of probes and filters", "record trace probe enable-event"),
    "choosing-hits": ("choosing-hits", 7, "scopes, depths, exclusions and sampling",
                      "record trace stat enable-event"),
    "debug-info": ("debug-info", 7, "symbols, lines and debug files", "probe"),
    "tracepoints": ("tracepoint", 3, "static tracepoints, markers and custom probes", "enable-event list"),
    "lttng-ust": ("lttng-ust", 3, "build LTTng-UST providers for Sonde", ""),
    "control-api": ("ctl", 3, "control recording sessions from C", "daemon"),
    "usdt": ("usdt", 7, "the probes that are built into programs", ""),
    "kernel": ("kernel", 7, "the kernel's tracepoints and system calls", "record trace enable-event"),
    "kernel-probes": ("kernel-probes", 7, "kprobes, event probes and uprobes", "probe"),
    "viewing": ("viewing", 7, "text, JSON and selectors", "view report export"),
    "reports": ("reports", 7, "times of calls, groups and the HTML page", "report"),
    "stat": ("counting", 7, "counts, sums, histograms and spans", "stat"),
    "export": ("export", 7, "traces for Perfetto", "export"),
    "sessions": ("sessions", 7, "sessions, channels and rules", "create enable-event start run stop destroy "
                 "list status set-session disable-event enable-channel disable-channel add-context track "
                 "untrack snapshot rotate enable-rotation disable-rotation clear regenerate metadata"),
    "saving": ("saving", 7, "session files, and XML for scripts", "save load daemon"),
    "triggers": ("triggers", 7, "conditions, actions and notifications",
                 "add-trigger list-triggers remove-trigger"),
    "streaming": ("streaming", 7, "send sessions to lttng-relayd", "create"),
    "fleet": ("fleet", 7, "query many hosts in ClickHouse", "export"),
    "daemon": ("daemon", 7, "rights, files and the tracing group", "daemon"),
    "from-lttng": ("from-lttng", 7, "move from LTTng", ""),
    "from-perf": ("from-perf", 7, "move from perf probe", ""),
    "safety": ("safety", 7, "what Sonde does to a process", "record trace run doctor"),
    "limits": ("limits", 7, "the largest input that Sonde takes", ""),
    "trace-format": ("trace-format", 5, "the layout of a trace", "record"),
}
OPTION_LINE = re.compile(r" {2,6}(\S.*?)(?: {2,}(\S.*))?$")


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#~&$^-])", r"\\\1", text)


def reference(name: str, section: int) -> str:
    return f"**sonde-{name}**({section})"


def literal(lines: list[str]) -> str:
    return "\n".join(["```", *lines, "```"])


def definitions(lines: list[str]) -> str:
    """Terms at a small indent, each with its meaning in a column beside it."""
    entries: list[list[str]] = []
    for line in lines:
        # A long option can leave one space before its meaning.
        line = re.sub(r"^( +-.*?(?:[A-Z]{3}\]?|clickhouse)) (?=[a-z]+ )", r"\1  ", line)
        match = OPTION_LINE.match(line)
        if match:
            entries.append([match[1], match[2] or ""])
        else:
            entries[-1][1] += f" {line.strip()}"
    return "\n\n".join(f"**{escaped(term)}**\n: {escaped(meaning.strip())}" for term, meaning in entries)


def help_as_markdown(text: str) -> str:
    usage, *paragraphs = (part.split("\n") for part in text.strip().split("\n\n"))
    parts = ["# SYNOPSIS", literal([line[len("Usage: "):] for line in usage])]
    heading = ""
    for lines in paragraphs:
        wanted = heading or "DESCRIPTION"
        if lines[0].startswith("Example"):
            wanted, body = "EXAMPLES", literal([line.strip() for line in lines[1:]])
        elif lines[0].endswith(":") and lines[1:]:
            body = f"## {escaped(lines[0][:-1])}\n\n{definitions(lines[1:])}"
        elif lines[0].startswith(" "):
            body = definitions(lines)
        else:
            body = escaped(" ".join(lines))
        parts += [body] if wanted == heading else [f"# {wanted}", body]
        heading = wanted
    return "\n\n".join(parts)


def document_as_markdown(name: str) -> str:
    def link(match: re.Match[str]) -> str:
        topic = TOPICS.get(match[2].partition(".md")[0])
        return f"{match[1]} (see {reference(*topic[:2])})" if topic else match[1]

    text = (DOCS / f"{name}.md").read_text(encoding="utf-8").split("\n", 1)[1]
    text = re.sub(r"^!\[.*\n", "", text, flags=re.MULTILINE)
    return "# DESCRIPTION\n" + re.sub(r"\[([^][]+)\]\(([\w./#:-]+)\)", link, text)


def pages(sonde: str) -> dict[tuple[str, int], tuple[str, str]]:
    """What each page is about, and its text."""
    overview = output(sonde, "--help")
    commands = output(sonde, "--list-commands").split()
    everything = [reference(name, 1) for name in commands] + [reference(*t[:2]) for t in TOPICS.values()]
    found = {("sonde", 1): ("trace a running program at any function or line",
                            f"{help_as_markdown(overview)}\n\n# SEE ALSO\n\n{', '.join(everything)}")}
    for name in commands:
        related = [reference(*t[:2]) for t in TOPICS.values() if {name, "*"} & set(t[3].split())]
        found[f"sonde-{name}", 1] = (
            re.findall(rf"^  {name} +(.*)", overview, re.MULTILINE)[0],
            f"{help_as_markdown(output(sonde, 'help', name))}\n\n# SEE ALSO\n\n"
            f"{', '.join(['**sonde**(1)', *related])}")
    for document, (name, section, about, _) in TOPICS.items():
        found[f"sonde-{name}", section] = (
            about, f"{document_as_markdown(document)}\n# SEE ALSO\n\n**sonde**(1)")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "sonde", "lowdown", "folder":
        parser.add_argument(name)
    arguments = parser.parse_args()
    root = pathlib.Path(os.environ.get("MESON_INSTALL_DESTDIR_PREFIX", "."), arguments.folder)
    sonde = os.path.abspath(arguments.sonde)
    version = output(sonde, "version").split()[-1]
    os.umask(0o022)
    for (name, section), (about, text) in pages(sonde).items():
        roff = output(arguments.lowdown, "-Tman", "--out-no-smarty", "--parse-no-autolink",
                      "--parse-no-super", "--parse-no-metadata",
                      text=f"# NAME\n\n{name} - {escaped(about)}\n\n{text}\n")
        path = root / f"man{section}" / f"{name}.{section}"
        path.parent.mkdir(parents=True, exist_ok=True)
        title = f'.TH {name.upper()} {section} "" "Sonde {version}" "Sonde Manual"'
        path.write_text(f"""'\\" t\n{title}\n{roff}""", encoding="utf-8")


if __name__ == "__main__":
    main()
