#!/usr/bin/env python3
"""Checks that calls between the folders of core point one way, those through public headers too.

Give it the library's object files, as one list with semicolons between them.
"""

import re
import subprocess
import sys

from check_includes import layer_fault

FOLDER = re.compile(r"laneway_objects\.dir/(?:\./)?(\w+)/")


def symbols(path: str, which: str) -> list[str]:
    listing = subprocess.run(["nm", "--portability", "--extern-only", which, path],
                             check=True, capture_output=True, text=True).stdout
    return [line.split()[0] for line in listing.splitlines() if line.startswith("lw_")]


def main() -> int:
    # Backends come from outside core, and so their objects' folders start with underscores.
    folders = {path: match[1] for path in sys.argv[1].split(";")
               if (match := FOLDER.search(path)) and not match[1].startswith("_")}
    homes = {name: folder for path, folder in folders.items()
             for name in symbols(path, "--defined-only")}
    found = [f"{path}: {name}: {message}" for path, folder in folders.items()
             for name in symbols(path, "--undefined-only")
             if name in homes and (message := layer_fault(folder, homes[name]))]
    print("\n".join(found) or f"{len(homes)} symbols point one way")
    return 1 if found or not homes else 0


if __name__ == "__main__":
    sys.exit(main())
