"""Measure opforge beside its peers, and print Markdown."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks.machine import describe_machine
from benchmarks.report import Table, bullets
from benchmarks.sections import COMPARISONS, SECTIONS
from benchmarks.settings import PEERS, BenchmarkError, Settings, prepare_process


def count(text: str) -> int:
    number = float(text)
    if not (number >= 1 and number.is_integer()):
        raise ValueError(text)
    return int(number)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all")
    add("--skip", nargs="+", default=[], metavar="SECTION", help="leave these out")
    add("--op", nargs="+", default=[], metavar="NAME", help="only these ops, beside their peers")
    add("--size", nargs="+", type=count, default=[], help="elements in a case, such as 2e5")
    add("--peers", nargs="+", default=PEERS, help=f"of {','.join(PEERS)}; default: all")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="for every side")
    add("--json", type=Path, metavar="FILE", help="also write the figures here, unrounded")
    arguments = parser.parse_args()
    arguments.peers = ",".join(arguments.peers).split(",")
    sections = arguments.sections or (COMPARISONS if arguments.op else SECTIONS)
    arguments.sections = [name for name in sections if name not in arguments.skip]
    for given, known in (([*sections, *arguments.skip], SECTIONS), (arguments.peers, PEERS)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return arguments


def main() -> None:
    if sys.platform != "linux":
        raise BenchmarkError("the benchmarks watch threads and memory through Linux's /proc")
    arguments = parse_arguments()
    settings = Settings(
        tuple(arguments.op), tuple(arguments.size), tuple(arguments.peers), arguments.threads
    )
    prepare_process(settings.threads)
    machine = describe_machine(settings.threads)
    print(f"# Benchmarks\n\n{bullets(machine)}", flush=True)
    tables: list[Table] = []
    for section in arguments.sections:
        for table in import_module(f"benchmarks.sections.{section}").run(settings):
            print(f"\n{table.markdown()}", flush=True)
            tables.append(table)
            if arguments.json:  # after every table, so that a later failure loses nothing
                figures = {"machine": machine, "tables": [asdict(done) for done in tables]}
                arguments.json.write_text(json.dumps(figures, indent=1), encoding="utf-8")
    if not tables:
        raise BenchmarkError("these sections have no case for these ops and peers")


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"error: {error}")
