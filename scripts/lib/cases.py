"""The cases of a result file, as the harness reads them."""
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, Iterable, Optional

OURS = ("ring", "adaptive", "laneway")


class Refusal(Exception):
    """Input that cannot be drawn, and why."""


@dataclass
class Case:
    """The trials of one set of settings, at one distance between cores."""
    settings: dict[str, str]
    figures: dict[str, list[float]]
    distance_ns: Optional[int]
    failure: str
    caveats: list[str]
    users: bool  # its backend is from a plugin

    def __getitem__(self, column: str) -> str:
        return self.settings.get(column, "")

    def values(self, column: str) -> list[float]:
        return self.figures.get(column, [])

    def median(self, column: str) -> float:
        return statistics.median(self.values(column) or [math.nan])


def find_harness() -> str:
    """It is beside the command once that is installed, and in a build folder before that."""
    builds = Path(os.environ.get("LANEWAY_BUILDS", Path(__file__).parents[2] / "build"))
    built = sorted([*builds.glob("harness/harness"), *builds.glob("*/harness/harness")],
                   key=lambda path: -path.stat().st_mtime)
    beside = Path(sys.argv[0]).absolute().with_name("harness")
    for candidate in (os.environ.get("LANEWAY_HARNESS"), beside, *built, "harness"):
        if candidate and (found := shutil.which(candidate)):
            return str(found)
    raise Refusal("the harness, which reads the files, was not found; build it with scripts/run, "
                  "or name it in LANEWAY_HARNESS")


def read(path: Path, figures: Iterable[str]) -> tuple[str, list[Case]]:
    """The kind of result, and its cases."""
    run = subprocess.run([find_harness(), "cases", "--figure", ",".join(figures), "--", path],
                         capture_output=True, encoding="utf-8", errors="replace", check=False)
    if run.returncode:
        raise Refusal(run.stderr.strip().removeprefix("harness: "))
    results = json.loads(run.stdout)
    return results["kind"], [Case(**case) for case in results["cases"]]


def at_one_distance(cases: list[Case], wish: str) -> tuple[list[Case], Optional[int]]:
    """Unless one is wished for, at the distance that most of them ran at. A case that never ran
    there is kept, without its figures."""
    def weight(distance: int) -> tuple[int, int, int]:
        there = [case for case in cases if case.distance_ns == distance]
        trials = sum(max(map(len, case.figures.values()), default=0) for case in there)
        return len(there), trials, distance

    distances = sorted({case.distance_ns for case in cases if case.distance_ns is not None})
    if not distances:
        return cases, None
    chosen = {"near": distances[0], "far": distances[-1]}.get(wish, max(distances, key=weight))
    kept: dict[tuple[str, ...], Case] = {}
    for case in cases:
        key = tuple(case.settings.values())
        if case.distance_ns in (None, chosen):
            kept[key] = case
        else:
            kept.setdefault(key, replace(case, figures={}, failure="not at this distance"))
    return list(kept.values()), chosen


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text[:200])


def natural(text: str) -> list[Any]:
    """Sorts 2 before 10, and Laneway's defaults first."""
    parts = re.split(r"(\d{1,18})", text)
    return [-sum(word in OURS for word in text.split(" + "))] + [
        int(part) if index % 2 else part for index, part in enumerate(parts)]


def values_of(cases: Iterable[Case], column: str) -> list[str]:
    return sorted({case[column] for case in cases} - {""}, key=natural)


def label(case: Case, columns: Iterable[str]) -> str:
    return ", ".join(f"{name} {printable(case[name])}" for name in columns if case[name])


def grouped(cases: Iterable[Case], key: Callable[[Case], str]) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return {name: groups[name] for name in sorted(groups, key=natural)}
