"""One method against another: the figure with its zoomed inset, and the table that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from trueband.report.colours import MUTED, SERIES
from trueband.report.paper import marks, scales
from trueband.report.paper.plot_area import PlotArea
from trueband.report.paper.sheet import BODY, TITLE, WIDTH, fitted, write
from trueband.report.parts import Record, Table
from trueband.report.text import percent, rate_label, run_label, shown
from trueband.report.track import Track
from trueband.tasks.online.report import cases

_TABLE_ROWS = {
    "coverage": "Coverage",
    "longest_miss": "Longest run of misses",
    "mean_width": "Mean width",
    "median_width": "Median width",
    "width_75": "75% quantile of width",
    "width_90": "90% quantile of width",
    "width_95": "95% quantile of width",
    "interval_score": "Interval score",
}
_HEIGHT, _GAP = 4.3, 0.16  # inches, as are these (bottom, height) pairs:
_BANDS, _COVERAGE = (0.42, 2.15), (2.72, 0.9)
_INSET_WIDTH, _INSET_HEIGHT, _INSET_CLEARANCE = 0.56, 0.36, 0.09  # shares of the panel that holds it


@dataclass(frozen=True)
class ComparedRuns:
    """`zoom` is (first step, steps); without a first step it shows the last ones."""

    runs: Sequence[cases.RunKey]
    zoom: tuple[int | None, int] | None = None
    window: int | None = None

    @property
    def name(self) -> str:
        return " vs ".join(f"{method} {'' if lr is None else f'{lr:g}'}" for method, lr in self.runs)


def comparisons(result: Record) -> list[ComparedRuns]:
    """Those that the config asks for, or else the two leading methods with a zoom on the last steps."""
    ranking = cases.best_first(result)

    def chosen(method: Record) -> cases.RunKey:
        wanted = (method["name"], method.get("lr"))
        return next((key for key in ranking if wanted in (key, (key[0], None))), wanted)

    return [
        ComparedRuns(
            [chosen(method) for method in wish["methods"]], wish.get("zoom"), wish.get("coverage_window")
        )
        for wish in result["config"].get("compare") or []
    ] or [ComparedRuns(cases.leading_pair(result), zoom=(None, 60))]


def comparison_table(same_series: Sequence[Record], comparison: ComparedRuns) -> Table:
    """A column for each forecaster and method."""
    columns, metrics = [""], []
    for case in same_series:
        for run in _runs(case, comparison):
            columns.append(
                "\n".join(filter(None, [case["forecaster"], run["method"], rate_label(run["lr"])]))
            )
            metrics.append(run["metrics"] if run["status"] == "ok" else {})
    rows = [[label, *(column.get(name) for column in metrics)] for name, label in _TABLE_ROWS.items()]
    note = f"Target coverage {percent(1 - same_series[0]['alpha'])}."
    return Table(
        same_series[0]["dataset"], columns, rows, note if all(metrics) else f"{note} Blank: no result."
    )


def comparison_figure(case: Record, comparison: ComparedRuns) -> Figure:
    """A column for each method: rolling coverage above, and intervals, outcomes and misses below."""
    runs, time, target = _runs(case, comparison), cases.scored_axis(case), 1 - case["alpha"]
    window = comparison.window or cases.default_window(case)
    tracks = {cases.key(run): cases.track_of(case, run) for run in runs if run["status"] == "ok"}
    curves = {key: track.rolling_coverage(window) for key, track in tracks.items()}
    coverage = scales.coverage_scale(curves.values(), target)
    values = _value_scale(list(tracks.values()))
    zoom = _zoomed_steps(case, comparison)
    if zoom:
        inset_side, values = _make_room(list(tracks.values()), values)
        zoomed_values = _value_scale([track[zoom] for track in tracks.values()], 3)

    margin = 0.18 + max(values.margin, coverage.margin)
    width = (WIDTH - margin - 0.1 + _GAP) / len(runs) - _GAP
    x, dates = scales.positions(time), scales.time_scale(time, width)
    figure = Figure((WIDTH, _HEIGHT))
    write(figure, margin, _HEIGHT - 0.18, **fitted(cases.case_label(case), WIDTH - 1.2, TITLE), weight="bold")
    for label, (bottom, height) in (("Rolling coverage", _COVERAGE), ("Outcome and interval", _BANDS)):
        write(figure, 0.13, bottom + height / 2, label, rotation=90, ha="center", va="center")

    for column, (run, colour) in enumerate(zip(runs, SERIES, strict=False)):
        left, key = margin + column * (width + _GAP), cases.key(run)
        write(figure, left, sum(_COVERAGE) + 0.24, **fitted(run_label(run), width, BODY + 1), weight="bold")
        write(figure, left, sum(_COVERAGE) + 0.09, _verdict(case, run), color=MUTED)
        above = PlotArea(figure, (left, _COVERAGE[0], width, _COVERAGE[1]), dates, coverage)
        below = PlotArea(figure, (left, _BANDS[0], width, _BANDS[1]), dates, values)
        below.label_x()
        if column == 0:
            above.label_y()
            below.label_y()
        if key in tracks:
            marks.draw_coverage(above, x, curves[key], target, colour)
            marks.draw_intervals(below, x, tracks[key], colour)
            if zoom:
                _draw_inset(below, inset_side, time[zoom], tracks[key][zoom], zoomed_values, colour)

    entries = [("outcome", marks.OUTCOME), ("miss", marks.MISSED), ("interval", marks.swatch(MUTED))]
    if any(np.isposinf(track.upper).any() for track in tracks.values()):
        entries.append(("unbounded", marks.swatch(MUTED, marks.UNBOUNDED_OPACITY)))
    marks.draw_key(figure, [*entries, (f"target, {percent(target)} of the last {window}", marks.TARGET)])
    return figure


def can_compare(case: Record, comparison: ComparedRuns) -> bool:
    return any(run["status"] == "ok" for run in _runs(case, comparison))


def _runs(case: Record, comparison: ComparedRuns) -> list[Record]:
    found = {cases.key(run): run for run in case["runs"]}
    return [found.get(key, {"method": key[0], "lr": key[1], "status": "not run"}) for key in comparison.runs]


def _verdict(case: Record, run: Record) -> str:
    if run["status"] != "ok":
        return run["status"]
    metrics = run["metrics"]
    widths = f"; width: mean {shown(metrics['mean_width'])}, median {shown(metrics['median_width'])}"
    return f"covers {metrics['coverage']:.1%}{'' if case['score'] == 'upper' else widths}"


def _value_scale(tracks: Sequence[Track], ticks: int = 6) -> scales.Scale:
    bounds = (bound for track in tracks for bound in (track.lower, track.upper))
    return scales.number_scale(*scales.value_range(tracks[0].y, bounds), ticks)


def _zoomed_steps(case: Record, comparison: ComparedRuns) -> slice | None:
    """The zoom among the scored steps, moved inside them. A short series gets none unasked."""
    if comparison.zoom is None:
        return None
    (start, length), steps = comparison.zoom, len(cases.scored_time(case))
    if start is None and length > steps / 2:
        return None
    latest = max(steps - length, 0)
    start = latest if start is None else min(max(start - case["first_scored"], 0), latest)
    return slice(start, start + length)


def _make_room(tracks: Sequence[Track], values: scales.Scale) -> tuple[int, scales.Scale]:
    """The emptier top corner (0 left, 1 right), and a scale on which an inset there hides no outcome."""
    y = tracks[0].y
    covered = int(len(y) * (_INSET_WIDTH + 0.12))
    peaks = [np.fmax.reduce(side, initial=values.low) for side in (y[:covered], y[-covered:])]
    needed = values.low + (min(peaks) - values.low) / (1 - _INSET_HEIGHT - _INSET_CLEARANCE)
    return int(np.argmin(peaks)), scales.number_scale(values.low, max(values.high, needed), 6)


def _draw_inset(
    host: PlotArea, side: int, time: np.ndarray, track: Track, y: scales.Scale, colour: str
) -> None:
    width, height = host.box.width * _INSET_WIDTH, host.box.height * _INSET_HEIGHT
    left = host.box.x1 - width - 0.04 if side else host.box.x0 + y.margin + 0.02
    x = scales.time_scale(time, width)
    host.outline(x, y)
    bottom = host.box.y1 - height - 0.02
    host.erase((left - y.margin, bottom - 0.15, width + y.margin + 0.04, height + 0.17))
    # The shortest line from the outlined stretch to the inset.
    start = np.clip((left + width / 2, bottom), host.place(x.low, y.low), host.place(x.high, y.high))
    end = np.clip(start, (left, bottom), (left + width, bottom + height))
    pointer = Line2D(*np.transpose([start, end]), color=MUTED, linewidth=0.4, zorder=1)
    host.figure.add_artist(pointer).set_transform(host.figure.dpi_scale_trans)
    inset = PlotArea(host.figure, (left, bottom, width, height), x, y)
    marks.draw_intervals(inset, scales.positions(time), track, colour)
    inset.outline(x, y)
    inset.label_x()
    inset.label_y()
