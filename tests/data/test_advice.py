"""Following a refusal's advice leads to the right series, or to another refusal that says more."""

import re

import numpy as np
import pandas as pd
import pytest

import trueband as tb
from trueband.data.registry import Dataset
from trueband.data.series import ReadOptions, read_series
from trueband.support.errors import InputError


def frame_of(gaps, unit, hosts):
    times = pd.Timestamp("2022-01-01") + pd.to_timedelta(np.cumsum(gaps), unit)
    frame = pd.DataFrame({"ds": times, "y": np.arange(len(times), dtype=float), "m": 0.0})
    return frame.assign(host=np.resize(hosts, len(frame))) if len(hosts) > 1 else frame


UNEVEN = np.random.default_rng(0).integers(1, 900, 40)
# A frame, and how many series it holds.
FAULTS = {
    "uneven": (frame_of(UNEVEN, "s", ["a"]), 1),
    "uneven hosts": (frame_of(UNEVEN, "s", ["a", "b"]), 2),
    "a long gap": (frame_of([1] * 20 + [100] + [1] * 20, "D", ["a"]), 1),
    "one stray": (frame_of([60] * 20 + [61, 59] + [60] * 20, "min", ["a"]), 1),
}


def followed(call, advice):
    """Add the first option that each refusal advises, until the call succeeds."""
    options = {}
    for _ in range(3):
        try:
            return call(options), options
        except InputError as error:
            name, value = re.search(advice, str(error)).groups()
            assert name not in options
            options[name] = value
    raise AssertionError(f"{options} led nowhere.")


@pytest.mark.parametrize("fault", FAULTS)
def test_the_advice_for_a_file_keeps_every_outcome_in_its_own_series(save, fault):
    frame, count = FAULTS[fault]
    path = save(frame.to_csv(index=False))
    series, options = followed(lambda options: read_series(path, ReadOptions(**options)), r"`(\w+): (\w+)`")
    assert options and len(series) == count
    assert sorted(pd.concat(series.values())["y"].dropna()) == frame["y"].tolist()


@pytest.mark.parametrize("fault", FAULTS)
def test_the_advice_for_a_frame_names_arguments_that_calibrate_takes(fault):
    frame, count = FAULTS[fault]
    banded, options = followed(lambda options: tb.calibrate(frame, method="P", **options), r"(\w+)='(\w+)'")
    assert options and ("id_col" in options) == (count > 1)
    assert len(banded) == len(frame) and banded["m-hi-90"].notna().all()


def test_rows_as_steps_are_not_advised_where_cutoffs_rule_them_out():
    frame = FAULTS["uneven"][0].assign(cutoff=lambda rows: rows["ds"].shift().bfill() - pd.Timedelta("1ms"))
    with pytest.raises(InputError, match="not evenly spaced") as refused:
        tb.calibrate(frame.assign(ds=frame["ds"] + pd.to_timedelta(UNEVEN, "us")))
    assert "rows" not in str(refused.value)


def test_a_registered_data_set_takes_its_rows_as_steps_as_advised():
    frame = FAULTS["uneven"][0].set_index("ds")
    with pytest.raises(InputError, match="freq='rows'"):
        Dataset("mine", lambda: frame, "").load()
    assert Dataset("mine", lambda: frame, "", freq="rows").load()["y"].tolist() == frame["y"].tolist()
