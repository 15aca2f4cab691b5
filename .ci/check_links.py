#!/usr/bin/env python3
"""check_links.py PAGE...: checks that each relative link leads to a file, and to a heading."""
import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote


def prose_of(page: Path) -> str:
    """The page with its code blocks blanked, so that lines keep their numbers."""
    return re.sub(r'^ *```.*?^ *```$', lambda block: '\n' * block[0].count('\n'),
                  page.read_text(), flags=re.M | re.S)


def anchors_of(page: Path) -> set[str]:
    """As GitHub names them."""
    counts = Counter(re.sub(r'[^\w\- ]', '', heading.lower()).replace(' ', '-')
                     for heading in re.findall(r'^#+ (.*)', prose_of(page), re.M))
    return {f'{name}-{n}' if n else name for name, count in counts.items() for n in range(count)}


def fault_of(page: Path, link: str) -> str | None:
    path, _, anchor = link.partition('#')
    target = page.parent / unquote(path) if path else page
    if not target.exists():
        return 'there is no such file'
    if anchor and (target.suffix != '.md' or anchor not in anchors_of(target)):
        return 'there is no such heading'
    return None


def main() -> int:
    status = 0
    for page in map(Path, sys.argv[1:]):
        prose = re.sub(r'`[^`\n]*`', '', prose_of(page))
        for link in re.finditer(r'\]\((?![a-z]+:)([^)\s]+)\)', prose):
            if fault := fault_of(page, link[1]):
                line = prose.count('\n', 0, link.start()) + 1
                print(f'{page}:{line}: {link[1]}: {fault}', file=sys.stderr)
                status = 1
    return status


if __name__ == '__main__':
    sys.exit(main())
