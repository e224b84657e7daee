"""The data behind the page's zoomable view, thinned so that the page is small enough to email.

Outcomes and misses are kept for every step. If the data would exceed its budget, each band is reduced to its
widest extent in each block of steps, and a very long series loses its start.
"""

import numpy as np

from trueband.report.page.arrays import encode_array
from trueband.report.parts import Explorer, Record
from trueband.report.text import chart_text, run_label, shown
from trueband.report.track import Track, highest, lowest, stride_for
from trueband.tasks.online.report import cases

# Budgets for a whole page. Full, they come to about 9 MB.
_STEPS = 500_000
_STEPS_TIMES_RUNS = 20_000_000
_BLOCKS = 650_000
# Bounds are kept as distances from the forecast, to this many bits: within 0.05%.
_BOUND_BITS = 10


def band_explorer(result: Record) -> Explorer:
    drawable, ranking, leading = cases.drawable(result), cases.best_first(result), cases.leading_pair(result)
    steps = np.array([len(cases.scored_time(case)) for case in drawable])
    kept = _fair_share(steps, min(_STEPS, _STEPS_TIMES_RUNS // len(ranking)))
    blocks = _fair_share(np.minimum(steps, kept), _BLOCKS // len(ranking))
    # The pair that the page opens on gets as many blocks as all the others together.
    leading_blocks = _fair_share(np.minimum(steps, kept), _BLOCKS // 2)
    block_limits = {key: leading_blocks if key in leading else blocks for key in ranking}
    data = {
        "methods": [run_label({"method": method, "lr": lr}) for method, lr in ranking],
        "opening": [ranking.index(key) for key in leading],
        "cases": [_case(case, slice(-kept, None), block_limits) for case in drawable],
    }
    return Explorer("Bands, misses and rolling coverage", data)


def _fair_share(wants: np.ndarray, budget: int) -> int:
    """The highest cap on each of `wants` that keeps their sum within the budget."""
    wants = np.sort(wants)
    caps = (budget - (np.cumsum(wants) - wants)) // np.arange(len(wants), 0, -1)
    return max(int(next(iter(caps[caps < wants]), wants[-1])), 1)


def _case(case: Record, kept: slice, block_limits: dict[cases.RunKey, int]) -> Record:
    tracks = {key: track[kept] for key, track in cases.tracks_of(case).items()}
    time, first = cases.scored_axis(case), next(iter(tracks.values()))
    known = np.concatenate([first.y[np.isfinite(first.y)], [0.0]])
    origin = known[0]  # Values are stored less this, so that float32 is precise enough.
    centre = np.nan_to_num(cases.scored_forecast(case)[kept].mean(axis=1) - origin).astype(np.float32)
    dated = time.dtype.kind == "M"
    ticks = time[kept].astype("M8[ms]" if dated else int).astype(np.int64)
    runs = {cases.key(run): run for run in case["runs"]}
    return {
        "series": shown(case["dataset"]),
        "forecaster": shown(case["forecaster"]),
        "target": 1 - case["alpha"],
        "window": cases.coverage_window(case),
        "oneSided": case["score"] == "upper",
        "steps": len(time),
        "origin": origin,
        "dated": dated,
        "clock": cases.clock(case),
        "gaps": encode_array(np.diff(ticks, prepend=0).astype(np.float64)),
        "centre": encode_array(centre),
        "y": encode_array((first.y - origin).astype(np.float32)),
        "scored": encode_array(first.scored.astype(np.int8)),
        "runs": [
            _run(runs[key], tracks[key], origin + centre.astype(float), most)
            if key in tracks
            else {"summary": "failed" if key in runs else "not run"}
            for key, most in block_limits.items()
        ],
    }


def _run(run: Record, track: Track, centre: np.ndarray, most_blocks: int) -> Record:
    block = stride_for(len(centre), most_blocks)
    side = np.where(track.y < np.where(np.isnan(track.lower), centre, track.lower), -1, 1)
    metrics = run["metrics"]
    summary = (
        f"covers {metrics['coverage']:.1%}, median width {shown(metrics['median_width'])}, "
        f"score {shown(metrics['interval_score'])}"
    )
    return {
        "summary": chart_text(summary),
        "block": block,
        "lower": encode_array(lowest(track.lower - centre, block).astype(np.float32), _BOUND_BITS),
        "upper": encode_array(highest(track.upper - centre, block).astype(np.float32), _BOUND_BITS),
        "miss": encode_array((side * track.missed).astype(np.int8)),
    }
