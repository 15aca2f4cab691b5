#!/usr/bin/env python3
"""figures.py RESULTS PAGE: prints PAGE with its tables made afresh from the folder RESULTS.

A table stands between the lines "<!-- results: NAME -->" and "<!-- end -->".
"""

import csv
import re
import statistics
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Callable, Iterable, Sequence

from cases import Case, read

Row = dict[str, str]

BLOCK = re.compile(r"(<!-- results: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
MARKS = {"through the adapter": "a", "short of handles": "h", "not FIFO": "r",
         "not a queue": "u", "disturbed": "d", "measured only at another distance": "o"}


def three_digits(value: float, units: Sequence[str] = ("",)) -> str:
    step = 0
    while value >= 999.5 and step + 1 < len(units):
        value /= 1000
        step += 1
    decimals = 0 if value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f}{units[step]}"


def show(figure: str, value: float) -> str:
    if figure == "loss" or figure.endswith("share"):
        return f"{value:.0%}" if value == 0 or value >= 0.01 else "<1%"
    if figure.endswith("_bytes"):
        return three_digits(value, (" B", " kB", " MB", " GB"))
    if figure.endswith("_ns"):
        return three_digits(value, (" ns", " us", " ms", " s"))
    return three_digits(value, ("", "k", "M", "G")) if value else "0"


def markdown(heading: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---"] * len(heading)
    return "".join(f"| {' | '.join(line)} |\n" for line in (heading, rule, *lines))


# Tables of sweeps

def in_order(values: Iterable[str]) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), value) for value in values]


class Sweep:
    """The cases of a result file, at the distance between cores that most of them ran at."""

    def __init__(self, cases: list[Case]) -> None:
        ran_at = Counter(case.distance_ns for case in cases if case.distance_ns)
        self.distance = max(ran_at, key=lambda ns: (ran_at[ns], ns), default=None)
        kept: dict[str, Case] = {}
        for case in sorted(cases, key=lambda case: case.distance_ns != self.distance):
            if case.distance_ns not in (None, self.distance):
                case.caveats.append("measured only at another distance")
            kept.setdefault(str(case.settings), case)
        self.cases = list(kept.values())
        self.marks: set[str] = set()

    def cell(self, case: Case, figures: Sequence[str], marked: bool = True) -> str:
        if case.failure:
            return case.failure
        caveats = [caveat for caveat in MARKS if caveat in case.caveats and marked]
        self.marks.update(caveats)
        medians = " / ".join(show(figure, case.median(figure))
                             if figure in case.figures else "-" for figure in figures)
        return medians + "".join(f" <sup>{MARKS[caveat]}</sup>" for caveat in caveats)

    def grouped(self, settings: Sequence[str]) -> dict[tuple[str, ...], list[Case]]:
        groups = defaultdict(list)
        for case in self.cases:
            groups[tuple(case[name] for name in settings)].append(case)
        return {values: groups[values] for values in sorted(groups, key=in_order)}

    def with_notes(self, table: str) -> str:
        notes = [f"The cores were {self.distance} ns apart."] if self.distance else []
        notes += [f"<sup>{mark}</sup> {caveat[0].upper()}{caveat[1:]}."
                  for caveat, mark in MARKS.items() if caveat in self.marks]
        return f"{table}\n{' '.join(notes)}\n" if notes else table

    def pivot(self, down: Sequence[str], across: Sequence[str], *figures: str,
              heading: Callable[..., str] = str) -> str:
        columns = self.grouped(across)
        return self.with_notes(markdown(
            [*down, *(heading(*values) for values in columns)],
            [[*values, *(next((self.cell(case, figures) for case in line if case in column), "-")
                         for column in columns.values())]
             for values, line in self.grouped(down).items()]))

    def listing(self, down: Sequence[str], figures: dict[str, str]) -> str:
        return self.with_notes(markdown(
            [*down, *figures],
            [[*(value or "-" for value in values),
              *(self.cell(line[0], [figure], marked=not index)
                for index, figure in enumerate(figures.values()))]
             for values, line in self.grouped(down).items()]))


QUEUE_FIGURES = ("ops_per_s", "op_p999_ns", "slowest_share")
LANE_FIGURES = {"tasks/s": "tasks_per_s", "successes/s": "successes_per_s", "lost": "loss",
                "wait p50": "wait_p50_ns", "wait p99": "wait_p99_ns"}
ALL_FIGURES = [*QUEUE_FIGURES, *LANE_FIGURES.values(), "high_wait_p99_ns", "call_p50_ns"]


def work_name(work: str) -> str:
    return "no work" if work == "0" else "with work"


TABLES: dict[str, Callable[[Sweep], str]] = {
    "backends": lambda it: it.pivot(["cores", "queue"], ["pool"], "tasks_per_s"),
    "driver": lambda it: it.listing(["pool"], {"tasks/s": "tasks_per_s"}),
    "queues": lambda it: it.pivot(["queue"], ["shape"], *QUEUE_FIGURES),
    "backoff": lambda it: it.pivot(
        ["queue"], ["work", "param_backoff"], *QUEUE_FIGURES,
        heading=lambda work, backoff: f"{work_name(work)}, backoff {backoff} ns"),
    "adapter": lambda it: it.pivot(["queue"], ["shape", "payload"], *QUEUE_FIGURES,
                                   heading="{}, {}".format),
    "policies": lambda it: it.listing(["cores", "policy"],
                                      {**LANE_FIGURES, "high-priority p99": "high_wait_p99_ns"}),
    "overload": lambda it: it.listing(["rate", "job", "max_wait_ms"], LANE_FIGURES),
    "latency": lambda it: it.pivot(["pool"], ["rate"], "wait_p50_ns", "wait_p99_ns"),
    "loops": lambda it: it.pivot(["neighbour", "items"], ["loop"], "call_p50_ns"),
    "loop-work": lambda it: it.pivot(["work", "items", "cores"], ["loop"], "call_p50_ns"),
}


# Tables of leads

def amount(row: Row, column: str, figure: str = "") -> str:
    return show(figure or column, float(row[column])) if row[column] else "-"


def factor(row: Row, column: str) -> str:
    return three_digits(float(row[column])) if row[column] else "-"


def both(row: Row, column: str) -> str:
    if not row[f"ours_{column}"]:
        return ""
    return f"{amount(row, f'ours_{column}')} / {amount(row, f'peer_{column}')}"


def value_of(row: Row, side: str) -> str:
    is_rate = row["figure"].endswith("_per_s") and row[f"{side}_value"]
    return amount(row, f"{side}_value", row["figure"]) + ("/s" if is_rate else "")


def contender(row: Row, side: str) -> str:
    """Its figure, with its name and its caveats."""
    caveats = dict(note.split(": ", 1) for note in row["notes"].split("; ") if note)
    words = [row[side]] * (row[side] != "laneway") + [caveats.get(row[side], "")]
    said = ", ".join(filter(None, words))
    return value_of(row, side) + (f" ({said})" if said else "")


def apart(row: Row) -> str:
    return f"{float(row['core_to_core_ns']):.0f} ns" if row["core_to_core_ns"] else "-"


def price(row: Row) -> list[str]:
    return [both(row, "p999_ns"), both(row, "share"), both(row, "cpus")]


PRICE = ["p99.9", "slowest share", "CPUs busy"]


def by_row(rows: list[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["row"]].append(row)
    return groups


def left_out(rows: list[Row]) -> str:
    rows_without = defaultdict(list)
    for name, same in by_row(rows).items():
        for rival in dict.fromkeys(rival for row in same for rival in row["missing"].split(", ")):
            rows_without[rival].append(f"`{name}`")
    gaps = [f"{rival} from {', '.join(names)}" for rival, names in rows_without.items() if rival]
    return f"\nLeft out: {'; '.join(gaps)}.\n" if gaps else ""


def leads(rows: list[Row]) -> str:
    def line(row: Row, first: bool) -> list[str]:
        return [f"`{row['row']}`" * first, row["title"] * first, row["pass"], apart(row),
                row["reps"], contender(row, "ours"), contender(row, "peer"),
                f"**{factor(row, 'lead')}x**",
                f"{factor(row, 'low')} to {factor(row, 'high')}" if row["low"] else "",
                f"{float(row['target']):.3g}x, {row['verdict']}" if row["target"] else "",
                *price(row), f"{value_of(row, 'bound')} ({row['bound']})" if row["bound"] else ""]

    return markdown(
        ["row", "work", "pass", "distance", "n", "Laneway", "best rival", "lead", "interval",
         "target", *PRICE, "bound"],
        (line(row, row is same[0]) for same in by_row(rows).values() for row in same)
    ) + left_out(rows)


def rivals(rows: list[Row]) -> str:
    rows_with = defaultdict(list)
    for name, same in by_row(rows).items():
        rows_with[max((row["rivals"] for row in same), key=len) or "none"].append(f"`{name}`")
    return markdown(["rows", "rivals"], ([", ".join(names), raced]
                                         for raced, names in rows_with.items()))


HEADLINE = ("fork-fib", "fork-quicksort", "tree", "tasks-100ns", "tasks-300ns", "tasks-3us",
            "poisson-10k", "poisson-100k", "overload-10x", "strands", "pipeline", "timers",
            "post-1x1")


def lowest(same: list[Row]) -> Row:
    return min(same, key=lambda row: float(row["lead"] or "inf"))


def tally(rows: list[Row]) -> str:
    """Over the rows that have a target, so that the headline's choice hides no loss."""
    judged = by_row([row for row in rows if row["target"] and row["verdict"] != "not needed"])
    met = sum(all(row["verdict"].startswith("met") for row in same) for same in judged.values())
    passes = {row["pass"] for row in rows}
    found = "two passes" if len(passes) > 1 else "a single pass"
    return (f"Each lead is the lowest that {found} found. "
            f"Of all {len(judged)} rows with a target, {met} met it every time.")


def headline(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        return [row["title"], contender(row, "ours"), contender(row, "peer"),
                f"**{factor(row, 'lead')}x**", both(row, "cpus"), both(row, "p999_ns")]

    groups = by_row(rows)
    shown = [lowest(groups[name]) for name in HEADLINE if name in groups]
    bounds = "; ".join(f"{value_of(row, 'bound')} ({row['bound']}) on `{row['row']}`"
                       for row in shown if row["bound"])
    unraced = f"Not raced, because they do less: {bounds}.\n" if bounds else ""
    return (markdown(["work", "Laneway", "best rival", "lead", "CPUs busy", "p99.9"],
                     map(line, shown)) + f"\n{tally(rows)}\n{unraced}" + left_out(shown))


# The page

def rows_of(path: Path) -> list[Row]:
    """For files that this run of the harness wrote, and that hold no cases."""
    with path.open(encoding="utf-8", newline="") as file:
        return [defaultdict(str, row) for row in csv.DictReader(file)]


def leads_of(results: Path) -> list[Row]:
    """The rows of the first pass, and of the second if it has been run."""
    rows = []
    for number, path in enumerate((results / "leads.csv", results / "leads-again.csv"), 1):
        for row in rows_of(path) if path.exists() else []:
            row["pass"] = str(number)
            rows.append(row)
    return rows


def machine(results: Path) -> str:
    """The distances are those of the trials behind the leads."""
    passes = [[row for path in sorted(folder.glob("*.csv")) for row in rows_of(path)]
              for folder in sorted(results.glob("leads*")) if folder.is_dir()]
    trials = [row for rows in passes for row in rows]
    times = [sorted(row["started"] for row in rows) for rows in passes]
    spans = " and ".join(f"{at[0][11:16]} to {at[-1][11:16]}" for at in times)
    first = trials[0]
    trips = [float(row["core_to_core_ns"]) for row in trials if row["core_to_core_ns"]]
    low, *_, high = statistics.quantiles(trips, n=20)
    disturbed = sum(row["status"] == "disturbed" for row in trials)
    return markdown(["measured on", first["started"][:10]], [
        ["machine", f"{first['machine']}; {first['machine_cpus']} CPUs; {first['kernel']}"],
        ["distance between cores", f"{low:.0f} to {high:.0f} ns in nine trials of ten"],
        ["passes over the leads", f"{spans} UTC"],
        ["trials behind the leads", f"{len(trials)}, of which {disturbed} stayed disturbed"],
        ["build", f"{first['compiler']}, `{first['flags']}`"],
        ["code", f"{first['version']}, commit `{first['commit'].removeprefix('g')}`"]])


def printed(path: Path) -> str:
    return f"```\n{path.read_text(encoding='utf-8')}```\n"


def checks(path: Path) -> str:
    """The tables and the notes, without the histories and stacks."""
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    tables = "".join(line for line in lines if line.startswith(("|", "\n")))
    notes = "".join(line.rstrip(":\n") + "\n" for line in lines
                    if line.startswith("- ") and not line.endswith("from here:\n"))
    return f"{tables.rstrip()}\n\n{notes}".rstrip() + "\n"


def block(results: Path, name: str) -> str:
    if name == "machine":
        return machine(results)
    if name in ("headline", "rivals"):
        return (headline if name == "headline" else rivals)(leads_of(results))
    if name == "first-run":
        return printed(results / "first-run.txt")
    lines = (results / "commands.txt").read_text(encoding="utf-8").splitlines()
    command = "\n".join(line.split(": ", 1)[1] for line in lines
                        if line.startswith((f"{name}: ", f"{name}-again: ")))
    if not command:
        return "These results do not include it.\n"
    if name in TABLES:
        table = TABLES[name](Sweep(read(results / f"{name}.csv", ALL_FIGURES)[1]))
    elif name == "leads":
        table = leads(leads_of(results))
    elif name == "wide":
        table = printed(results / "wide.txt")
    else:
        table = checks(results / f"{name}.md")
    return f"```\n{command}\n```\n\n{table}"


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    results, page = map(Path, sys.argv[1:])
    sys.stdout.write(BLOCK.sub(
        lambda match: f"{match[1]}{block(results, match[2])}{match[3]}",
        page.read_text(encoding="utf-8")))
    return 0


if __name__ == "__main__":
    sys.exit(main())
