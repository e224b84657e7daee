"""Bands, outcomes and misses, drawn straight from arrays."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from trueband.report.colours import MUTED, SERIES
from trueband.report.paper import marks, scales
from trueband.report.paper.plot_area import PlotArea
from trueband.report.paper.sheet import BODY, FORMATS, TITLE, WIDTH, fitted, paper_style, save, write
from trueband.report.track import Track
from trueband.support.errors import InputError

MOST_SERIES = 12
_HEIGHT, _TITLES, _FOOT = 1.9, 0.62, 0.22  # inches


class Banded(NamedTuple):
    """One series. `time` is datetime64 or numbers, and `bands` maps a level in percent to (lower, upper).

    Where both ends are NaN, the interval is empty if there is a `forecast`, and otherwise absent.
    """

    name: str
    time: np.ndarray
    y: np.ndarray
    bands: Mapping[float, tuple[np.ndarray, np.ndarray]]
    forecast: np.ndarray | None = None


def check_figure_path(path: Path) -> None:
    """Refuse a file type that cannot be drawn. Call it before long work whose end is a figure."""
    if path.suffix[1:].lower() not in FORMATS:
        raise InputError(f"{path}: a figure's name must end in one of .{', .'.join(FORMATS)}.")


def draw_bands(path: str | Path, series: Sequence[Banded]) -> None:
    """Draw a panel for each of the first `MOST_SERIES` series, with the misses of its widest band marked."""
    check_figure_path(Path(path))
    usable = [one for one in series if len(one.y) and one.bands]
    if not usable:
        raise InputError(f"{path}: there is nothing to draw.")
    with paper_style():
        save(_figure(usable[:MOST_SERIES], len(usable)), Path(path))


def _figure(series: Sequence[Banded], out_of: int) -> Figure:
    ranges = [
        scales.value_range(one.y, (end for band in one.bands.values() for end in band)) for one in series
    ]
    values = [scales.number_scale(low, high, 6) for low, high in ranges]
    margin = max(scale.margin for scale in values)
    width = WIDTH - margin - 0.1
    levels = sorted({level for one in series for level in one.bands})
    figure = Figure((WIDTH, _FOOT + len(series) * (_HEIGHT + _TITLES)))
    for row, (one, scale) in enumerate(zip(series, values, strict=True)):
        bottom = figure.get_figheight() - (row + 1) * (_HEIGHT + _TITLES) + 0.2
        area = PlotArea(figure, (margin, bottom, width, _HEIGHT), scales.time_scale(one.time, width), scale)
        x, tracks = scales.positions(one.time), _tracks(one)
        for track in tracks.values():
            marks.draw_band(area, x, track, SERIES[0], _opacity(1, len(levels)))
        marks.draw_outcomes(area, x, one.y)
        marks.draw_misses(area, x, tracks[max(tracks)])
        area.label_x()
        area.label_y()
        write(figure, margin, bottom + _HEIGHT + 0.21, **fitted(one.name, width - 0.5, TITLE), weight="bold")
        write(figure, margin, bottom + _HEIGHT + 0.06, **fitted(_achieved(tracks), width, BODY), color=MUTED)
    entries = [("outcome", marks.OUTCOME), (f"outside the {levels[-1]:g}% band", marks.MISSED)]
    if len(levels) <= 5:  # more would not fit, and their shades could not be told apart
        for layers, level in enumerate(reversed(levels), 1):
            entries.append((f"{level:g}%", marks.swatch(SERIES[0], _opacity(layers, len(levels)))))
    if out_of > len(series):
        entries.append((f"first {len(series)} of {out_of} series", {"linestyle": ""}))
    marks.draw_key(figure, entries)
    return figure


def _tracks(one: Banded) -> dict[float, Track]:
    def track(lower: np.ndarray, upper: np.ndarray) -> Track:
        issued = ~np.isnan(lower if one.forecast is None else one.forecast)
        return Track(one.y, lower, upper, issued & ~np.isnan(one.y))

    return {level: track(*one.bands[level]) for level in sorted(one.bands)}


def _opacity(layers: int, levels: int) -> float:
    """The shade where `layers` bands overlap. All of them together are as dark as a single band."""
    return 1 - (1 - marks.BAND_OPACITY) ** (layers / levels)


def _achieved(tracks: Mapping[float, Track]) -> str:
    return "; ".join(
        f"{level:g}% band covers {1 - track.missed.sum() / track.scored.sum():.1%}"
        for level, track in tracks.items()
        if track.scored.any()
    )
