"""Drawing text in a third of Matplotlib's usual time. Text would otherwise be most of a grid's cost."""

from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from fontTools import subset
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text

from trueband.support.atomic import atomic_path

FAMILY = "STIXGeneral"
_COMMON = frozenset([*map(chr, range(32, 127)), "…"])


def label(x: float, y: float, text: str, weight: str = "normal", **style: Any) -> Text:
    """The same as `Text`, in the quickest form that can show `text` in this style."""
    if not _COMMON.issuperset(text):
        return Text(x, y, text, weight=weight, **style)
    unaligned = text and style.keys() <= {"transform", "size", "color"}
    font = FontProperties(fname=_small_font(weight))
    return (_UnalignedText if unaligned else Text)(x, y, text, fontproperties=font, **style)


class _UnalignedText(Text):
    """One horizontal line of text that starts at its position, so that it does not have to be measured."""

    def draw(self, renderer: RendererBase) -> None:
        x, y = self.get_transform().transform(self.get_position())
        if renderer.flipy():
            y = renderer.get_canvas_width_height()[1] - y
        pen = renderer.new_gc()
        pen.set_foreground(self.get_color())
        renderer.draw_text(pen, x, y, self.get_text(), self.get_fontproperties(), 0)


@cache
def _small_font(weight: str) -> Path:
    """The font cut down to `_COMMON`, kept in Matplotlib's cache. A small font speeds up every PDF."""
    path = Path(matplotlib.get_cachedir(), f"trueband-{matplotlib.__version__}-{weight}.ttf")
    if not path.is_file():
        # An SVG names a glyph by its font and number, so the numbers must stay those of the whole font.
        options = subset.Options(retain_gids=True, notdef_outline=True)
        options.drop_tables += ["GSUB", "GPOS", "GDEF", "FFTM"]
        cutter = subset.Subsetter(options)
        cutter.populate(text="".join(_COMMON))
        with subset.load_font(findfont(FontProperties([FAMILY], weight=weight)), options) as font:
            cutter.subset(font)
            with atomic_path(path) as scratch:
                font.save(scratch)
    return path
