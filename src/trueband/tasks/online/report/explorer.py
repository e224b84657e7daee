"""The data behind the page's zoomable view, thinned to a size that can be mailed.

Steps are grouped into slots, and a band's slots into blocks. Both hold a single step where the budget allows.
A slot keeps its least and greatest outcome and a count of its misses, so thinning hides none.
"""

import base64
import zlib

import numpy as np

from trueband.report.parts import Explorer, Record
from trueband.report.text import chart_text, run_label, shown
from trueband.report.track import Track, count, highest, lowest, stride_for
from trueband.tasks.online.report import cases

# Budgets for a whole page. Full, they come to about 9 MB.
_SLOTS = 200_000
_SLOTS_TIMES_RUNS = 10_000_000
_BLOCKS = 650_000
# More than this in one case would make a browser slow to draw it.
_SLOTS_A_CASE = 12_000
# Bounds are kept as distances from the forecast, to this many bits: within 0.05%.
_BOUND_BITS = 10


def band_explorer(result: Record) -> Explorer:
    drawable, ranking, leading = cases.drawable(result), cases.best_first(result), cases.leading_pair(result)
    steps = np.array([len(cases.scored_time(case)) for case in drawable])
    slots = _fair_share(steps, min(_SLOTS, _SLOTS_TIMES_RUNS // len(ranking)), _SLOTS_A_CASE)
    blocks = _fair_share(np.minimum(steps, slots), _BLOCKS // len(ranking), slots)
    # The pair that the page opens on is not thinned further.
    block_limits = {key: slots if key in leading else blocks for key in ranking}
    data = {
        "methods": [run_label({"method": method, "lr": lr}) for method, lr in ranking],
        "opening": [ranking.index(key) for key in leading],
        "cases": [_case(case, slots, block_limits) for case in drawable],
    }
    return Explorer(
        "Bands, misses and rolling coverage", data, "Drag across a plot to zoom, or use the buttons."
    )


def _fair_share(wants: np.ndarray, budget: int, most: int) -> int:
    """The highest cap on each of `wants`, up to `most`, that keeps their sum within the budget."""
    wants = np.sort(wants)
    caps = (budget - (np.cumsum(wants) - wants)) // np.arange(len(wants), 0, -1)
    return int(np.clip(next(iter(caps[caps < wants]), most), 1, most))


def _case(case: Record, slots: int, block_limits: dict[cases.RunKey, int]) -> Record:
    tracks, time = cases.tracks_of(case), cases.scored_axis(case)
    stride = stride_for(len(time), slots)
    first = next(iter(tracks.values()))
    forecast = cases.scored_forecast(case).mean(axis=1)
    known = np.concatenate([first.y[np.isfinite(first.y)], [0.0]])
    origin = known[0]  # distances from it fit 32 bits even where the level is huge
    centre = np.nan_to_num(lowest(forecast, stride) - origin).astype(np.float32)
    at_each_step = origin + centre.astype(float).repeat(stride)[: len(time)]
    dated = time.dtype.kind == "M"
    ticks = time[::stride].astype("M8[ms]" if dated else int).astype(np.int64)
    runs = {cases.key(run): run for run in case["runs"]}
    return {
        "series": shown(case["dataset"]),
        "forecaster": shown(case["forecaster"]),
        "target": 1 - case["alpha"],
        "window": cases.default_window(case),
        "oneSided": case["score"] == "upper",
        "stride": stride,
        "origin": origin,
        "dated": dated,
        "gaps": encode_array(np.diff(ticks, prepend=0).astype(np.float64)),
        "centre": encode_array(centre),
        "least": encode_array((lowest(first.y, stride) - origin).astype(np.float32)),
        "spread": encode_array((highest(first.y, stride) - lowest(first.y, stride)).astype(np.float32)),
        "scored": encode_array(count(first.scored, stride)),
        "runs": [
            _run(runs[key], tracks[key], at_each_step, stride, most)
            if key in tracks
            else {"summary": "failed" if key in runs else "not run"}
            for key, most in block_limits.items()
        ],
    }


def _run(run: Record, track: Track, centre: np.ndarray, stride: int, most_blocks: int) -> Record:
    block = stride_for(stride_for(len(centre), stride), most_blocks)
    missed = track.missed
    below = missed & (track.y < np.where(np.isnan(track.lower), centre, track.lower))
    metrics = run["metrics"]
    summary = (
        f"covers {metrics['coverage']:.1%}, median width {shown(metrics['median_width'])}, "
        f"score {shown(metrics['interval_score'])}"
    )
    return {
        "summary": chart_text(summary),
        "block": block,
        "lower": encode_array(lowest(track.lower - centre, stride * block).astype(np.float32), _BOUND_BITS),
        "upper": encode_array(highest(track.upper - centre, stride * block).astype(np.float32), _BOUND_BITS),
        "below": encode_array(count(below, stride)),
        "above": encode_array(count(missed & ~below, stride)),
    }


def encode_array(values: np.ndarray, bits: int | None = None) -> str:
    """The type, a colon, and the deflated bytes in Base64. `bits` rounds float32 to so many binary places.

    `unpack` in series.js reverses it.
    """
    if bits is not None:
        dropped = 23 - bits
        rounded = ((values.view(np.uint32) + (1 << dropped - 1)) >> dropped << dropped).view(np.float32)
        values = np.where(np.isfinite(values), rounded, values)
    # All first bytes, then all second bytes, and so on: the high ones repeat, and so cost next to nothing.
    planes = values.astype(values.dtype.newbyteorder("<")).view(np.uint8).reshape(len(values), -1).T
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = compressor.compress(planes.tobytes()) + compressor.flush()
    return f"{values.dtype.name}:{base64.b64encode(deflated).decode()}"
