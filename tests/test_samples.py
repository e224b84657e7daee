"""Files that a release wrote open in this one, and carry on to the bounds that it would have given."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trueband as tb
from trueband.harness.results import read_result
from trueband.methods.registry import registered_methods
from trueband.metrics import interval_score

SAMPLES = Path(__file__).parent / "samples"


def samples(pattern):
    found = sorted(SAMPLES.glob(f"*/{pattern}"))
    return pytest.mark.parametrize("sample", found, ids=lambda path: f"{path.parts[-3]} {path.stem}")


def assert_carries_on(sample, y, bounds, known, alpha):
    """Auto's rule changes between releases, so it is held to its score. The others keep their bounds."""
    if "auto" not in sample.stem:
        np.testing.assert_allclose(bounds, known, rtol=0, atol=1e-9)
        return
    assert np.isfinite(bounds).all()
    now, then = (np.nanmean(interval_score(y, *ends, alpha)) for ends in (bounds, known))
    assert now < 1.03 * then


@samples("calibrator/*.npz")
def test_a_saved_calibrator_carries_on(sample):
    known, live = json.loads(sample.with_suffix(".json").read_text()), tb.Calibrator.load(sample)
    assert live.pending == 2
    bounds = [live.update(y) or live.predict(f) for y, f in zip(known["y"], known["forecast"], strict=True)]
    ends = np.array([known["lower"], known["upper"]])
    assert_carries_on(sample, np.array(known["y"])[2:], np.moveaxis(bounds, 1, 0)[:, :-2], ends[:, :-2], 0.1)


@samples("daily/*.npz")
def test_a_daily_state_carries_on(cli, sample):
    shutil.copy(sample, "state.npz")
    known = pd.read_csv(sample.with_suffix(".csv"), dtype={"unique_id": str})
    given = known.drop(columns=list(known.filter(regex="-(lo|hi)-")))
    if sample.stem.startswith("own-forecasts"):
        given = given.drop(columns="forecast").dropna()
    given.to_csv("in.csv", index=False)
    options = json.loads(sample.with_suffix(".json").read_text())
    done = cli("calibrate", "in.csv", "--out", "out.csv", "--state", "state.npz", *options)
    assert done.code == 0, done.err
    output = pd.read_csv("out.csv", dtype={"unique_id": str})
    assert list(output) == list(known)
    pd.testing.assert_frame_equal(output[list(given)][: len(given)], given)
    output, known = output[: len(given)], known[: len(given)]
    for level in (name.rpartition("-")[2] for name in known.filter(like="-lo-")):
        ends = [f"forecast-lo-{level}", f"forecast-hi-{level}"]
        bounds, expected = output[ends].to_numpy().T, known[ends].to_numpy().T
        assert_carries_on(sample, known["y"].to_numpy(), bounds, expected, 1 - float(level) / 100)


@samples("hub/state.npz")
def test_a_hub_state_carries_on(cli, sample):
    shutil.copytree(sample.parent, ".", dirs_exist_ok=True)
    done = cli("calibrate", "forecasts.csv", "--truth=truth.csv", "--out=out.csv", "--state=state.npz")
    assert done.code == 0, done.err
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), pd.read_csv("expected.csv"), rtol=0, atol=1e-9)


@samples("*/*.pkl")
def test_a_result_opens_and_is_drawn(cli, sample):
    result = read_result(sample)
    assert result["task"] == sample.stem and result["summary"]
    shutil.copy(sample, sample.name)
    done = cli("plot", sample.name)
    assert done.code == 0, done.err
    assert list(Path().rglob("*.html"))


def test_every_method_has_a_sample():
    sampled = {path.stem for path in SAMPLES.glob("*/calibrator/*.npz")}
    methods = {entry.function.__name__ for entry in registered_methods() if entry.builtin}
    assert methods <= sampled
