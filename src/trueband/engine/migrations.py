"""Opening the state files of earlier releases. Nothing else knows that there was another format.

Format 1 ran each level, side and horizon as a stream of its own, and saved its arrays as they lay in
memory. Each stream kept the rows that awaited their outcomes as tickets, in a ring.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trueband.data.time.grid import Grid, to_moments
from trueband.engine.checkpoint import PROGRESS, ROUNDS, Checkpoint, Saved
from trueband.engine.loop import WAITING
from trueband.table.forecasts import KEYS_A_SERIES, Integers, edges_of, owners, stretches

Arrays = dict[str, np.ndarray]

# The default rates of format 1, which a state with no rows closed yet does not hold.
_RATES = {"Quantile": 0.1, "Quantile+Integrator (log)": 0.1, "Quantile+Integrator (log)+Scorecaster": 0.1}


class Stream(NamedTuple):
    states: np.ndarray
    memories: np.ndarray
    tickets: np.ndarray  # Only the pending ones, in order of series and step.


def migrated(header: dict[str, Any], arrays: Arrays) -> Saved:
    given = header.get("arguments") or header["settings"]
    method = {"lr": _RATES[given["method"]]} if given["method"] in _RATES and given.get("lr") is None else {}
    for name in sorted(name for name in arrays if name.endswith(".settings"))[-1:]:
        method = dict(zip(arrays[name].dtype.names or (), arrays[name][0].tolist(), strict=True))
    method["damping"] = 0.0  # Format 1 took the same steps at every delay.
    saved = _calibrator(header, arrays) if "arguments" in header else _daily(header, arrays)
    return saved._replace(header=header | saved.header | {"method": method})


def _stream(arrays: Arrays, name: str) -> Stream:
    states, tickets = arrays[f"{name}.states"], arrays[f"{name}.tickets"]
    if f"{name}.memories" in arrays:
        memories = arrays[f"{name}.memories"]
    else:  # The daily job left out the zeros.
        filled = np.unpackbits(arrays[f"{name}.filled"], axis=1, count=arrays[f"{name}.width"][0]).view(bool)
        memories = np.zeros(filled.shape)
        memories[filled] = arrays[f"{name}.values"]
    counts = states["issued"] - states["settled"]
    steps = stretches(states["settled"], counts)
    return Stream(states, memories, tickets[owners(edges_of(counts)), steps % tickets.shape[1]])


def _checkpoint(levels: list[Stream], progress: np.ndarray) -> Checkpoint:
    """The streams of one run's levels, side by side."""
    states, memories, tickets = (np.stack(arrays, axis=1) for arrays in zip(*levels, strict=True))
    progress = progress.copy()
    progress["issued"], progress["pending"] = (
        states["issued"][:, 0],
        (states["issued"] - states["settled"])[:, 0],
    )
    issued = tickets["forecast"][..., None] + tickets["threshold"][..., ::-1] * [-1, 1]
    arrays = {"series.progress": progress, "pool.rounds": np.zeros(0, ROUNDS)}
    arrays |= {"row.issued": issued.reshape(len(issued), 2 * len(levels))}
    if "theta" in (states.dtype.names or ()) and "tracker" not in (states.dtype.names or ()):
        own = {
            "series.models": states["theta"][:, 0],
            "series.memories": memories[:, 0],
            "row.issued": issued[:, 0, 1:],
        }
    else:
        own = {"series.states": states, "series.memories": memories, "row.tickets": tickets}
    return Checkpoint(arrays | own, np.empty(0, np.int64))


def _calibrator(header: dict[str, Any], arrays: Arrays) -> Saved:
    checkpoints = {}
    for side in sorted(name[0] for name in arrays if name.endswith(".states")):
        stream = _stream(arrays, side)
        progress, waiting = np.zeros(len(stream.states), PROGRESS), np.zeros(len(stream.tickets), WAITING)
        progress["key"], progress["stride"] = range(len(progress)), 1
        waiting["time"], waiting["cutoff"] = (
            stream.tickets["step"],
            stream.tickets["step"] - header["arguments"]["ahead"],
        )
        waiting["forecast"], waiting["y"] = stream.tickets["forecast"], stream.tickets["outcome"]
        checkpoints[side] = _checkpoint([stream], progress)
        checkpoints[side].arrays["row.waiting"] = waiting
    return Saved({}, {"bases": arrays["bases"]}, checkpoints)


def _daily(header: dict[str, Any], arrays: Arrays) -> Saved:
    """The last closed row of each series and horizon stood among the open ones, and pointed to its stream."""
    old, settings = header["reading"], header["settings"]
    rows = pd.DataFrame({name: arrays[f"rows.{name}"] for name in header["columns"]})
    rows = rows.rename(columns=lambda name: name.replace("forecast ", "value "))
    values = [name for name in rows if name.startswith("value ")]
    grid = header["grid"] and Grid.from_description(header["grid"])
    rows["step"], rows["horizon"] = _steps(rows, header, grid) if grid else (0, 0)
    anchors = rows[rows["stride"] > 0].assign(delay=lambda rows: -(-rows["horizon"] // rows["stride"]))

    parts: dict[str, list[Checkpoint]] = {}
    pending = []
    for (delay, stride), own in anchors.sort_values("slot").groupby(["delay", "stride"]):
        prefix = f"ahead {delay}, stride {stride}, run "
        count = sum(name.startswith(prefix) and name.endswith(".states") for name in arrays)
        streams = [_stream(arrays, f"{prefix}{run}") for run in range(count)]
        progress = np.zeros(len(own), PROGRESS)
        progress["key"] = own["series"] * KEYS_A_SERIES + own["horizon"] * ("cutoff" in own)
        progress["origin"] = own["step"] - (streams[0].states["issued"] - 1) * stride
        progress["stride"] = stride
        progress["until"] = progress["known"] = own["step"] - own["horizon"] + 1
        for name, levels in _runs(streams, old["forecasts"], settings).items():
            parts.setdefault(name, []).append(_checkpoint(levels, progress))
        pending.append(_pending_rows(own, streams, values, header, grid))

    counts = np.zeros((len(header["ids"]), 1 + len(values)), np.int64)
    np.maximum.at(counts[:, 0], anchors["series"], anchors["scored"])
    np.add.at(counts[:, 1:], anchors["series"], anchors[["scored"]].to_numpy())
    keys = [name for name in ("series", "cutoff", "ds") if name in rows]
    rows = pd.concat([*pending, rows]).drop_duplicates(keys, keep="last").sort_values(keys)
    models: list[Any] = [(name, name, {}) for name in old["forecasts"]]
    roles = {"id": [old["id"]] * bool(old["id"]), "time": old["time"], "cutoff": old["cutoff"], "fold": None}
    roles |= {"y": old["y"], "models": models, "covariates": [], "spare": []}
    style = {"labels": [], "date_order": old["date_order"], "decimal": old.get("decimal"), "extremes": {}}
    names = [[name] * bool(old["id"]) for name in header["ids"]]
    return Saved(
        {"reading": {"roles": roles} | style, "names": names, "pools": [""] * len(names)}
        | {
            "settings": settings
            | {"score": settings["score"].strip().lower(), "minsize": float(settings["minsize"])}
        },
        {f"rows.{name}": rows[name].to_numpy() for name in (*keys, "step", "y", *values)}
        | {"closed_counts": counts},
        {f"closed {name}": Checkpoint.joined(each) for name, each in parts.items()},
    )


def _times(moments: pd.Series, header: dict[str, Any]) -> pd.Index:
    if not header["dated"]:
        return pd.Index(moments)
    times = pd.DatetimeIndex(moments.to_numpy().view("M8[us]"))
    return times.tz_localize("UTC").tz_convert(header["zone"]) if header["zone"] else times


def _steps(rows: pd.DataFrame, header: dict[str, Any], grid: Grid) -> tuple[Integers, Any]:
    """Each row's step and horizon."""
    if header["settings"]["freq rows"]:
        return rows.groupby("series")["ds"].rank("dense").to_numpy(np.int64), header["settings"]["ahead"]
    times = _times(rows["ds"], header)
    if "cutoff" not in rows:
        return grid.positions(times), header["settings"]["ahead"]
    return grid.positions(times), grid.steps_between(_times(rows["cutoff"], header), times)


def _runs(streams: list[Stream], forecasts: list[str], settings: dict[str, Any]) -> dict[str, list[Stream]]:
    """The streams were in the order of their calls: Theta if it was used, and each forecast at each level."""
    runs = {} if forecasts else {"own theta": streams[:1]}
    levels = len(settings["level"])
    for place, name in enumerate(forecasts or ["forecast"]):
        own = streams[(not forecasts) + place * levels :][:levels]
        if settings["score"].strip().lower() == "signed-residual":
            runs[f"own: {name}"] = own
        else:
            runs |= {f"own: {name} {level} 0": [stream] for level, stream in enumerate(own)}
    return runs


def _pending_rows(
    anchors: pd.DataFrame, streams: list[Stream], values: list[str], header: dict[str, Any], grid: Grid
) -> pd.DataFrame:
    """The closed rows whose outcomes had not been learnt yet. Format 1 kept those only in their tickets."""
    states, _, tickets = streams[0]
    series = owners(edges_of(states["issued"] - states["settled"]))
    rows = anchors.take(series).reset_index(drop=True)
    back = (tickets["step"] - states["issued"][series] + 1) * rows["stride"].to_numpy()
    rows["step"] += back
    for name in rows.columns.intersection(["ds", "cutoff"]):
        ranked = header["settings"]["freq rows"]
        rows[name] = (
            rows[name] + back if ranked else to_moments(grid.shift(_times(rows[name], header), back), False)
        )
    rows["y"] = tickets["outcome"]
    for name, stream in zip(values, streams[:: len(header["settings"]["level"])], strict=False):
        rows[name] = stream.tickets["forecast"]
        if "absolute" in header["settings"]["score"].lower():  # Its tickets hold only the size of the error.
            rows["y"], rows[name] = 0.0, stream.tickets["outcome"]
    return rows
