import numpy as np
import pandas as pd
import pytest

import trueband as tb

RUN = ("calibrate", "in.csv", "--truth", "truth.csv", "--out", "out.csv")


@pytest.fixture
def files(make_hub, cli):
    """Both files, with the rows shuffled among those of other output types."""
    forecasts, truth = make_hub()
    others = forecasts[:9].assign(output_type="pmf", output_type_id="large, rising", value=0.25)
    forecasts = pd.concat([forecasts, others]).sample(frac=1, random_state=0).assign(model_id="007")
    forecasts.to_csv("in.csv", index=False)
    truth.to_csv("truth.csv", index=False)
    return forecasts, truth


def test_only_values_change_and_they_are_those_of_the_function(cli, files):
    done = cli(*RUN)
    given, written = (pd.read_csv(name, dtype=str) for name in ("in.csv", "out.csv"))
    pd.testing.assert_frame_equal(written.assign(value=0), given.assign(value=0))
    expected = tb.calibrate_hub(*files)
    np.testing.assert_array_equal(written["value"].astype(float), expected["value"])
    before, after = (tb.score_hub(each, files[1]).iloc[1] for each in (files[0], expected))
    assert f"{before['wis']:.5g} -> {after['wis']:.5g}" in done.out
    assert f"{before['coverage_80']:.3f} -> {after['coverage_80']:.3f}" in done.out


def test_parquet_keeps_its_types(cli, make_hub):
    forecasts, truth = make_hub()
    forecasts = forecasts.assign(reference_date=forecasts["reference_date"].dt.date)
    forecasts.to_parquet("in.parquet")
    truth.to_parquet("truth.parquet")
    assert cli("calibrate", "in.parquet", "--truth", "truth.parquet", "--out", "out.parquet").code == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), tb.calibrate_hub(forecasts, truth))


def test_semicolons_and_decimal_commas_give_the_clean_result(cli, make_hub, tmp_path):
    results = []
    for style in ({}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}):
        for frame, name in zip(make_hub(), ("in.csv", "truth.csv"), strict=True):
            frame.to_csv(name, index=False, **style)
        results.append((cli(*RUN).out, (tmp_path / "out.csv").read_text()))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("calibrate", "in.csv", "--out", "out.csv"), "--truth FILE"),
        ((*RUN, "--level", "80", "--lower", "0", "--set", "lr=1"), "Leave out --level, --lower, --set"),
        ((*RUN, "--state", "out.csv"), "a file of its own"),
        ((*RUN[:-1], "truth.csv"), "a file of its own"),
        ((*RUN[:-1], "in.csv"), "a file of its own"),
        (("calibrate", "truth.csv", "--truth", "in.csv", "--out", "out.csv"), "named 'output_type'"),
        (("calibrate", "in.csv", "--truth", "absent.csv", "--out", "out.csv"), "absent.csv"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, files, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli(*arguments)
    assert done.code == 2 and message in " ".join(done.err.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_bad_cell_is_named_by_its_line_in_the_file(cli, files):
    forecasts = files[0].astype({"output_type_id": str}).reset_index(drop=True)
    forecasts.loc[700, ["output_type", "output_type_id"]] = "quantile", "50"
    forecasts.to_csv("in.csv", index=False)
    assert "'50' (line 702)" in " ".join(cli(*RUN).err.split())
