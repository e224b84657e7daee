import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trueband.harness.results import read_result, write_result
from trueband.support.errors import InputError

SAMPLE = Path(__file__).with_name("sample_format_1.pkl")


def test_a_file_of_format_1_still_opens():
    result = read_result(SAMPLE)
    [case] = result["cases"]
    run, row = case["runs"][0], result["summary"][0]
    scored = slice(case["first_scored"], None)
    hits = (run["lower"] <= case["y"]) & (case["y"] <= run["upper"])
    assert (result["format"], result["task"], result["config"]["alpha"]) == (1, "online", 0.2)
    assert hits[scored].mean() == row["coverage"] == run["metrics"]["coverage"]
    assert case["time"][0] == np.datetime64("2020-01-01") and result["leaderboard"][0]["rank"] == 1


def test_a_result_opens_with_pickle_alone_and_its_reader_imports_nothing_heavy():
    code = (
        f"import pickle, sys; pickle.load(open({str(SAMPLE)!r}, 'rb')); assert 'trueband' not in sys.modules;"
        "import trueband.harness.results; assert not {'numba', 'pandas', 'joblib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pickle_that_calls_something_is_refused_before_it_does(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (tmp_path / "x.pkl").write_bytes(pickle.dumps({"format": 1, "summary": Touch()}))
    with pytest.raises(InputError, match="not plain data"):
        read_result(tmp_path / "x.pkl")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (SAMPLE.read_bytes()[:2000], "damaged"),
        (pickle.dumps({"format": 1, "y": np.array([None])}), "not plain data"),
        (pickle.dumps([1]), "not a trueband result"),
        (pickle.dumps({"format": 99}), "newer trueband"),
    ],
    ids=["empty", "cut short", "object array", "list", "newer"],
)
def test_a_file_that_cannot_be_a_result_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "x.pkl").write_bytes(content)
    with pytest.raises(InputError, match=f"x.pkl.*{cause}"):
        read_result(tmp_path / "x.pkl")


def test_a_result_that_could_not_be_read_back_is_not_written(tmp_path):
    with pytest.raises(TypeError, match="not plain data"):
        write_result(tmp_path / "x.pkl", {"summary": [], "where": tmp_path})
    assert list(tmp_path.iterdir()) == []


def repeated(part, times, depth):
    for _ in range(depth):
        part = [part] * times
    return part


def test_a_result_that_shares_a_few_parts_opens(tmp_path):
    result = read_result(SAMPLE)
    result |= {"cases": result["cases"] * 3, "summary": result["summary"] * 3}
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(result))
    assert len(read_result(tmp_path / "x.pkl")["cases"]) == 3


@pytest.mark.parametrize(
    "part",
    [repeated(1, 10, 9), repeated("x" * 50_000, 300, 2), repeated(np.zeros(5000), 300, 2)],
    ids=["lists", "text", "array"],
)
def test_a_small_file_that_would_be_huge_written_out_is_refused(tmp_path, part):
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(read_result(SAMPLE) | {"config": {"alpha": part}}))
    with pytest.raises(InputError, match=r"x\.pkl.*repeats its parts"):
        read_result(tmp_path / "x.pkl")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_plot_refuses_nested_shared_lists_within_a_gigabyte(tmp_path):
    result = read_result(SAMPLE)
    result["config"]["dataset"] = repeated(1, 10, 9)
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(result))
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30));"
        "from trueband.cli import main; main(['plot', 'x.pkl'])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "repeats its parts" in done.stderr


@pytest.mark.parametrize(
    ("start", "given", "stored"),
    [
        ("2024-06-01", None, None),
        ("2024-06-01", "Europe/Paris", "Europe/Paris"),
        ("2024-10-20", "Europe/Paris", "UTC"),
    ],
)
def test_a_case_names_the_zone_of_its_times(work, start, given, stored):
    hours = pd.date_range(start, periods=400, freq="h", tz=given)
    work.series(ds=hours)
    work.rows(dataset={"path": "s.csv", "timezone": given}, forecasters="naive")
    [case] = work.result()["cases"]
    assert case["timezone"] == stored
    assert pd.Timestamp(case["time"][0], tz=stored) == hours[0]
