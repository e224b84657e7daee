import os
import subprocess
import sys
from pathlib import Path

import pytest

FORECASTER = """
from pathlib import Path
import trueband as tb

@tb.forecaster("last", min_history=1)
def last(history, horizon):
    if len(history) == 1:
        with Path("fits.log").open("a") as log:
            log.write("x")
    return history[-1]
"""


def test_a_rerun_computes_nothing_and_force_computes_it_all(work):
    work.series(steps=300)
    calls = work.logged_method("flat")
    first = work.rows(methods="flat")
    once = len(calls())
    assert "from the cache" in work.run(methods="flat").out
    assert len(calls()) == once and work.result()["summary"] == first
    work.rows("--force", methods="flat")
    assert len(calls()) == 2 * once


def test_a_new_method_or_rate_reruns_neither_the_forecaster_nor_the_other_runs(work):
    work.series(steps=300)
    work.write("methods/last.py", FORECASTER)
    calls = work.logged_method("flat")
    work.rows(forecasters="last", methods={"flat": {"lrs": 0.1}})
    once = len(calls())
    work.rows(forecasters="last", methods={"flat": {"lrs": [0.1, 0.2]}, "Trail": None})
    assert {lr for _, lr in calls()[once:]} == {"0.2"} and Path("fits.log").read_text() == "x"


def test_an_edit_to_the_data_a_loader_a_forecaster_or_a_method_gives_fresh_results(work):
    loader = """
        import pandas as pd, trueband as tb
        tb.dataset("d")(lambda: 1 * pd.read_csv("s.csv", index_col=0, parse_dates=True))
        """
    frame = work.series(steps=300)
    work.write("datasets.py", loader)
    work.write("methods/last.py", FORECASTER)
    work.logged_method("flat")

    def edit(path, old, new):
        work.write(path, Path(path).read_text().replace(old, new))

    edits = [
        lambda: None,
        lambda: work.series(y=frame["y"] + 9 * (frame.index == 299)),
        lambda: edit("datasets.py", "1 *", "2 *"),
        lambda: edit("methods/last.py", "[-1]", "[0]"),
        lambda: edit("methods/flat.py", "2 + lr", "3 + lr"),
    ]
    scores = set()
    for change in edits:
        change()
        scores.add(work.rows(dataset="d", forecasters="last", methods="flat")[0]["interval_score"])
    assert len(scores) == len(edits)


def test_a_failure_is_not_cached(work):
    work.series(steps=300)
    work.logged_method("flaky", "Path('needed').read_text()")
    assert work.run(methods="flaky").code == 1
    Path("needed").touch()
    assert work.run(methods="flaky").code == 0


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-12] + b"\x55" + data[-11:]],
    ids=["emptied", "cut short", "one byte"],
)
def test_damaged_cache_entries_and_results_are_made_again(work, damage):
    work.series()
    work.rows()
    before = work.figures()
    for path in [*Path("results/.cache").iterdir(), Path("results/x.pkl")]:
        path.write_bytes(damage(path.read_bytes()))
    finished = work.run()
    assert finished.code == 0 and "from the cache" not in finished.out and work.figures() == before


def test_a_rerun_with_nothing_changed_loads_no_compiled_code(work):
    work.series()

    def loads_code(*options):
        command = [sys.executable, "-m", "trueband", "run", "x.yaml", *options]
        done = subprocess.run(
            command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, capture_output=True, text=True, check=True
        )
        return "[cache]" in done.stdout

    work.rows()
    assert not loads_code() and loads_code("--force")
