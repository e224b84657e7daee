"""Write sample files in today's stored formats: python scripts/write_samples.py FOLDER [KIND...]

The tests open every sample in tests/samples, and carry on to the bounds that are stored beside it. A sample
stands for the files that users hold, so once it is released it is never written again.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import trueband as tb
from trueband.data.field import synthetic_field
from trueband.methods.registry import registered_methods
from trueband.stack import SpaceTimeStack

SAVED_AT, STEPS, AHEAD = 260, 460, 2

CONFIGS = {
    "online": "dataset: sunspots\nforecasters: [naive]\nT_burnin: 50\nmethods: {Auto: , P: {lrs: [0.1]}}",
    "binned": "task: binned\ndataset: diabetes\nlevels: [0.8]\nseeds: 1\n"
    "network: {bins: 10, hidden: [8], epochs: 5}",
    "stack": "task: stack\ndataset: {synthetic: {sites: 12, days: 20, seed: 0}}\nschemes: [site]\n"
    "base_repeats: 1\nmeta_repeats: 1",
}
SWEEP = (
    "dataset: [{path: walks.csv, group: region}, walk.csv]\nalpha: 0.2\nahead: [1, 3]\nT_burnin: 20\n"
    "forecasters: naive\nmethods: {Auto: , P: {lrs: 0.5}}"
)


def series(seed):
    """Outcomes with a weekly season, and forecasts that miss half of it."""
    rng = np.random.default_rng(seed)
    level, season = 50 + rng.normal(0, 0.5, STEPS).cumsum(), 3 * np.sin(2 * np.pi * np.arange(STEPS) / 7)
    y = (level + season + rng.normal(size=STEPS)).round(2)
    y[[40, 140, 255]] = np.nan
    return y, (level + season / 2).round(2)


def write_calibrators(folder):
    y, forecast = series(0)
    panel = np.transpose([series(0), series(1)], (1, 2, 0))
    quantiles = np.stack([forecast - 1, forecast + 1], axis=-1)
    methods = [entry for entry in registered_methods() if entry.builtin]
    cases = {entry.function.__name__: ({"method": entry.name}, y, forecast) for entry in methods}
    cases |= {
        "auto-panel": ({}, *panel),
        "auto-absolute": ({"score": "absolute-residual"}, y, forecast),
        "quantile-panel": ({"method": "P", "lr": 0.3}, *panel),
        "quantile-cqr-symmetric": ({"method": "P", "score": "cqr-symmetric"}, y, quantiles),
        "aci-cqr-asymmetric": ({"method": "ACI", "score": "cqr-asymmetric"}, y, quantiles),
    }
    for name, (settings, outcomes, forecasts) in cases.items():
        live, bounds = tb.Calibrator(ahead=AHEAD, seasonal_period=7, **settings), []
        for step in range(STEPS):
            if step == SAVED_AT:
                live.save(folder / f"{name}.npz")
            if step >= AHEAD:
                live.update(outcomes[step - AHEAD])
            bounds.append(live.predict(forecasts[step]))
        lower, upper = np.moveaxis(bounds, 1, 0)
        later = {"y": np.roll(outcomes, AHEAD, 0), "forecast": forecasts, "lower": lower, "upper": upper}
        later = {key: values[SAVED_AT:].round(10).tolist() for key, values in later.items()}
        (folder / f"{name}.json").write_text(json.dumps(later, separators=(",", ":")) + "\n")


def daily_tables():
    """Each table has `day`: the step on whose morning the row is first known."""
    days = pd.date_range("2023-01-02", periods=STEPS)

    def one(seed):
        y, forecast = series(seed)
        return pd.DataFrame({"ds": days, "y": y, "forecast": forecast, "day": range(STEPS)})

    def windows(stride, horizons):
        rows = one(0)
        return pd.concat(
            rows[at + 1 : at + 1 + horizons].assign(cutoff=days[at], day=at + 1)
            for at in range(0, STEPS - horizons, stride)
        )

    panel = pd.concat([one(0).assign(unique_id="06"), one(1)[200:].assign(unique_id="young")])
    return {
        "series": (one(0), []),
        "panel": (panel, []),
        "levels": (one(0), ["--level", "80,95"]),
        "cutoffs": (windows(1, 2), []),
        "spaced-cutoffs": (windows(2, 3), []),
        "own-forecasts": (one(0).drop(columns="forecast"), ["--ahead", "2"]),
    }, days


def write_daily(folder):
    tables, days = daily_tables()
    for name, (table, options) in tables.items():
        first = table[table["day"] < SAVED_AT]
        first = first.assign(y=first["y"].mask(first["ds"] >= days[SAVED_AT]))
        second = table[table["ds"] >= days[SAVED_AT]]
        for method in ("Auto", "PID"):
            stem, arguments = f"{name}-{method.lower()}", [*options, "--method", method]
            with TemporaryDirectory() as scratch:
                for rows in (first, second):
                    rows.drop(columns="day").to_csv(f"{scratch}/in.csv", index=False)
                    command(scratch, "calibrate", "in.csv", "--out=out.csv", "--state=state.npz", *arguments)
                    if rows is first:
                        shutil.copy(f"{scratch}/state.npz", folder / f"{stem}.npz")
                bands = pd.read_csv(f"{scratch}/out.csv", dtype={"unique_id": str})
            bands.round(10).to_csv(folder / f"{stem}.csv", index=False)
            (folder / f"{stem}.json").write_text(json.dumps(arguments) + "\n")


def write_hub(folder):
    """A state after 20 rounds, the files of the next 10, and what one run on all 30 gives for those."""
    rng, weeks = np.random.default_rng(0), pd.date_range("2024-01-06", periods=30, freq="7D")
    truth = pd.MultiIndex.from_product([weeks, ["06", "US"]], names=["date", "location"]).to_frame(False)
    truth["observation"] = rng.poisson(400, len(truth))
    tasks = {"reference_date": weeks, "location": ["06", "US"], "horizon": [1], "output_type": ["quantile"]}
    tasks["output_type_id"] = [0.1, 0.5, 0.9]
    forecasts = pd.MultiIndex.from_product(tasks.values(), names=list(tasks)).to_frame(False)
    forecasts["value"] = 390.25 + 20 * forecasts["output_type_id"]
    late, late_truth = forecasts["reference_date"] >= weeks[20], truth["date"] >= weeks[20]
    with TemporaryDirectory() as scratch:
        forecasts[~late].to_csv(f"{scratch}/in.csv", index=False)
        truth[~late_truth].to_csv(f"{scratch}/truth.csv", index=False)
        command(scratch, "calibrate", "in.csv", "--truth=truth.csv", "--out=out.csv", "--state=state.npz")
        shutil.copy(f"{scratch}/state.npz", folder)
    forecasts[late].to_csv(folder / "forecasts.csv", index=False)
    truth[late_truth].to_csv(folder / "truth.csv", index=False)
    tb.calibrate_hub(forecasts, truth)[late].round({"value": 10}).to_csv(folder / "expected.csv", index=False)


def write_stack(folder):
    """Ten sites and ten days. The rows to predict hold every situation, and readings for the last day."""
    frame = synthetic_field(12, 14).round({"x": 1, "y": 1, "model": 1, "wind": 1, "traffic": 1, "reading": 1})
    frame = frame.drop(columns="noise").assign(date=frame["date"].astype(str))
    train = frame.query("site < 'S10' and date <= '2024-01-10'")
    stack = SpaceTimeStack(km=["x", "y"], region="region", folds=3, base_repeats=1, meta_repeats=2)
    stack.fit(train.drop(columns="reading"), train["reading"]).save(folder / "model.npz")
    rows = frame.query("date >= '2024-01-10'")
    lower, upper = stack.predict_interval(rows, readings=rows.query("date == '2024-01-14'"))
    rows.assign(lower=lower, upper=upper).round(6).to_csv(folder / "expected.csv", index=False)


def write_results(folder):
    for task, config in CONFIGS.items():
        with TemporaryDirectory() as scratch:
            command(scratch, "init", ".")
            Path(scratch, "configs", f"{task}.yaml").write_text(config)
            command(scratch, "run", f"configs/{task}.yaml")
            shutil.copy(Path(scratch, "results", f"{task}.pkl"), folder)


def write_sweep(folder):
    """A result with a table and a series, each at two horizons."""
    y = np.random.default_rng(0).normal(size=(10, 60)).cumsum(axis=1).round(3)
    own, step = np.indices(y.shape).reshape(2, -1)
    walks = pd.DataFrame({"unique_id": own, "ds": pd.date_range("2015", periods=60, freq="MS")[step]})
    walks = walks.assign(y=y.ravel(), region=np.where(own < 4, "north", "south"))
    with TemporaryDirectory() as scratch:
        walks.to_csv(Path(scratch, "walks.csv"), index=False)
        walks.loc[own == 0, ["ds", "y"]].to_csv(Path(scratch, "walk.csv"), index=False)
        Path(scratch, "online.yaml").write_text(SWEEP)
        command(scratch, "run", "online.yaml")
        shutil.copy(Path(scratch, "results", "online.pkl"), folder)


def command(folder, *arguments):
    subprocess.run([sys.executable, "-m", "trueband", *arguments], cwd=folder, check=True)


if __name__ == "__main__":
    writers = {
        "calibrator": write_calibrators,
        "daily": write_daily,
        "hub": write_hub,
        "results": write_results,
        "stack": write_stack,
        "sweep": write_sweep,
    }
    for kind in sys.argv[2:] or writers:
        (target := Path(sys.argv[1], kind)).mkdir(parents=True)
        writers[kind](target)
