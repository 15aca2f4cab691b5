#!/usr/bin/env python3
"""steps.py PAGE FOLDER: writes stepN.c for each numbered step of the tutorial, and primes.yml.

It follows the page's own instruction: a function replaces the one of the same name, and anything
new goes just above it.
"""
import re
import sys
from pathlib import Path


def blocks(text, language):
    return re.findall(rf'^```{language}\n(.*?)^```$', text, re.M | re.S)


def function_in(part):
    found = re.search(r'^\w[^\n(;]*?(\w+)\([^;{]*\)\n\{$', part, re.M)
    return found and found[1]


def apply(program, block):
    new = []
    for part in re.split(r'\n\n(?=\S)', block.strip()):
        new.append(part)
        name = function_in(part)
        names = [function_in(old) for old in program]
        if name and name in names:
            program[names.index(name):names.index(name) + 1] = new
            new = []
    program += new


def main():
    page, folder = Path(sys.argv[1]).read_text(), Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    program = []
    for number, step in re.findall(r'^## (\d+)\.(.*?)(?=^## |\Z)', page, re.M | re.S):
        for block in blocks(step, 'c'):
            apply(program, block)
        (folder / f'step{number}.c').write_text('\n\n'.join(program) + '\n')
    (folder / 'primes.yml').write_text(''.join(blocks(page, 'yaml')))


main()
