"""Charts of a sweep's repetitions."""
import math
import statistics
import textwrap
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Callable, Iterable, Iterator

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cases import Case, Refusal, at_one_distance, grouped, label, printable, values_of
from drawing import (BOUND, COLOURS, SHORT_CAVEATS, Wishes, count_text, footnote, literal,
                     mark_axis, share_text, time_text)

BACKENDS = ("queue", "pool", "loop", "library")
PARAMETER = "param_"
PERCENTILES = {"p50": "50", "p90": "90", "p95": "95", "p99": "99", "p999": "99.9"}
CHARTED = "tasks_per_s ops_per_s successes_per_s loss slowest_share rank_error_mean".split() + [
    f"{prefix}_{name}_ns" for prefix in ("wait", "op", "call") for name in PERCENTILES]
MOST_PANELS, MOST_SERIES = 48, 24
MARKERS = "osD^vPX<>p*h"  # each filled and then hollow, so that 24 differ without colour


@dataclass(frozen=True)
class Measure:
    """What one axis shows."""
    figure: str  # a column; for percentile curves, the prefix of five
    name: str
    unit: str
    per_unit: float
    text: Callable[[float], str]
    log: bool = False

    def title(self) -> str:
        return f"{self.name} ({self.unit})"

    def tick(self, value: float) -> str:
        return count_text(value / self.per_unit)


def time_measure(figure: str, name: str) -> Measure:
    unit, per_unit = ("µs", 1e3) if figure.startswith(("wait", "call")) else ("ns", 1)
    return Measure(figure, name, unit, per_unit, time_text, log=True)


def rate_measure(figure: str, name: str, unit: str) -> Measure:
    return Measure(figure, name, unit, 1, count_text)


FAIRNESS = Measure("slowest_share", "Slowest share", "%", 0.01, share_text)
AXIS_UNITS = {"rate": "rate (tasks/s)", "percentile": "percentile (%)"}


@dataclass(frozen=True)
class Chart:
    name: str
    measure: Measure
    across: str = ""  # the setting along the x axis, or "percentile"; "" for a bar a backend
    beside: tuple[Measure, ...] = ()  # what the measure was bought with

    def has_bars(self) -> bool:
        return self.across in ("", "policy")


def first_varying(cases: list[Case], *columns: str) -> str:
    """Within one shape, since some shapes fix their own number of threads."""
    shapes = grouped(cases, lambda case: case["shape"]).values()
    return next((name for name in columns
                 if any(len(values_of(same, name)) > 1 for same in shapes)), "")


def charts_for(cases: list[Case]) -> Iterator[tuple[Chart, list[Case]]]:
    """Every chart that might suit. Those whose figure no case has are dropped later."""
    paced = [case for case in cases if case["rate"] not in ("", "0")]
    unpaced = [case for case in cases if case["rate"] in ("", "0")]
    across = first_varying(unpaced, "cores", "producers", "threads", "consumers")
    yield Chart("throughput", rate_measure("tasks_per_s", "Throughput", "tasks/s"), across,
                (time_measure("wait_p999_ns", "p99.9"), FAIRNESS)), unpaced
    yield Chart("throughput", rate_measure("ops_per_s", "Throughput", "operations/s"), across,
                (time_measure("op_p999_ns", "p99.9"), FAIRNESS)), unpaced
    yield Chart("rank-error", rate_measure("rank_error_mean", "Mean rank error", "entries"),
                across), cases
    for name in ("p50", "p99") if first_varying(paced, "rate") else ():
        yield Chart(f"load-{name}", time_measure(f"wait_{name}_ns", f"Wait, {name}"), "rate"), paced
    with_policy = [case for case in cases if case["policy"]]
    if first_varying(cases, "policy") or any(case.median("loss") > 0 for case in cases):
        yield Chart("loss", Measure("loss", "Tasks lost", "%", 0.01, share_text),
                    "policy"), with_policy
    yield Chart("successes", rate_measure("successes_per_s", "Successes", "tasks/s"),
                "policy"), with_policy
    yield Chart("percentiles", time_measure("wait", "Wait to start"), "percentile"), cases
    yield Chart("percentiles", time_measure("op", "One operation"), "percentile"), cases
    if first_varying(cases, "items"):
        yield Chart("items", time_measure("item_ns", "Time an item, p50"), "items"), cases
    else:
        yield Chart("percentiles", time_measure("call", "One loop"), "percentile"), cases


def points(measure: Measure, across: str, case: Case) -> list[tuple[str, list[float]]]:
    """Each x of a case, with the repetitions there."""
    if across == "percentile":
        found = [(x, case.values(f"{measure.figure}_{name}_ns")) for name, x in PERCENTILES.items()]
    elif measure.figure == "item_ns":
        items = max(1, int(case["items"])) if case["items"].isdecimal() else 1
        found = [(case["items"], [ns / items for ns in case.values("call_p50_ns")])]
    else:
        found = [(case[across], case.values(measure.figure))]
    return [(x, values) for x, values in found if values and not case.failure]


class Backends:
    """The series of a chart: what each is called, and how it is drawn."""

    def __init__(self, cases: list[Case], bold: list[str]) -> None:
        self.columns = [name for name in BACKENDS if len(values_of(cases, name)) > 1]
        if len({label(case, self.columns) for case in cases}) > len(COLOURS):
            self.columns = self.columns[:1]
        self.columns = self.columns or [name for name in BACKENDS if values_of(cases, name)]
        self.parameters = {
            queue: [name for name in same[0].settings
                    if name.startswith(PARAMETER) and len(values_of(same, name)) > 1]
            for queue, same in grouped(cases, lambda case: case["queue"]).items()}
        self.cases = grouped(cases, self.name_of)
        self.bold = {name for name, same in self.cases.items() if any(
            any(case[column] in bold for column in BACKENDS) if bold else case.users
            for case in same)}
        self.names = sorted(self.cases, key=lambda name: name not in self.bold)

    def name_of(self, case: Case) -> str:
        backend = " + ".join(case[name] for name in self.columns if case[name])
        parameters = [f"{name.removeprefix(PARAMETER)}={case[name]}"
                      for name in self.parameters[case["queue"]]]
        return printable(" ".join([backend, *parameters]))

    def caption(self, name: str, cases: Iterable[Case]) -> str:
        found = {caveat for case in cases for caveat in case.caveats}
        short = ", ".join(short for caveat, short in SHORT_CAVEATS.items() if caveat in found)
        return literal(f"{name} ({short})" if short else name)

    def weight(self, name: str) -> str:
        return "bold" if name in self.bold else "normal"

    def style(self, name: str) -> dict[str, Any]:
        index = self.names.index(name)
        lap, place = divmod(index, len(MARKERS))
        colour = COLOURS[(place + 5 * lap) % len(COLOURS)]
        stressed = name in self.bold if self.bold else index == 0
        size = matplotlib.rcParams["font.size"] / 9
        return {"color": colour, "marker": MARKERS[place], "markersize": 4.5 * size,
                "markerfacecolor": "white" if lap else colour, "markeredgewidth": 0.8 * size,
                "linewidth": (2.4 if stressed else 1) * size, "zorder": 3 if stressed else 2,
                "linestyle": "--" if BOUND in self.cases[name][0].caveats else "-"}


def panel_columns_of(chart: Chart, cases: list[Case], backends: Backends) -> list[str]:
    """A setting that only follows the x axis, as threads may follow cores, needs no panels."""
    return [name for name in cases[0].settings
            if name not in backends.columns and not name.startswith(PARAMETER) and
            len({(case[chart.across], case[name]) for case in cases if case[name]}) >
            len({case[chart.across] for case in cases if case[name]})]


def lost_text(case: Case) -> str:
    return f"{share_text(case.median('loss'))} lost" if case.median("loss") > 0 else ""


def draw_bars(axes: Any, chart: Chart, cases: list[Case], backends: Backends) -> None:
    """What stands beside the measure is written in the right margin."""
    def write_beside(y: float, texts: Iterable[str], **manner: str) -> None:
        for column, text in enumerate(texts):
            axes.annotate(text, (1, y), ((4.6 * column + 4.4) * size, 0), ha="right", va="center",
                          xycoords=axes.get_yaxis_transform(), textcoords="offset points",
                          annotation_clip=False, fontsize=size, **manner)

    size = matplotlib.rcParams["font.size"] - 1.5
    cases = sorted(cases, key=lambda case: (case[chart.across],
                                            backends.names.index(backends.name_of(case))))
    labels = []
    for y, case in enumerate(cases):
        name = backends.name_of(case)
        named = len(backends.names) > 1 or not chart.across
        labels.append(", ".join(filter(None, [literal(printable(case[chart.across])),
                                              backends.caption(name, [case]) * named])))
        if case.failure:
            axes.text(0, y, f"\u00a0{literal(case.failure)}", va="center", fontsize=size,
                      color="#c00000")
        for _, values in points(chart.measure, chart.across, case):
            middle = statistics.median(values)
            axes.barh(y, middle, color=backends.style(name)["color"], edgecolor="white",
                      hatch="////" if BOUND in case.caveats else None)
            axes.plot([min(values), max(values)], [y, y], color="black", linewidth=0.7)
            lost = "" if chart.measure.figure == "loss" else lost_text(case)
            axes.text(max(values), y, f"\u00a0{chart.measure.text(middle)} {lost}".rstrip(),
                      va="center", fontsize=size, fontweight=backends.weight(name))
            write_beside(y, (each.text(case.median(each.figure)) if case.values(each.figure) else ""
                             for each in chart.beside))
    write_beside(-1, (each.name.split()[0].lower() for each in chart.beside), color="#555555")
    axes.set_yticks(range(len(cases)), labels)
    for text, case in zip(axes.get_yticklabels(), cases):
        text.set_fontweight(backends.weight(backends.name_of(case)))
    axes.set_ylim(len(cases) - 0.4, -1.5 if chart.beside else -0.6)
    axes.set_xlim(0, 1.35 * axes.get_xlim()[1])
    axes.grid(False, axis="y")
    axes.set_xlabel(chart.measure.title())
    axes.locator_params(axis="x", nbins=4)
    mark_axis(axes.xaxis, chart.measure.tick)


def mark_failures(axes: Any, chart: Chart, cases: list[Case], backends: Backends,
                  place: dict[str, float]) -> None:
    """A cross and a name, on the x axis where the point would have been."""
    stacked: dict[float, int] = defaultdict(int)
    for case in (case for case in cases if case.failure):
        x = place.get(case[chart.across], 0)
        axes.plot(x, 0, "x", color="#c00000", transform=axes.get_xaxis_transform(), clip_on=False)
        size = matplotlib.rcParams["font.size"] - 1.5
        axes.annotate(literal(f"{backends.name_of(case)} {case.failure}"), (x, 0),
                      (0, 4 + 1.1 * size * stacked[x]), xycoords=axes.get_xaxis_transform(),
                      textcoords="offset points", fontsize=size, color="#c00000",
                      ha="left" if x < max(place.values()) else "right").set_in_layout(False)
        stacked[x] += 1


def mark_losses(axes: Any, chart: Chart, cases: list[Case], backends: Backends) -> None:
    losses = []
    for name, same in grouped(cases, backends.name_of).items():
        worst = max(same, key=lambda case: max(0, case.median("loss")))
        if lost_text(worst):
            at = f" at {label(worst, [chart.across])}" if worst[chart.across] else ""
            losses.append((Line2D([], [], **backends.style(name)), literal(lost_text(worst) + at)))
    if losses:
        axes.legend(*zip(*losses), fontsize=matplotlib.rcParams["font.size"] - 2,
                    ncol=1 if len(losses) < 4 else 2, framealpha=0.7)


def draw_lines(axes: Any, measure: Measure, across: str, cases: list[Case], backends: Backends,
               place: dict[str, float], ranges: bool) -> None:
    side_by_side = across not in ("percentile", "rate", "items")  # so that ranges show
    for name, same in grouped(cases, backends.name_of).items():
        style = backends.style(name)
        rank = (backends.names.index(name) + 0.5) / len(backends.names) - 0.5
        aside = side_by_side * min(0.4, 0.05 * len(place)) * rank
        found = sorted((place[x] + aside, values) for case in same
                       for x, values in points(measure, across, case) or
                       [(case[across], [math.nan])] if x in place)
        xs = [x for x, _ in found]
        axes.plot(xs, [statistics.median(values) for _, values in found], **style)
        if ranges:
            axes.vlines(xs, [min(values) for _, values in found],
                        [max(values) for _, values in found], color=style["color"], alpha=0.35,
                        linewidth=style["markeredgewidth"])
    medians = [middle for case in cases for _, values in points(measure, across, case)
               if (middle := statistics.median(values)) > 0]
    if measure.log and medians and max(medians) > 5 * min(medians):
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.15 if measure is FAIRNESS else 1.08 * axes.get_ylim()[1])
        axes.locator_params(axis="y", nbins=5 if ranges else 3)
    mark_axis(axes.yaxis, measure.tick)


def draw_stack(figure: Any, cell: Any, chart: Chart, cases: list[Case], backends: Backends) -> Any:
    """The chart's measure, above those that stand beside it. Returns the top axes."""
    xs = list(PERCENTILES.values()) if chart.across == "percentile" else values_of(
        cases, chart.across)
    to_scale = chart.across in ("rate", "items") and all(map(str.isdecimal, xs))
    place = {x: float(x) if to_scale else index for index, x in enumerate(xs)}
    stack = [figure.add_subplot(each) for each in cell]
    for axes, measure in zip(stack, [chart.measure, *chart.beside]):
        draw_lines(axes, measure, chart.across, cases, backends, place,
                   ranges=axes is stack[0] and chart.across != "percentile")
        axes.set_ylabel(measure.title().replace(" (", "\n(") if measure in chart.beside
                        else measure.title())
        if to_scale:
            axes.set_xscale("log")
            mark_axis(axes.xaxis, count_text)
        else:
            axes.set_xticks(range(len(xs)), [literal(printable(x)) for x in xs])
            axes.set_xlim(-0.3, len(xs) - 0.7)
        axes.tick_params(labelbottom=axes is stack[-1])
    all_threads = chart.across == "producers" and not {"", "stream"} & {c["shape"] for c in cases}
    stack[-1].set_xlabel("threads" if all_threads else AXIS_UNITS.get(chart.across, chart.across))
    mark_failures(stack[0], chart, cases, backends, place)
    mark_losses(stack[0], chart, cases, backends)
    return stack[0]


def legend_shape(backends: Backends, width: float) -> tuple[int, float]:
    """Its columns, and its height in inches."""
    size = matplotlib.rcParams["font.size"]
    longest = max(len(backends.caption(name, same)) for name, same in backends.cases.items())
    columns = max(1, min(len(backends.names), int(width * 72 / size / (0.52 * longest + 3.3))))
    return columns, math.ceil(len(backends.names) / columns) * 1.4 * size / 72 + 0.05


def draw_legend(axes: Any, backends: Backends, columns: int) -> None:
    # matplotlib hides a label that starts with an underscore, so the text is set afterwards.
    legend = axes.legend([Line2D([], [], **backends.style(name)) for name in backends.names],
                         ["-"] * len(backends.names), loc="center", ncol=columns, frameon=False,
                         borderpad=0, columnspacing=1, labelspacing=0.3, handletextpad=0.4)
    for text, name in zip(legend.get_texts(), backends.names):
        text.set(text=backends.caption(name, backends.cases[name]),
                 fontweight=backends.weight(name))


def describe(chart: Chart, cases: list[Case], shown: list[str]) -> str:
    others = [name for name in cases[0].settings if name not in ("machine", chart.across, *shown)]
    fixed = [name for name in others if not name.startswith(PARAMETER) and
             len(values_of(cases, name)) == 1]
    following = [f"{name} varying with {chart.across}" for name in others
                 if not name.startswith(PARAMETER) and name not in fixed and values_of(cases, name)]
    settings = label(max(cases, key=lambda case: len(label(case, fixed))), fixed)
    return ", ".join(filter(None, [settings, *following]))


def draw_chart(chart: Chart, cases: list[Case], wishes: Wishes) -> Any:
    backends = Backends(cases, wishes.bold)
    panel_columns = panel_columns_of(chart, cases, backends)
    panels = {title: at_one_distance(panel, wishes.distance)
              for title, panel in grouped(cases, lambda case: label(case, panel_columns)).items()}
    if len(panels) > MOST_PANELS or len(backends.names) > MOST_SERIES:
        raise Refusal(f"{len(panels)} panels of {len(backends.names)} backends are too many to "
                      f"read (the most is {MOST_PANELS} of {MOST_SERIES}); narrow them with "
                      "--where")
    chart = replace(chart, beside=tuple(each for each in chart.beside
                                        if any(case.values(each.figure) for case in cases)))
    distances = {distance for _, distance in panels.values() if distance is not None}

    # Heights are in lines of text, so that one layout serves both sizes of type.
    line = matplotlib.rcParams["font.size"] / 72
    wide = len(values_of(cases, panel_columns[-1])) if panel_columns else 1
    wide = wide if wide <= 3 else 2 if wide == 4 else 3
    panel_width = (40 if chart.has_bars() else 16 if wishes.paper else 28) * line
    width = wishes.width or max(7.5, panel_width * wide)
    wide = max(1, min(wide, int(width / panel_width + 0.01)))
    high = math.ceil(len(panels) / wide)
    bars = max(len(panel) for panel, _ in panels.values())
    stack = [1.35 * bars + 2] if chart.has_bars() else [
        14 if wishes.paper or high > 1 else 22, *[6.5] * len(chart.beside)]
    columns, legend_height = (0, 0.0) if chart.has_bars() else legend_shape(backends, width)
    figure = Figure((width, ((sum(stack) + 6) * high + (4 if wishes.paper else 8)) * line +
                     legend_height), layout="constrained")
    grid = figure.add_gridspec(len(stack) * high + bool(columns), wide,
                               height_ratios=stack * high + [legend_height / line] * bool(columns))
    for index, (title, (panel, distance)) in enumerate(panels.items()):
        row, column = divmod(index, wide)
        cell = [grid[row * len(stack) + each, column] for each in range(len(stack))]
        if chart.has_bars():
            axes = figure.add_subplot(cell[0])
            draw_bars(axes, chart, panel, backends)
        else:
            axes = draw_stack(figure, cell, chart, panel, backends)
        apart = f"cores {distance} ns apart" if distance is not None and len(distances) > 1 else ""
        axes.set_title(literal(textwrap.fill(", ".join(filter(None, [title, apart])),
                                             int(1.4 * width / wide / line))), fontsize="medium")
    if columns:
        figure.add_subplot(grid[-1, :]).set_axis_off()
        draw_legend(figure.axes[-1], backends, columns)
    spread = "" if chart.across == "percentile" else ", with their range"
    method = f"Medians{spread}" + "".join(
        f"; cores {distance} ns apart" for distance in distances if len(distances) == 1)
    if wishes.paper:  # its title and settings belong in the paper's caption
        footnote(figure, [], f"{method}.")
    else:
        against = "" if chart.has_bars() else f" against {chart.across}"
        figure.suptitle(chart.measure.title() + against, fontweight="bold")
        footnote(figure, cases,
                 f"{method}. {describe(chart, cases, [*backends.columns, *panel_columns])}.")
    return figure
