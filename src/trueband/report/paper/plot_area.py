"""A light stand-in for Matplotlib's Axes, which is too slow for the thousands of panels in a run's grids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.transforms import Bbox, BboxTransform, TransformedBbox

from trueband.report.colours import MUTED, RULE
from trueband.report.paper.scales import Scale
from trueband.report.paper.sheet import SMALL, inches, write

Stroke = tuple[tuple[float, float], tuple[float, float]]


class _Strokes(Artist):
    """Straight lines of one colour and width. A `Line2D` costs several times as much to make and draw."""

    def __init__(self, strokes: Sequence[Stroke], colour: str, width: float) -> None:
        super().__init__()
        self._lines = Path(np.reshape(strokes, (-1, 2)), [Path.MOVETO, Path.LINETO] * len(strokes))
        self._colour, self._width = colour, width

    def draw(self, renderer: RendererBase) -> None:
        pen = renderer.new_gc()
        pen.set_foreground(self._colour)
        pen.set_linewidth(self._width)
        pen.set_clip_rectangle(self.get_clip_box())
        renderer.draw_path(pen, self._lines, self.get_transform())


class PlotArea:
    """A box on a figure, given in inches as (left, bottom, width, height), with a scale along each side."""

    def __init__(self, figure: Figure, box: tuple[float, float, float, float], x: Scale, y: Scale) -> None:
        self.figure, self.box, self.x, self.y = figure, Bbox.from_bounds(*box), x, y
        self._to_inches = BboxTransform(Bbox([[x.low, y.low], [x.high, y.high]]), self.box)
        self._transform = self._to_inches + figure.dpi_scale_trans
        self._clip = TransformedBbox(self.box.padded(0.02), figure.dpi_scale_trans)
        self._add(_Strokes([((x.low, tick), (x.high, tick)) for tick in y.ticks], RULE, 0.4))
        marks = [((tick, y.low), (tick, y.low - y.span)) for tick in x.ticks]  # Clipping leaves short ticks.
        self._add(_Strokes([((x.low, y.low), (x.high, y.low)), *marks], MUTED, 0.5))

    def line(self, x: Any, y: Any, **style: Any) -> None:
        self._add(Line2D(x, y, **style))

    def fill(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, **style: Any) -> None:
        """Shade between two curves, cut off at the panel's edges and broken where either is NaN."""
        x = x.clip(self.x.low, self.x.high)
        low, high = (edge.clip(self.y.low, self.y.high) for edge in (low, high))
        breaks = np.flatnonzero(np.diff(~np.isnan(low + high), prepend=False, append=False))
        if not len(breaks):
            return
        under, over = np.column_stack([x, low]), np.column_stack([x, high])
        shapes = [np.concatenate([under[a:b], over[a:b][::-1]]) for a, b in breaks.reshape(-1, 2)]
        codes = np.full(sum(map(len, shapes)), Path.LINETO)
        codes[np.cumsum([0, *map(len, shapes[:-1])])] = Path.MOVETO
        self._add(PathPatch(Path(np.concatenate(shapes), codes), linewidth=0, **style))

    def crosses(self, x: np.ndarray, y: np.ndarray, size: float, **style: Any) -> None:
        """Crosses `size` points wide, as one path: a PDF takes markers one at a time, which is slow."""
        arm = np.array([self.x.span / self.box.width, self.y.span / self.box.height]) * size / 144
        shape = np.array([(-1, -1), (1, 1), (-1, 1), (1, -1)]) * arm
        corners = (np.column_stack([x, y])[:, None] + shape).reshape(-1, 2)
        self._add(
            PathPatch(Path(corners, np.tile([Path.MOVETO, Path.LINETO], 2 * len(x))), fill=False, **style)
        )

    def outline(self, x: Scale, y: Scale) -> None:
        self._add(Rectangle((x.low, y.low), x.span, y.span, fill=False, edgecolor=MUTED, linewidth=0.6))

    def place(self, x: float, y: float) -> np.ndarray:
        """A point of the data, in inches on the figure."""
        return self._to_inches.transform((x, y))

    def label_x(self) -> None:
        for tick, label in zip(self.x.ticks, self.x.labels, strict=True):
            overhang = inches(label, SMALL) / 2 - 0.04
            at = np.clip(self.place(tick, 0)[0], self.box.x0 + overhang, self.box.x1 - overhang)
            write(self.figure, at, self.box.y0 - 0.12, label, ha="center", size=SMALL, color=MUTED)

    def label_y(self) -> None:
        for tick, label in zip(self.y.ticks, self.y.labels, strict=True):
            at = self.place(0, tick)[1] - 0.03
            write(self.figure, self.box.x0 - 0.04, at, label, ha="right", size=SMALL, color=MUTED)

    def _add(self, artist: Artist) -> None:
        artist.set_transform(self._transform)
        artist.set_clip_box(self._clip)
        artist.set_zorder(1)  # drawn in the order added
        self.figure.add_artist(artist)
