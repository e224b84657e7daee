"""The binned task, from a config to its result, figures and page."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import softmax

from trueband.binned import get_calibrated_pis
from trueband.harness.results import read_result

SMALL = {"bins": 12, "hidden": 16, "epochs": 25}


@pytest.fixture
def run(cli):
    def run(dataset, **keys):
        config = {"task": "binned", "dataset": dataset, "levels": [0.9, 0.5], "seeds": 2, **keys}
        Path("x.yaml").write_text(yaml.safe_dump(config))
        return cli("run", "x.yaml", "--jobs", 1)

    return run


@pytest.fixture
def saved(run, network):
    net = network()
    np.savez("net.npz", **net._asdict())
    return net


def summary():
    return pd.read_csv("results/x.csv").set_index(["algorithm", "level"])


def test_a_trial_equals_the_library_on_the_same_split(run, saved):
    assert run("net.npz").code == 0
    trials = pd.DataFrame(read_result("results/x.pkl")["trials"]).set_index(["algorithm", "level", "seed"])
    trials = trials.sort_index()
    validation, test = np.split(np.random.default_rng(1).permutation(600), 2)
    logits, y, edges, centers = saved
    for algorithm in ("temperature", "empirical", "blend"):
        ends = get_calibrated_pis(
            algorithm, 0.5, logits[validation], y[validation], logits[test], edges, centers
        )
        assert trials.coverage[algorithm, 0.5, 1] == np.mean((ends[0] <= y[test]) & (y[test] <= ends[1]))
    assert summary().coverage["blend", 0.9] == pytest.approx(trials.coverage["blend", 0.9].mean())
    assert summary().coverage["uncalibrated", 0.9] < 0.85


def test_cqr_on_logits_equals_a_plain_calculation_and_every_algorithm_is_drawn(run, cli, saved):
    assert run("net.npz", algorithms=["cqr", "density", "Temperature Scaling"], seeds=1).code == 0
    validation, test = np.split(np.random.default_rng(0).permutation(600), 2)
    sums = np.pad(softmax(saved.logits, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
    lower, upper = np.transpose([np.interp([0.05, 0.95], row, np.linspace(0, 1, 21)) for row in sums])
    scores = np.maximum(lower - saved.labels, saved.labels - upper)
    assert summary().coverage["cqr", 0.9] == pytest.approx(
        np.mean(scores[test] <= np.sort(scores[validation])[270])
    )
    assert set(summary().index.unique("algorithm")) == {"cqr", "density", "temperature"}
    assert cli("plot", "--format", "svg", "--jobs", 1).code == 0


def test_cqr_on_a_table_learns_from_its_inputs(run):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 2000)
    pd.DataFrame({"x": x, "blank": np.nan, "y": random.normal(x)}).to_csv("t.csv", index=False)
    finished = run("t.csv", algorithms="cqr", levels=0.9, seeds=1, network={"epochs": 1})
    assert finished.code == 0, finished.err
    assert summary().coverage["cqr", 0.9] == pytest.approx(0.9, abs=0.04)
    assert summary().mean_width["cqr", 0.9] == pytest.approx(2 * 1.645, rel=0.2)


def test_a_rerun_is_cached_until_the_data_or_a_level_changes(run, saved):
    run("net.npz")
    assert "from the cache" in run("net.npz").out
    assert "from the cache" not in run("net.npz", levels=0.8).out
    saved.labels[-1] += 0.01
    np.savez("net.npz", **saved._asdict())
    assert "from the cache" not in run("net.npz").out


def test_validation_and_test_parts_are_pooled(run, saved):
    run("net.npz")
    whole, (logits, y, edges, centers) = summary(), saved
    parts = {"val_logits": logits[:99], "val_y": y[:99], "test_logits": logits[99:], "test_y": y[99:]}
    np.savez("net.npz", bins=edges, centers=centers, **parts)
    assert run("net.npz").code == 0
    pd.testing.assert_frame_equal(summary(), whole)


def test_a_network_learns_from_a_table_with_text_gaps_and_decimal_commas(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"town": random.choice(["a", "b"], 1500), "size": random.normal(size=1500)})
    table["Price"] = 10 * (table.town == "a") + random.normal(size=1500)
    table.loc[::9, "size"], table.loc[5, "Price"] = np.nan, np.nan
    table.to_csv("homes.csv", sep=";", decimal=",", index=False)
    widths = []
    for drop in (None, "town"):
        finished = run({"path": "homes.csv", "y": "price", "drop": drop}, network=SMALL, seeds=1)
        assert finished.code == 0, finished.err
        widths.append(summary().mean_width["blend", 0.9])
    assert widths[0] < 5 and widths[1] > 10


def test_columns_named_as_id_or_time_are_no_inputs(run):
    random = np.random.default_rng(0)
    pd.DataFrame(random.normal(size=(60, 4)), columns=["row", "when", "x", "y"]).to_csv("t.csv", index=False)

    def scores(**keys):
        assert run({"path": "t.csv", **keys}, algorithms="blend", network={"epochs": 1}).code == 0
        return summary()["interval_score"].tolist()

    assert scores(id="row", time="when") == scores(drop=["row", "when"]) != scores()


def test_a_data_set_that_fails_is_marked_and_the_other_is_reported(run, cli, saved):
    hostile = "<b>=$x$"
    finished = run([{"path": "net.npz", "name": hostile}, {"path": "net.npz", "support": [0.5, None]}])
    assert finished.code == 1 and "outside the support" in finished.err
    rows = read_result("results/x.pkl")["summary"]
    assert {(row["dataset"], row["status"]) for row in rows} == {(hostile, "ok"), ("net", "failed")}
    assert cli("plot", "--format", "svg", "--jobs", 1).code == 0
    folder = Path("results/plots/x")
    assert {path.name for path in folder.glob("*/*")} == {"coverage.svg", "width.svg", "score.svg"}
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "8 runs failed" in page and "&lt;b&gt;=$x$: coverage" in page and hostile not in page


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"labels": np.array([{}], object)}, "not an .npz of plain numbers"),
        ({"labels": np.zeros(3)}, "600 rows, but labels has 3"),
        ({"labels": np.zeros(600)}, "nothing to predict"),
        ({"logits": np.full((600, 20), np.nan)}, "net.npz: row 0 of logits"),
        ({"logits": None}, "needs an array called 'logits'"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(run, saved, changed, message):
    np.savez(
        "net.npz", **{key: value for key, value in (saved._asdict() | changed).items() if value is not None}
    )
    finished = run("net.npz")
    assert finished.code == 2 and message in finished.err


def test_an_archive_that_unpacks_beyond_the_limit_is_refused(run, saved, monkeypatch):
    monkeypatch.setattr("trueband.data.files.compression.MAX_UNPACKED", 1_000_000)
    np.savez_compressed("net.npz", **saved._asdict() | {"logits": np.zeros((60_000, 20))})
    finished = run("net.npz")
    assert finished.code == 2 and "unpacks to more than" in finished.err


@pytest.mark.parametrize(
    ("dataset", "keys", "message"),
    [
        ("diabetes", {"levels": 90}, "0.9 for 90%"),
        ("diabetes", {"algorithms": "blent"}, "Did you mean 'blend'"),
        ("diabetes", {"network": {"epoch": 3}}, "Did you mean 'epochs'"),
        ("diabets", {}, "Did you mean 'diabetes'"),
        ({"path": "text.csv", "y": "a", "repeats": "mean"}, {}, "belongs to the online task"),
        ("text.npz", {}, "not an .npz"),
        ("text.csv", {}, "set `y`"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(run, dataset, keys, message):
    for name in ("text.npz", "text.csv"):
        Path(name).write_text("a,b\n1,2\n3,4\n")
    finished = run(dataset, **keys)
    assert finished.code == 2 and message in finished.err


def test_the_shipped_config_runs_with_no_files_at_hand(run, root):
    keys = yaml.safe_load((root / "configs" / "binned.yaml").read_text())
    assert run(**keys | {"seeds": 1, "levels": 0.8, "network": SMALL | {"epochs": 2}}).code == 0
    assert len(summary()) == 2 * len(keys["algorithms"])
