"""Bands, outcomes, misses and coverage on a panel, thinned to what print can show, and their key."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from trueband.report.colours import INK, MISS, MUTED
from trueband.report.paper.plot_area import PlotArea
from trueband.report.paper.sheet import BODY, inches, write
from trueband.report.track import Track, highest, lowest, stride_for

Style = dict[str, Any]

OUTCOME: Style = {"color": INK, "linewidth": 0.45}
TARGET: Style = {"color": MUTED, "linewidth": 0.7, "linestyle": (0, (4, 2))}
MISSED: Style = {"color": MISS, "linestyle": "", "marker": "x", "markersize": 2.6, "markeredgewidth": 0.6}
BAND_OPACITY = 0.42
UNBOUNDED_OPACITY = 0.11
# The share of a panel that the line of outcomes may cover before it is drawn fainter, and its least opacity.
_MOST_INK, _FAINTEST = 0.08, 0.25
_PER_INCH = 150  # Steps are merged into this many blocks per inch: finer than a line is thick.


def draw_band(
    area: PlotArea, x: np.ndarray, track: Track, colour: str, opacity: float = BAND_OPACITY
) -> None:
    """Unbounded intervals are paler, so that a few of them do not pass for a band that is always wide."""
    one_sided = not np.isfinite(track.lower).any()
    unbounded = np.isposinf(track.upper) | (np.isneginf(track.lower) & (not one_sided))
    stride = _stride(area, x)
    # Each block reaches halfway to its neighbours, so that a lone interval has a width.
    half = (x[-1] - x[0]) / (len(x) - 1) / 2 if len(x) > 1 else 0.5
    sides = np.column_stack([lowest(x, stride) - half, highest(x, stride) + half])
    for kept, alpha in ((unbounded, UNBOUNDED_OPACITY), (~unbounded, opacity)):
        low = lowest(np.where(kept, track.lower, np.nan), stride)
        high = highest(np.where(kept, track.upper, np.nan), stride)
        # Inside a stretch of blocks, one vertex at each block's middle is enough. The first and the last
        # block also need one at their outer side.
        absent = np.pad(np.isnan(low) | np.isnan(high), 1, constant_values=True)
        corners = np.column_stack([absent[:-2], np.ones(len(low), bool), absent[2:]])
        places = np.column_stack([sides[:, 0], sides.mean(axis=1), sides[:, 1]])[corners]
        copies = corners.sum(axis=1)
        area.fill(places, low.repeat(copies), high.repeat(copies), facecolor=colour, alpha=alpha)


def draw_line(area: PlotArea, x: np.ndarray, values: np.ndarray, **style: Any) -> None:
    """A line through each block's least and greatest value. A value between two gaps becomes a dot."""
    stride = _stride(area, x)
    if stride > 2:
        x = x[::stride].repeat(2)
        values = np.column_stack([lowest(values, stride), highest(values, stride)]).ravel()
    area.line(x, values, **style)
    absent = np.pad(np.isnan(values), 1, constant_values=True)
    if (alone := ~absent[1:-1] & absent[:-2] & absent[2:]).any():
        area.line(x[alone], values[alone], color=style["color"], linestyle="", marker=".", markersize=1.2)


def draw_outcomes(area: PlotArea, x: np.ndarray, y: np.ndarray) -> None:
    """A line that would cover its band in ink, as that of a long noisy series does, is drawn fainter."""
    ink = np.nansum(np.abs(np.diff(y))) / area.y.span * OUTCOME["linewidth"] / 72 / area.box.width
    draw_line(area, x, y, **OUTCOME, alpha=float(np.clip(_MOST_INK / (ink or 1), _FAINTEST, 1)))


def draw_misses(area: PlotArea, x: np.ndarray, track: Track) -> None:
    """Every miss. Those that would print on the same spot share a mark, and crowded marks are smaller."""
    missed = track.missed
    x, y = x[missed], track.y[missed]
    # Positions per inch at which a mark can stand. With many misses there are fewer, or they would merge.
    spots = _PER_INCH / (6 if len(x) > 100 * area.box.width else 2)
    across = np.round((x - area.x.low) / area.x.span * area.box.width * spots)
    up = np.round((y - area.y.low) / area.y.span * area.box.height * spots)
    _, first = np.unique(across + 1j * up, return_index=True)
    shrink = float(np.clip(np.sqrt(25 * area.box.width / max(len(x), 1)), 0.4, 1.15))
    size, weight = (MISSED[key] * shrink for key in ("markersize", "markeredgewidth"))
    area.crosses(x[first], y[first], size, edgecolor=MISS, linewidth=weight)


def draw_intervals(area: PlotArea, x: np.ndarray, track: Track, colour: str) -> None:
    draw_band(area, x, track, colour)
    draw_outcomes(area, x, track.y)
    draw_misses(area, x, track)


def draw_coverage(area: PlotArea, x: np.ndarray, coverage: np.ndarray, target: float, colour: str) -> None:
    known = ~np.isnan(coverage)
    if known.any():
        draw_line(area, x[known], coverage[known], color=colour, linewidth=0.7)
    area.line([area.x.low, area.x.high], [target, target], **TARGET)


def swatch(colour: str, opacity: float = BAND_OPACITY) -> Style:
    return {"color": colour, "alpha": opacity, "linewidth": 6, "solid_capstyle": "butt"}


def draw_key(figure: Figure, entries: Sequence[tuple[str, Style]]) -> None:
    """One centred row along the figure's foot."""
    widths = [0.32 + inches(label, BODY) for label, _ in entries]
    left = (figure.get_figwidth() - sum(widths)) / 2
    for (label, style), width in zip(entries, widths, strict=True):
        sample = [left, left + 0.1, left + 0.2]
        figure.add_artist(
            Line2D(sample, [0.11] * 3, transform=figure.dpi_scale_trans, markevery=[1], **style)
        )
        write(figure, left + 0.25, 0.08, label)
        left += width


def _stride(area: PlotArea, x: np.ndarray) -> int:
    return stride_for(len(x), int(area.box.width * _PER_INCH))
