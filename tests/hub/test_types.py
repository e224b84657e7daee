"""Whole numbers stay whole, and Parquet gets the types that hubs expect."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import trueband as tb


@pytest.fixture
def counts(make_hub):
    forecasts, truth = make_hub(spread=4.2)
    return forecasts.round({"value": 0}), truth.round({"observation": 0})


def is_whole(frame):
    return frame["value"] % 1 == 0


def test_whole_forecasts_get_the_nearest_whole_quantiles(counts):
    forecasts, truth = counts
    ours = tb.calibrate_hub(forecasts, truth)
    # A shift of everything shifts the result, and takes it off the whole numbers.
    shifted = tb.calibrate_hub(
        forecasts.eval("value = value + 0.25"), truth.eval("observation = observation + 0.25")
    )
    assert is_whole(ours).all() and (ours["value"] != forecasts["value"]).mean() > 0.5
    assert (abs(shifted["value"] - 0.25 - ours["value"]) <= 0.5).all()


@pytest.mark.parametrize("whole_first", [True, False])
def test_each_forecast_decides_for_itself_so_later_rows_move_no_earlier_value(counts, whole_first):
    forecasts, truth = counts
    early = forecasts["reference_date"] <= "2022-04-02"
    whole = (early == whole_first) & (forecasts["location"] == "06")
    forecasts["value"] += 0.3 * (~whole & (forecasts["output_type_id"] == 0.9))
    ours = tb.calibrate_hub(forecasts, truth)
    assert is_whole(ours[whole]).all() and is_whole(ours[~whole]).mean() < 0.2
    pd.testing.assert_frame_equal(tb.calibrate_hub(forecasts[early], truth), ours[early], check_exact=True)


@pytest.mark.parametrize("kind", ["int64", "Int64"])
def test_a_column_of_integers_stays_one(counts, kind):
    forecasts, truth = counts
    if kind == "Int64":
        forecasts.loc[5, "value"] = np.nan
    given, expected = (each.astype({"value": kind}) for each in (forecasts, tb.calibrate_hub(*counts)))
    pd.testing.assert_frame_equal(tb.calibrate_hub(given[::-1], truth), expected[::-1])
    polars = pytest.importorskip("polars")
    assert tb.calibrate_hub(polars.from_pandas(given), truth).equals(polars.from_pandas(expected))


def test_files_of_whole_numbers_are_written_as_such(cli, counts):
    forecasts, truth = counts
    forecasts.astype({"value": "int32"}).to_parquet("in.parquet")
    forecasts.to_csv("in.csv", index=False)
    truth.to_csv("truth.csv", index=False)
    for suffix in ("csv", "parquet"):
        assert cli("calibrate", f"in.{suffix}", "--truth", "truth.csv", "--out", f"out.{suffix}").code == 0
    assert pd.read_csv("out.csv", dtype=str)["value"].str.isdigit().all()
    assert parquet.read_schema("out.parquet").field("value").type == pa.int32()


@pytest.mark.parametrize("style", [{"na_rep": "NA"}, {}, {"date_format": "%d/%m/%Y"}], ids=str)
def test_missing_cells_of_a_csv_file_become_nulls_in_typed_parquet_columns(cli, counts, style):
    forecasts, truth = counts
    peak = forecasts[:7].assign(target="peak", horizon=np.nan, target_end_date=pd.NaT)
    mean = forecasts[:1].assign(output_type="mean", output_type_id=np.nan)
    given = pd.concat([peak, mean, forecasts]).replace({"location": {"US": "NA"}})
    given.to_csv("in.csv", index=False, **style)
    truth.replace({"location": {"US": "NA"}}).to_csv("truth.csv", index=False)
    for out in ("out.parquet", "out.csv"):
        assert cli("calibrate", "in.csv", "--truth", "truth.csv", "--out", out).code == 0
    written = parquet.read_table("out.parquet")
    types = {name: written[name].type for name in ("horizon", "target_end_date", "reference_date")}
    assert types == {"horizon": pa.int32(), "target_end_date": pa.date32(), "reference_date": pa.date32()}
    assert [column.null_count for column in written.select(list(given))] == given.isna().sum().tolist()
    assert written["target_end_date"][8:].to_pylist() == forecasts["target_end_date"].dt.date.tolist()
    texts = (pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("in.csv", "out.csv"))
    pd.testing.assert_frame_equal(*(text.drop(columns="value") for text in texts))
