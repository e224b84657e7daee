"""The report of the binned task: what each algorithm covers and costs, level by level."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean, geometric_mean
from typing import NamedTuple

from matplotlib.figure import Figure

from trueband.report.colours import INK, MUTED, SERIES
from trueband.report.paper.marks import Style
from trueband.report.paper.sheet import SMALL, TITLE, WIDTH, fitted
from trueband.report.parts import Cell, Chart, Exhibit, Ratio, Record, Section, Table
from trueband.report.text import counted, failures, percent

# By algorithm, its summary rows from the lowest level to the highest.
Curves = dict[str, list[Record]]


class View(NamedTuple):
    name: str
    column: str
    axis: str
    note: str


class Look(NamedTuple):
    """How an algorithm is drawn. Markers differ too, since calibrated curves lie on top of one another."""

    colour: str
    paper_marker: str
    page_marker: str


_CUT = "Open ends are cut to the range of the labels."
COVERAGE = View(
    "coverage", "coverage", "Achieved coverage", "The mean over seeds. The dotted line is the aim."
)
MEAN_WIDTH = View(
    "width", "mean_width", "Mean width", f"A band that misses too often can be the narrowest. {_CUT}"
)
SCORE = View(
    "score", "interval_score", "Interval score", f"Width plus a charge for misses: lower is better. {_CUT}"
)
LEVEL_AXIS = "Wanted coverage"

LOOKS = {
    "uncalibrated": Look(MUTED, "x", "x-thin-open"),
    "temperature": Look(SERIES[3], "s", "square-open"),
    "empirical": Look(SERIES[1], "^", "triangle-up-open"),
    "blend": Look(SERIES[0], "o", "circle-open"),
    "density": Look(SERIES[2], "D", "diamond-open"),
    "cqr": Look(INK, "v", "triangle-down-open"),
}
_COLUMNS = {
    "dataset": "data set",
    "level": "level",
    "algorithm": "algorithm",
    "coverage": "coverage",
    "least_coverage": "least",
    "most_coverage": "most",
    "mean_width": "mean width",
    "interval_score": "score",
    "infinite_share": "unbounded",
    "note": "note",
    "error": "error",
}
_CURVE: Style = {"linewidth": 1, "fillstyle": "none", "markersize": 4.5, "markeredgewidth": 0.8}


def by_dataset(result: Record) -> dict[str, Curves]:
    found: dict[str, Curves] = {}
    for row in result["summary"]:
        if row["status"] == "ok":
            found.setdefault(row["dataset"], {}).setdefault(row["algorithm"], []).append(row)
    return found


def level_span(curves: Curves) -> list[float]:
    """A little more than the range of the levels, so that one level alone still has a line through it."""
    levels = [row["level"] for rows in curves.values() for row in rows]
    return [max(min(levels) - 0.02, 0), min(max(levels) + 0.02, 1)]


def sections(result: Record) -> Iterator[Section]:
    yield winner_table(result)
    for dataset, curves in by_dataset(result).items():
        for view in (SCORE, COVERAGE, MEAN_WIDTH):
            yield chart(dataset, curves, view)
    yield summary_table(result)


def exhibits(result: Record) -> Iterator[Exhibit]:
    for dataset, curves in by_dataset(result).items():
        for view in (SCORE, COVERAGE, MEAN_WIDTH):
            title = f"{view.axis} at each level"
            yield Exhibit((dataset, view.name), partial(figure, dataset, curves, view), title)
    yield Exhibit(("winners",), partial(winner_table, result), "The winner at each level")
    yield Exhibit(("summary",), partial(summary_table, result), "Every algorithm at every level")


def headline(result: Record) -> str:
    """Algorithms are compared on the data sets that all of them finished."""
    algorithms, levels = result["config"]["algorithms"], result["config"]["levels"]
    complete = [curves for curves in by_dataset(result).values() if len(curves) == len(algorithms)]
    if not complete:
        return f"No data set has a result from every algorithm.{failures(result)}"
    rows = {name: [row for curves in complete for row in curves[name]] for name in algorithms}
    # The floor keeps a perfect score of 0 from breaking the geometric mean.
    scores = {name: geometric_mean(max(row["interval_score"], 1e-300) for row in rows[name]) for name in rows}
    best, *others = sorted(scores, key=scores.__getitem__)
    low, high = percent(min(levels)), percent(max(levels))
    span = f"level {low}" if low == high else f"levels {low} to {high}"
    where = f"Over {counted(len(complete), 'data set')} and the target {span}"
    gap = fmean(abs(row["coverage"] - row["level"]) for row in rows[best])
    coverage = f"coverage is on average {100 * gap:.1f} points from the level.{failures(result)}"
    if not others:
        return f"{where}, {best}'s {coverage}"
    lead = 1 - scores[best] / scores[others[0]]
    return f"{where}, {best} has the best interval score, {lead:.1%} below {others[0]}'s. Its {coverage}"


def winner_table(result: Record) -> Table:
    rows: list[list[Cell]] = []
    for dataset, curves in by_dataset(result).items():
        for at_level in zip(*curves.values(), strict=True):
            best, *others = sorted(at_level, key=lambda row: row["interval_score"])
            second = others[0] if others else {"algorithm": None, "interval_score": 0}
            ratio = (
                Ratio(best["interval_score"] / second["interval_score"]) if second["interval_score"] else None
            )
            figures = [best["interval_score"], best["coverage"], second["algorithm"], ratio]
            rows.append([dataset, percent(best["level"]), best["algorithm"], *figures])
    columns = ["data set", "level", "winner", "score", "coverage", "second", "ratio"]
    note = "The winner has the lowest interval score. Ratio: its score over the second's."
    return Table("The winner at each level", columns, rows, note)


def summary_table(result: Record) -> Table:
    rows = [row | {"level": percent(row["level"])} for row in result["summary"]]
    note = (
        f"Means over {counted(result['config']['seeds'], 'random split')}, with the least and most "
        "coverage of any one. For width and interval score, open ends are cut to the labels' range."
    )
    return Table.of_records("Every algorithm at every level", rows, _COLUMNS, note)


def chart(dataset: str, curves: Curves, view: View) -> Chart:
    form = ".1%" if view is COVERAGE else ".4~g"
    traces: list[Record] = [
        {
            "name": algorithm,
            "x": [row["level"] for row in rows],
            "y": [row[view.column] for row in rows],
            "mode": "lines+markers",
            "line": {"color": LOOKS[algorithm].colour, "width": 1.5},
            "marker": {"symbol": LOOKS[algorithm].page_marker, "size": 8, "line": {"width": 1.5}},
            "hovertemplate": f"{algorithm}: %{{y:{form}}}<extra></extra>",
        }
        for algorithm, rows in curves.items()
    ]
    layout: Record = {
        "showlegend": True,
        "hovermode": "x unified",
        "xaxis": {"title": {"text": LEVEL_AXIS}, "tickformat": ".1~%", "showgrid": False},
        "yaxis": {"title": {"text": view.axis}},
    }
    if view is COVERAGE:
        span, line = level_span(curves), {"color": INK, "width": 1, "dash": "dot"}
        aim = {"x": span, "y": span, "mode": "lines", "line": line, "showlegend": False, "hoverinfo": "skip"}
        traces.insert(0, aim)
        layout["yaxis"]["tickformat"] = ".1~%"
    return Chart(f"{dataset}: {view.name}", traces, layout, view.note)


def figure(dataset: str, curves: Curves, view: View) -> Figure:
    sheet = Figure(figsize=(WIDTH / 2, 2.9))
    axes = sheet.add_axes((0.17, 0.145, 0.8, 0.76))
    for algorithm, rows in curves.items():
        levels, values = [row["level"] for row in rows], [row[view.column] for row in rows]
        look = LOOKS[algorithm]
        axes.plot(levels, values, label=algorithm, color=look.colour, marker=look.paper_marker, **_CURVE)
    span = level_span(curves)
    if view is COVERAGE:
        axes.plot(span, span, ":", color=INK, linewidth=0.8, label="aim", zorder=1)
        axes.yaxis.set_major_formatter(_percent)
    axes.xaxis.set_major_formatter(_percent)
    axes.set(xlabel=LEVEL_AXIS, ylabel=view.axis, xlim=span)
    axes.title.set(**fitted(dataset, WIDTH * 0.4, TITLE))
    axes.legend(fontsize=SMALL)
    return sheet


def _percent(share: float, _: float) -> str:
    return percent(round(share, 9))
