"""A large file is read by a quicker way, which must give just what the usual one gives."""

import numpy as np
import pandas as pd
import pytest

from trueband.data.files import large
from trueband.data.series import ReadOptions, read_series
from trueband.support.errors import InputError

DAYS = pd.date_range("2020-01-01", periods=60)
CLEAN = "unique_id,ds,y,forecast,units,note\n" + "".join(
    f"{name},{day:%F},{y:.2f},{y:.1f},{at},{'été' * (at % 2)}\n"
    for name in ("06", "7")
    for at, (day, y) in enumerate(zip(DAYS, np.random.default_rng(0).normal(size=60), strict=True))
)
# What follows the first rows, and whether the quicker way can still read the file.
ENDINGS = {
    "nothing": ("", True),
    "a blank outcome": ("7,2020-03-01,,1.5,1,\n", True),
    "a code for a missing value": ("7,2020-03-01,-999.9,1.5,1,\n", True),
    "a repeated day": ("7,2020-02-29,1.5,1.5,1,\n", True),
    "NA": ("7,2020-03-01,NA,1.5,1,\n", False),
    "NaN": ("7,2020-03-01,NaN,1.5,1,\n", False),
    "infinity": ("7,2020-03-01,inf,1.5,1,\n", False),
    "a word": ("7,2020-03-01,closed,1.5,1,\n", False),
    "grouped digits": ('7,2020-03-01,"1,234.5",1.5,1,\n', False),
    "a day that does not exist": ("7,2020-02-30,1.5,1.5,1,\n", False),
    "an offset": ("7,2020-03-01T00:00+01:00,1.5,1.5,1,\n", False),
    "an open quotation mark": ('7,2020-03-01,1.5,1.5,1,"a\n7,2020-03-02,1.5,1.5,1,\n', False),
    "a total": ("Total,,100.5,100.5,1,\n", False),
    "empty lines": ("\n\n", False),
    "a second table": ("\nshop,day,cost\na,2020-01-01,1\na,2020-01-02,2\n", False),
}
FILES = {name: ((CLEAN + ending).encode(), is_quick) for name, (ending, is_quick) in ENDINGS.items()} | {
    "tabs and Windows line ends": (CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-8-sig"), True),
    "a title": (f"Sales\n{CLEAN}".encode(), False),
    "no header": (CLEAN.partition("\n")[2].encode(), False),
    "a late letter of Windows 1252": (
        (CLEAN.replace("é", "e") + "7,2020-03-01,1,1,1,é\n").encode("cp1252"),
        False,
    ),
    "UTF-16": (CLEAN.encode("utf-16"), False),
}


def outcome(path, options=None):
    try:
        return {name: frame.to_csv() for name, frame in read_series(path, options).items()}
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("form", FILES)
def test_the_series_or_the_refusal_do_not_depend_on_the_size_of_a_file(save, monkeypatch, form):
    content, is_quick = FILES[form]
    usual = outcome(path := save(content))
    monkeypatch.setattr(large, "LARGE_BYTES", 0)
    monkeypatch.setattr(large, "_HEAD_BYTES", 1000)
    assert (large.read_large_table(path, ReadOptions()) is not None) == is_quick
    assert outcome(path) == usual


SALES = "id,store," + ",".join(f"d_{day}" for day in range(1, 121)) + "\n"
SALES += "".join(
    f"item {row},0{row % 3}," + ",".join(map(str, range(row, row + 120))) + "\n" for row in range(9)
)
WIDE_ENDINGS = {
    "nothing": ("", True),
    "a short series": ("new,01," + "," * 60 + "1,,3" + "," * 57 + "\n", True),
    "a total": ("Total,," + "9," * 119 + "9\n", True),
    "a fraction": ("new,01," + "1.5," * 119 + "1\n", False),
    "NA": ("new,01," + "NA," * 119 + "1\n", False),
    "an empty row": ("," * 121 + "\n", False),
    "a second table": (SALES, False),
}


@pytest.mark.parametrize("form", WIDE_ENDINGS)
def test_a_wide_file_of_counts_gives_the_same_series_and_long_table_at_any_size(save, monkeypatch, form):
    ending, is_quick = WIDE_ENDINGS[form]
    path = save(SALES + ending)
    usual = outcome(path), outcome(path, ReadOptions(freq="1"))
    monkeypatch.setattr(large, "LARGE_BYTES", 0)
    monkeypatch.setattr(large, "_HEAD_BYTES", 3000)
    assert (large.read_large_table(path, ReadOptions()) is not None) == is_quick
    assert (outcome(path), outcome(path, ReadOptions(freq="1"))) == usual
