"""Hub recalibration beside plain MultiQT, and the panel scorecaster beside scikit-learn.

python benchmarks/hub.py [FOLDER]

FOLDER, by default datasets/, is searched for the public files of docs/hubs.md. Absent ones are skipped.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.stats import norm
from sklearn.linear_model import QuantileRegressor
from timing import Figure, cpu_seconds, show

import trueband as tb

Hub = tuple[pd.DataFrame, pd.DataFrame]

DATASETS = Path(__file__).parent.parent / "datasets"
WARM_UP_WEEKS = 20
LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
FILES = (
    "SteveMcConnell-CovidComplete.csv",
    "us_ensemble_deaths_4wk.csv",
    "us_flusight_ensemble.csv",
    "hubverse_long_california.csv",
)
HUBVERSE_NAMES = {
    **dict.fromkeys(["geo_value", "state"], "location"),
    **dict.fromkeys(["forecast_date", "as_of"], "reference_date"),
    **dict.fromkeys(["deaths", "y"], "observation"),
    "h": "horizon",
    "target_date": "target_end_date",
}


def read_public(path: Path) -> Hub:
    """Three of the files have a column for each level, and the outcome beside them."""
    table = pd.read_csv(path, dtype={"location": str}).rename(columns=HUBVERSE_NAMES)
    if "output_type" in table:
        return table, pd.read_csv(path.with_stem(f"{path.stem}_truth"), dtype={"location": str})
    table = table[table["location"] != "us"].assign(horizon=table.get("horizon", 4), output_type="quantile")
    tasks = ["reference_date", "location", "horizon", "target_end_date", "output_type"]
    forecasts = table.melt(tasks, table.filter(like="0.").columns, "output_type_id")
    forecasts["output_type_id"] = forecasts["output_type_id"].str.extract(r"(0\.\d+)")[0].astype(float)
    return forecasts, table[["location", "target_end_date", "observation"]].drop_duplicates()


def made_up(models: int, weeks: int = 100, locations: int = 53) -> Hub:
    rng = np.random.default_rng(0)
    dates = pd.date_range("2022-01-01", periods=weeks + 4, freq="7D")
    places = [f"{place:02}" for place in range(locations)]
    truth = pd.MultiIndex.from_product([dates, places], names=["target_end_date", "location"]).to_frame(False)
    forecasts = pd.MultiIndex.from_product(
        [
            [f"team-{n}" for n in range(models)],
            dates[:weeks],
            places,
            range(4),
            ["hosp"],
            ["quantile"],
            LEVELS,
        ],
        names=[
            "model_id",
            "reference_date",
            "location",
            "horizon",
            "target",
            "output_type",
            "output_type_id",
        ],
    ).to_frame(False)
    forecasts["target_end_date"] = forecasts["reference_date"] + pd.to_timedelta(
        7 * forecasts["horizon"], "D"
    )
    forecasts["value"] = (
        (rng.normal(100, 5, (len(forecasts) // 23, 1)) + 5 * norm.ppf(LEVELS)).ravel().round(3)
    )
    return forecasts, truth.assign(observation=rng.poisson(100, len(truth)))


def plain_multiqt(forecasts: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """The published rule at its default step, looped over NumPy, for one model with one set of levels."""
    rows = forecasts.merge(truth, how="left").sort_values(["reference_date", "output_type_id"])
    levels, values = np.unique(rows["output_type_id"]), np.empty(len(rows))
    for _, stream in rows.groupby(["location", "horizon"]):
        raw = stream["value"].to_numpy().reshape(-1, len(levels))
        made, end, y = (
            stream[name].to_numpy()[:: len(levels)]
            for name in ("reference_date", "target_end_date", "observation")
        )
        issued, offsets, errors, past = raw.copy(), np.zeros(len(levels)), [], 0
        for now in range(len(raw)):
            while end[past] < made[now]:
                if not np.isnan(y[past]):
                    errors.append(np.abs(y[past] - raw[past]))
                    offsets += max(0.1, 0.1 * np.quantile(errors[-50:], 0.9)) * (
                        levels - (y[past] <= issued[past])
                    )
                past += 1
            issued[now] = isotonic_regression(raw[now] + offsets).x
        values[stream.index] = issued.ravel()
    return forecasts.assign(value=values)


def quality(path: Path) -> Figure:
    forecasts, truth = read_public(path)
    late = forecasts["reference_date"] >= np.unique(forecasts["reference_date"])[WARM_UP_WEEKS]
    versions = tb.calibrate_hub(forecasts, truth), plain_multiqt(forecasts, truth), forecasts
    scores = [tb.score_hub(each[late], truth) for each in versions]
    ours, plain, raw = (each["wis"] @ each["forecasts"] for each in scores)
    band = 80 if "coverage_80" in scores[0] else 95
    covers = [" ".join(each[f"coverage_{band}"].map("{:.3f}".format)) for each in scores]
    note = "MultiQT {:+.1%}; the {}% band covers {}, MultiQT {}, raw {}"
    return Figure(
        f"{path.stem}: change in score",
        100 * (ours / raw - 1),
        "%",
        note.format(plain / raw - 1, band, *covers),
    )


def speed() -> Iterator[Figure]:
    small, large = made_up(1, locations=10), made_up(10)
    rate = len(small[0]) / cpu_seconds(lambda: plain_multiqt(*small), 1)
    for hub in (small, large):
        ours = len(hub[0]) / cpu_seconds(lambda hub=hub: tb.calibrate_hub(*hub), 1)
        yield Figure(
            f"calibrate_hub, {len(hub[0]):,} rows", ours, "rows/s", f"{ours / rate:.0f}x MultiQT in NumPy"
        )


def scorecaster() -> Figure:
    y = np.random.default_rng(0).standard_t(4, (51, 500)).cumsum(axis=1)
    ours = 2 * y.size / cpu_seconds(lambda: tb.panel_scorecasts(y, 0 * y, 0.2, 4), 1)
    x, model = (
        (y[:, :40] - y[:, :40].mean(1, keepdims=True)).T / y[:, :40].std(1),
        QuantileRegressor(quantile=0.9, alpha=0.067),
    )
    theirs = len(y) / cpu_seconds(lambda: [model.fit(x, series[4:44]) for series in y], 1)
    return Figure("panel_scorecasts, 51 series", ours, "fits/s", f"{ours / theirs:.0f}x QuantileRegressor")


def measure(folder: Path = DATASETS) -> Iterator[Figure]:
    yield from (quality(path) for name in FILES for path in folder.rglob(name))
    yield from speed()
    yield scorecaster()


if __name__ == "__main__":
    show(measure(*map(Path, sys.argv[1:])))
