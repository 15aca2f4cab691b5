"""What every picture shares: colours, words and axes."""
import math
import textwrap
from dataclasses import dataclass, field
from typing import Any, Callable

import matplotlib
from matplotlib import ticker

from cases import Case, printable, values_of

COLOURS = ("#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #444444 #8c564b #7b3294 #999933 "
           "#999999 #e41a1c").split()
BOUND = "not a queue"
SHORT_CAVEATS = {"through the adapter": "adapter", "short of handles": "short of handles",
                 "not FIFO": "not FIFO", BOUND: "bound", "disturbed": "disturbed"}


@dataclass(frozen=True)
class Wishes:
    paper: bool = False
    width: float = 0  # in inches; 0 to suit the panels
    distance: str = ""
    bold: list[str] = field(default_factory=list)


def literal(text: str) -> str:
    """matplotlib takes what stands between two dollar signs for a formula."""
    return text.replace("$", r"\$")


def scaled(value: float, suffixes: tuple[str, ...]) -> str:
    step = min(len(suffixes) - 1, int(math.log10(max(value * 1.0005, 1)) // 3))
    return f"{value / 1000 ** step:.3g}{suffixes[step]}"


def count_text(value: float) -> str:
    return scaled(value, ("", "k", "M", "G"))


def time_text(ns: float) -> str:
    return scaled(ns, (" ns", " µs", " ms", " s"))


def share_text(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{100 * share:.3g}%"


def mark_axis(axis: Any, text: Callable[[float], str]) -> None:
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        steps = (1,) if high / low > 150 else (1, 3) if high / low > 20 else (1, 2, 5)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=30))
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: text(value))


def footnote(figure: Any, cases: list[Case], text: str) -> None:
    machines = "; ".join(map(printable, values_of(cases, "machine")[:3]))
    size = matplotlib.rcParams["font.size"] - 1.5
    lines = textwrap.fill(f"{text} {machines}", int(figure.get_figwidth() * 125 / size))
    figure.supxlabel(literal(lines), fontsize=size, color="#555555")
