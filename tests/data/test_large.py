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


def outcome(path):
    try:
        return {name: frame.to_csv() for name, frame in read_series(path).items()}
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
