from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import trueband as tb
from trueband.forecasters import registry

NAN = np.nan


@pytest.fixture(autouse=True)
def no_leftovers(monkeypatch):
    monkeypatch.setattr(registry, "_own", {})


def register(function, min_history=1):
    tb.forecaster("Mine", min_history)(function)
    return tb.find_forecaster("mine")


def test_histories_end_on_a_known_value_and_the_horizon_spans_the_gap():
    calls = []
    mine = register(lambda history, horizon: calls.append((list(history), horizon)) or 0.0, min_history=2)
    assert_array_equal(mine.backtest([NAN, 1, 2, NAN, 4, NAN, NAN]), [NAN, NAN, NAN, 0, 0, 0, 0])
    assert sorted(calls) == [([1, 2], 1), ([1, 2], 2), ([1, 2, 2, 4], 1), ([1, 2, 2, 4], 2)]


def test_a_path_counts_as_its_last_value():
    mine = register(lambda history, horizon, slope=0: history[-1] + slope * np.arange(1, horizon + 1))
    assert_array_equal(mine.backtest([0, 2, 4, 6], ahead=2, slope=2), [NAN, NAN, 4, 6])


def test_editing_the_history_harms_no_later_forecast():
    def careless(history, horizon):
        latest = history[-1]
        history[:] = 0
        return latest + history.size

    assert_array_equal(register(careless).backtest([3, 2, 1, 0]), [NAN, 4, 4, 4])


def test_the_period_and_the_quantiles_reach_a_function_that_names_them():
    mine = register(
        lambda history, horizon, seasonal_period, quantiles: seasonal_period * np.array(quantiles)
    )
    assert_array_equal(mine.backtest([1, 2], seasonal_period=4, quantiles=[0.25, 0.75]), [[NAN, NAN], [1, 3]])


@pytest.mark.parametrize("answer", [None, "7", [1, 2, 3]])
def test_an_answer_that_is_no_forecast_is_refused(answer):
    with pytest.raises(tb.InputError, match="must return a number"):
        register(lambda history, horizon: answer).backtest([1, 2])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: tb.forecaster(len), "needs a name"),
        (lambda: tb.forecaster("AR"), "taken by a built-in"),
        (lambda: register(lambda history: 0), r"function of \(history, horizon\)"),
        (lambda: register(lambda history, horizon, window=3: 0).check({"windw": 2}), "mean 'window'"),
        (lambda: register(lambda history, horizon, window: 0).check({}), "missing .* 'window'"),
    ],
)
def test_mistakes_in_a_definition_are_named(mistake, message):
    with pytest.raises(tb.InputError, match=message):
        mistake()


def test_a_dropped_in_forecaster_runs_from_a_config_and_an_edit_refreshes_its_results(cli, tmp_path):
    (tmp_path / "methods").mkdir()
    (tmp_path / "x.yaml").write_text("dataset: y.csv\nforecasters: [{name: mine, lag: 2}]\nmethods: [P]\n")
    days = pd.date_range("2020-01-01", periods=300)
    pd.DataFrame({"ds": days, "y": np.arange(300.0) % 7}).to_csv("y.csv", index=False)
    widths = []
    for factor in (1, 9):
        (tmp_path / "methods/mine.py").write_text(
            "import trueband as tb\n"
            "@tb.forecaster('mine')\n"
            f"def mine(history, horizon, lag): return {factor} * history[-lag]\n"
        )
        finished = cli("run", "x.yaml", "--jobs", 1)
        assert finished.code == 0, finished.err
        widths.append(pd.read_csv("results/x.csv")["mean_width"].mean())
    assert widths[1] > 2 * widths[0]


@pytest.fixture
def mean_width(cli):
    """Runs the forecaster `mine` on a table, with this text in one of the workspace's files."""
    Path("methods").mkdir()
    Path("x.yaml").write_text("dataset: {path: y.csv}\nforecasters: mine\nmethods: Trail\n")
    pd.DataFrame({"ds": range(300), "y": np.arange(300.0) % 7}).to_csv("y.csv", index=False)

    def run(file, text):
        Path(file).write_text(f"import functools\nimport trueband as tb\n{text}\n")
        finished = cli("run", "x.yaml", "--jobs", 1)
        assert finished.code == 0, finished.err
        return pd.read_csv("results/x.csv")["mean_width"].item()

    return run


def test_a_forecaster_in_datasets_py_is_found_by_a_config_that_names_only_a_path(mean_width):
    assert mean_width("datasets.py", "@tb.forecaster('mine')\ndef mine(history, horizon): return 0") == 6


@pytest.mark.parametrize(
    "made",
    [
        "functools.partial(lambda history, horizon, by: by * history[-1], by=FACTOR)",
        "type('Model', (), {'__call__': lambda self, history, horizon: FACTOR * history[-1]})()",
    ],
    ids=["partial", "object"],
)
def test_an_edit_refreshes_a_forecaster_that_is_no_plain_function(mean_width, made):
    text = f"tb.forecaster('mine')({made})"
    before, after = (mean_width("methods/mine.py", text.replace("FACTOR", factor)) for factor in "19")
    assert after > 2 * before


def looks_up(history, horizon, **settings):
    return history[-settings.get("window", 1) :].mean()


def recent_mean(history, window=1, **unused):
    return history[-window:].mean()


def hands_on(history, horizon, **settings):
    return recent_mean(history, **settings)


@pytest.mark.parametrize("function", [looks_up, hands_on])
def test_a_misspelt_setting_is_refused_though_the_function_takes_any_keyword(function):
    mine = register(function)
    assert mine.backtest([1, 3, 5], window=2)[-1] == 2
    # Spelt here, a slip would be a word of the function's file, and so might be meant.
    for meant in ("window", "refit_every"):
        with pytest.raises(tb.InputError, match=f"Did you mean '{meant}'"):
            mine.backtest([1, 3, 5], **{meant[:-2] + meant[-1] + meant[-2]: 2})
