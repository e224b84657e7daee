import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from trueband.data.series import ReadOptions, read_series
from trueband.support.errors import InputError

DAYS = ["2024-01-01", "2024-01-02", "2024-01-03"]


def table(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def test_columns_get_their_roles_and_the_rest_are_kept(save):
    path = save(table(Date=DAYS, Sales=[1, 2, 3], Forecast=[2, 3, 4], note=list("abc")), "shop.csv")
    frame = read_series(path)["shop"]
    assert frame.to_dict("list") == {"y": [1, 2, 3], "forecast": [2, 3, 4], "note": list("abc")}


@pytest.mark.parametrize(
    ("columns", "message", "options"),
    [
        ({"date": DAYS, "a": [1, 2, 3], "b": [4, 5, 6]}, "'a', 'b'.*--y", {"y": "A"}),
        ({"date": DAYS, "a": ["1 kg", "2 kg", "3 kg"], "b": [1, 2, 3]}, "'a', 'b'.*--y", {"y": "b"}),
        ({"date": DAYS, "min": [1, 2, 3], "target": [4, 5, 6]}, "'min', 'target'", {"y": "min"}),
        ({"sent": DAYS[::-1], "paid": DAYS, "y": [1, 2, 3]}, "'sent', 'paid'.*--time", {"time": "paid"}),
        ({"a": [2024] * 3, "b": ["Jan", "Feb", "Mar"], "y": [1, 2, 3]}, "--time", {"time": "a, b"}),
    ],
)
def test_a_doubt_about_columns_lists_them_and_an_option_settles_it(read, columns, message, options):
    with pytest.raises(InputError, match=message):
        read(table(**columns))
    assert read(table(**columns), **options)["y"].tolist() == [1, 2, 3]


def test_a_misspelt_column_gets_the_nearest(read):
    with pytest.raises(InputError, match="Did you mean 'sales'"):
        read(table(date=DAYS, sales=[1, 2, 3]), y="sale")


def test_a_column_passed_over_does_not_keep_its_role(read):
    frame = read(table(date=DAYS, y=[0] * 3, forecast=[0] * 3, a=[1] * 3, b=[2] * 3), y="a", forecast="b")
    assert frame.iloc[0].to_dict() == {"y": 1, "forecast": 2, "y (unused)": 0, "forecast (unused)": 0}


def test_last_rows_without_an_outcome_are_kept(read):
    assert read("ds,y,forecast\n2024-01-01,1,1\n2024-01-02,,2\n2024-01-03,,\n").shape == (3, 2)


def test_several_series_need_their_id_which_stays_text(save):
    path = save(table(state=["06", "NA"] * 3, date=np.repeat(DAYS, 2), y=range(6)))
    with pytest.raises(InputError, match="--id"):
        read_series(path)
    series = read_series(path, ReadOptions(id="state"))
    assert {name: frame["y"].tolist() for name, frame in series.items()} == {"06": [0, 2, 4], "NA": [1, 3, 5]}


@pytest.mark.parametrize("time", [None, "date"])
def test_the_one_column_of_names_that_tells_each_dates_rows_apart_is_the_id(save, time):
    rows = {"date": np.repeat(DAYS, 2), "shop": ["north", "south"] * 3, "unit": "kg", "y": range(6)}
    series = read_series(save(table(**rows)), ReadOptions(time=time))
    assert {name: frame["y"].tolist() for name, frame in series.items()} == {
        "north": [0, 2, 4],
        "south": [1, 3, 5],
    }
    (summed,) = read_series(save(table(**rows)), ReadOptions(repeats="sum")).values()
    assert summed["y"].tolist() == [1, 5, 9]
    for doubt in ({"town": ["Ely", "Rye"] * 3}, {"shop": list("abcdef")}):
        with pytest.raises(InputError, match="--id"):
            read_series(save(table(**rows | doubt)))


def test_counters_and_fixed_labels_are_not_outcomes_but_a_constant_may_be(read):
    rows = {
        "#": range(30),
        "date": pd.date_range("2024", periods=30),
        "latitude": 40.7,
        "heat": range(0, 60, 2),
    }
    assert read(table(**rows))["y"].iloc[-1] == 58
    with pytest.raises(InputError, match="'heat', 'rain'"):
        read(table(**rows, rain=5))


def test_ids_that_look_alike_are_one_series(save):
    path = save(table(unique_id=["Le Café", "Le\u00a0Café", "Le Cafe\u0301"], ds=DAYS, y=[1, 2, 3]))
    assert read_series(path)["Le Café"]["y"].tolist() == [1, 2, 3]


def test_a_sparse_series_takes_the_grid_of_the_others(save):
    days = pd.date_range("2024", periods=40)
    path = save(table(unique_id=["a"] * 40 + ["b"] * 5, ds=[*days, *days[[0, 2, 5, 9, 11]]], y=1))
    assert len(read_series(path)["b"]) == 12


def test_series_of_different_frequencies_each_keep_their_own(save):
    times = [
        *pd.date_range("2024", periods=400),
        *pd.date_range("2024", periods=6, freq="W"),
        pd.Timestamp("2024"),
    ]
    series = read_series(save(table(unique_id=["day"] * 400 + ["week"] * 6 + ["new"], ds=times, y=1.0)))
    assert [(len(frame), frame.index.freqstr) for frame in series.values()] == [
        (400, "D"),
        (6, "W-SUN"),
        (1, "D"),
    ]


@pytest.mark.parametrize(
    ("repeats", "value"), [("mean", 3), ("sum", 6), ("first", 4), ("last", 2), ("max", 4)]
)
def test_a_repeated_time_is_named_and_repeats_settles_it(read, repeats, value):
    text = table(date=[DAYS[0], DAYS[1], DAYS[1], DAYS[2]], y=[1, 4, 2, None])
    with pytest.raises(
        InputError, match=r"table\.csv: the time 2024-01-02 is repeated, on lines 3, 4.*--repeats"
    ):
        read(text)
    np.testing.assert_array_equal(read(text, repeats=repeats)["y"], [1, value, np.nan])


def test_freq_rows_makes_each_row_a_step_in_order_of_time(read):
    frame = read(
        table(time=["2024-01-05 09:30", "2024-01-02 16:00", "2024-01-02 09:31"], y=[3, 2, 1]), freq="rows"
    )
    assert frame["y"].tolist() == [1, 2, 3]
    assert frame["ds"].is_monotonic_increasing


@pytest.mark.parametrize(
    "options",
    [
        {"repeats": "avg"},
        {"decimal": ";"},
        {"timezone": "Paris"},
        {"encoding": "x"},
        {"separator": "ab"},
        {"date_format": "dayfirst"},
    ],
)
def test_a_bad_option_is_refused_with_its_value(options):
    with pytest.raises(InputError, match=repr(*options.values())):
        ReadOptions(**options)


def _saved_some_way(frame, random):
    """The frame as a file of a form chosen at random."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    frame = frame[:: pick(1, -1)]
    if (form := pick("parquet", "excel", *["text"] * 10)) != "text":
        buffer = io.BytesIO()
        (frame.to_parquet if form == "parquet" else frame.to_excel)(buffer)
        return buffer.getvalue()
    separator, marks, grouping = pick(*",;\t"), pick(",.", ".,", " ,", "'."), pick("", ",")
    day = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y|%m|%d")
    clock = pick(" %H:%M", " %I:%M:%S %p") if frame.index.hour.any() else ""
    clock = clock.replace(" ", "|", 1) if "|" in day else clock
    times = ["year", "month", "day", "time"][: 3 + bool(clock)] if "|" in day else ["date"]
    rows = [[pick(str.upper, str.title, " {} ".format)(name) for name in [*times, "Température", "forecast"]]]
    for time, values in zip(frame.index.strftime(day + clock), frame.to_numpy(), strict=True):
        cells = [f"{value:{grouping}.2f}".translate(str.maketrans(",.", marks)) for value in values]
        rows += [[*time.split("|"), *(cell.replace("nan", pick("", "NA")) for cell in cells)]]
        rows += [[]] * (random.random() < 0.03)
    rows = [*pick([], [["Report 7, final"], []]), *rows, *pick([], [[], ["Source: table 2"]])]
    text = io.StringIO()
    csv.writer(
        text, delimiter=separator, lineterminator=pick("\n", "\r\n", "\r"), quoting=pick(0, 1)
    ).writerows(rows)
    return pick(bytes, gzip.compress)(text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252")))


@pytest.mark.parametrize("seed", range(120))
def test_a_table_saved_in_any_supported_form_reads_back(read, seed):
    random = np.random.default_rng(seed)
    freq = random.choice(["D", "B", "W", "MS", "ME", "QS", "7h"])
    index = pd.date_range(
        pd.Timestamp("1990") + pd.Timedelta(days=random.integers(9000)), periods=60, freq=freq
    )
    values = random.normal(size=(60, 2)) * 10 ** random.integers(7)
    frame = pd.DataFrame(values.round(2), index, ["y", "forecast"])
    frame.iloc[random.choice(60, 3), 0] = np.nan
    absent = index[random.choice(range(1, 59), 3)]
    back = read(_saved_some_way(frame.drop(absent), random))
    frame.loc[absent] = np.nan
    assert back.index.freq == index.freq
    pd.testing.assert_frame_equal(back, frame, check_exact=True, check_index_type=False, check_dtype=False)


def test_several_id_columns_and_a_models_quantiles_are_told_from_the_outcome(save):
    rows = [f"{day},{shop},{item},5,4,3,7" for day in DAYS for shop in "ab" for item in (1, 2)]
    path = save("\n".join(["date,shop,item,sold,forecast,0.1,0.9", *rows]))
    frames = read_series(path, ReadOptions(id="shop, item"))
    assert list(frames) == ["a / 1", "a / 2", "b / 1", "b / 2"]
    assert frames["b / 2"][["y", "forecast"]].to_numpy().tolist() == [[5, 4]] * len(DAYS)


def test_forecasts_in_folds_are_refused_as_cutoffs_are(save):
    rows = [f"{day},5,4,{number // 3}" for number, day in enumerate(DAYS)]
    with pytest.raises(InputError, match="'fold' gives each forecast a cutoff"):
        read_series(save("\n".join(["date,y,forecast,fold", *rows])))


def test_a_clean_file_is_read_without_heavy_imports(save):
    code = "import sys; from trueband.data.series import *; read_series(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, save(table(ds=DAYS, y=1))], capture_output=True, check=True
    )
    assert not {b"numba", b"scipy", b"statsmodels", b"python_calamine", b"pooch"} & set(done.stdout.split())


AS_SAVED = {
    "champagne_sales.csv": (None, {}),
    "google_trends.csv": (None, {}),
    "wti_daily.csv": (None, {}),
    "montreal_bikes.csv": ("'Berri 1', 'Côte-Sainte-Catherine'", {"y": "Berri 1"}),
    "usd_brl.csv": ("'Último', 'Abertura'", {"y": "Último"}),
    "noaa_co2_weekly.csv": ("'average'", {"y": "average", "missing": -999.99}),
    "melbourne_min_temp.csv": (r"'\?0.2' \(line 567\), '\?0.8' \(line 568\), '\?0.1'", {"missing": "text"}),
    "ec2_latency.csv": ("2014-03-09 03:00:00.*lines 558 to 569", {"freq": "5min", "repeats": "mean"}),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_published_file_gives_its_known_reading(shared, name):
    folder, (message, options) = shared / "data" / "as-saved", AS_SAVED[name]
    known = pd.read_csv(folder / "EXPECTED.tsv", sep="\t", index_col="file").loc[name]
    if message:
        with pytest.raises(InputError, match=message):
            read_series(folder / name)
    (frame,) = read_series(folder / name, ReadOptions(**options)).values()
    assert (frame.index.freqstr, str(frame.index[0]), str(frame.index[-1])) == tuple(
        known[["freq", "first", "last"]]
    )
    assert (
        frame["y"].count() == known["rows"] - known[["missing_values", "extra_duplicates", "off_grid"]].sum()
    )
    assert frame["y"].mean() == pytest.approx(known["mean"], rel=2e-5)
