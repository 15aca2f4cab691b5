#!/usr/bin/env python3
"""Checks that includes point one way. Give it C and C++ files, as paths from the top folder."""

import os
import re
import sys
from pathlib import Path
from typing import Iterator, Optional

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
PUBLIC = Path("core/include")
BASE = Path("core/base")
LIBRARY = ("core", "queues", "pools")

# A folder of core may use only those that come before it.
LAYERS = (
    "base",
    "context", "topology", "registry", "config", "scatter",
    "lane", "strand",
    "later", "timer", "group", "pipeline", "guard",
    "runtime",
    "metrics", "watchdog", "tickable", "trace", "load", "command",
    "assembly",
)

# Apart from base's, these are the only headers that another folder may include.
INTERFACES = {
    "context": {"context"},
    "topology": {"cpu_list", "cpus", "places"},
    "config": {"config", "spelling"},
    "scatter": {"pool"},
    "lane": {"configure", "domain", "inspect", "items", "job", "lane", "observe", "profile",
             "roster", "slice", "task", "worker"},
    "later": {"later", "scope"},
    "guard": {"guard"},
    "runtime": {"runtime"},
    "watchdog": {"names", "watchdog"},
    "trace": {"trace"},
}

# The weak-memory checks replace these seams, so nothing in the library may go round them.
SEAMS = {
    "stdatomic.h": PUBLIC / "laneway/atomics.h",
    "linux/futex.h": BASE / "park.c",
}


def resolve(source: Path, name: str) -> Optional[Path]:
    """The project's file that an include means, or None for the system's."""
    for folder in (*source.parents, PUBLIC, Path("core")):
        path = Path(os.path.normpath(folder / name))
        if not path.is_absolute() and path.is_file():
            return path
    return None


def visible_from(source: Path) -> list[Path]:
    if source.is_relative_to(PUBLIC):
        return [PUBLIC]
    if source.is_relative_to(BASE):
        return [PUBLIC, BASE]
    return [PUBLIC, Path(source.parts[0])]


def layer_fault(user: str, used: str) -> Optional[str]:
    for folder in (user, used):
        if folder not in LAYERS:
            return f"core/{folder} is in no layer"
    if LAYERS.index(used) > LAYERS.index(user):
        return f"core/{used} comes after core/{user}"
    return None


def core_fault(source: Path, target: Path) -> Optional[str]:
    user, used = source.parts[1], target.parts[1]
    if used not in (user, BASE.name) and target.stem not in INTERFACES.get(used, ()):
        return f"{target} is private to its folder"
    return layer_fault(user, used)


def fault(source: Path, name: str) -> Optional[str]:
    if source.parts[0] in LIBRARY and SEAMS.get(name, source) != source:
        return f"only {SEAMS[name]} may include {name}"
    target = resolve(source, name)
    if target is None:
        return None
    if "tests" in target.parts:
        return f"only tests may include {target}"
    folders = visible_from(source)
    if not any(target.is_relative_to(folder) for folder in folders):
        return f"{target} is outside {' and '.join(map(str, folders))}"
    if source.parts[0] == "core" and not target.is_relative_to(PUBLIC):
        return core_fault(source, target)
    return None


def faults(source: Path) -> Iterator[str]:
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        match = INCLUDE.match(line)
        if match and (message := fault(source, match[1])):
            yield f"{source}:{number}: {message}"


def main() -> int:
    sources = [path for path in map(Path, sys.argv[1:]) if "tests" not in path.parts]
    found = [message for source in sources for message in faults(source)]
    for message in found:
        print(message)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
