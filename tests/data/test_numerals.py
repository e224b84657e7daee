import numpy as np
import pytest

from trueband.data.files.table import read_table
from trueband.support.errors import InputError

NAN = np.nan


def table(cells, separator=","):
    rows = (f'2024-01-{day:02}{separator}"{cell}"\n' for day, cell in enumerate(cells, 1))
    return f"date{separator}y\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1,5", "2", "-0,25"], ",", [1.5, 2, -0.25]),
        (["1.234,5", "1.234", "12"], ";", [1234.5, 1234, 12]),
        (["1,234.5", "1,234", "1,234,567"], ",", [1234.5, 1234, 1234567]),
        (["1\u00a0234,5", "2\u202f000", "3 000"], ";", [1234.5, 2000, 3000]),
        (["1'234.5", "12", "2\u2019000"], ";", [1234.5, 12, 2000]),
        (["12,34,567.5", "1,000", "5"], ",", [1234567.5, 1000, 5]),
        (["987", "1,012", "1,034"], ",", [987, 1012, 1034]),
        (["987", "1.012", "1.034"], ";", [987, 1012, 1034]),
        (["1.234", "5.678", "2"], ",", [1.234, 5.678, 2]),
        (["1,789", "1,799", "2"], ";", [1.789, 1.799, 2]),
        (["0.123", "1.234", "2.345"], ";", [0.123, 1.234, 2.345]),
        (["\u22121.5", "(2.5)", "3.5-", "+4"], ",", [-1.5, -2.5, -3.5, 4]),
        (["$1,200.50", "-$3", "($4.00)", "R$ 5"], ",", [1200.5, -3, -4, 5]),
        (["12,5 €", "3 €", "-1,25 €"], ";", [12.5, 3, -1.25]),
        (["1,234", "5,678"], ",", [1234, 5678]),
        ([" $1,200.50 ", " $-   ", "- €"], ",", [1200.5, 0, 0]),
        (["CHF 1'200.50", "CHF -3.00", "4"], ";", [1200.5, -3, 4]),
        (["1,5 kWh", "2 kWh", ""], ";", [1.5, 2, NAN]),
        (["-3°C", "2.5°C"], ",", [-3, 2.5]),
        (["5%", "6.5 %", "7%"], ",", [5, 6.5, 7]),
        (["1,5E+03", "2e-1", ",5"], ";", [1500, 0.2, 0.5]),
        (["\uff11\uff12.5", " 3 ", "4."], ",", [12.5, 3, 4]),
        (["1", "", "NA", "n/a", "#N/A", ".", "-", "NaN", "null", "2"], ",", [1, *[NAN] * 8, 2]),
        (["-99", "-80", "-60", "999", "800"], ",", [-99, -80, -60, 999, 800]),
    ],
)
def test_numbers_are_read_as_their_writer_meant(read, cells, separator, numbers):
    np.testing.assert_array_equal(read(table(cells, separator))["y"], numbers)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["1,234", "5,678"], "\t"), (["1.234", "5.678"], ";"), (["1.012", "987", "1.034"], "\t")],
)
def test_a_mark_that_reads_either_way_is_named_and_decimal_settles_it(read, cells, separator):
    with pytest.raises(InputError, match=rf"'{cells[0]}' \(line 2\).*--decimal"):
        read(table(cells, separator))
    readings = {read(table(cells, separator), decimal=mark)["y"].iloc[0] for mark in ".,"}
    assert readings == {float(cells[0].replace(",", ".")), float(cells[0].replace(cells[0][1], ""))}


def test_another_column_settles_the_decimal_mark(read):
    assert read("date\ty\tprice\n2024-01-01\t1.234\t2,5\n2024-01-02\t5.678\t3,5\n")["y"].tolist() == [
        1234,
        5678,
    ]


@pytest.mark.parametrize(
    "cell", ["?0.2", "<5", "#DIV/0!", "inf", "1e999", "7,5", "1.2K", "5%", "12\u00b9", "1-2", "0x10"]
)
def test_text_among_numbers_is_named_and_missing_settles_it(read, cell):
    text = table(["1.5", cell, "2.5", "3.5"])
    with pytest.raises(InputError, match=r"must hold numbers.*\(line 3\).*--missing"):
        read(text)
    for missing in (cell, "text"):
        np.testing.assert_array_equal(read(text, missing=missing)["y"], [1.5, NAN, 2.5, 3.5])


def test_a_likely_missing_code_is_not_taken_for_a_value_unasked(read):
    text = table(["330.1", "-999.90", "331.2"])
    with pytest.raises(InputError, match=r"-999.9 \(line 3\)"):
        read(text)
    np.testing.assert_array_equal(read(text, missing=-999.9)["y"], [330.1, NAN, 331.2])
    assert read(text, missing="none")["y"].iloc[1] == -999.9


def test_identifiers_stay_text_while_numbers_are_parsed(save):
    cells = read_table(save("state;country;size\n06;NA;1,5\n36;US;2\n"))
    values = {column: cells.values(column).tolist() for column in cells.columns}
    assert values == {"state": ["06", "36"], "country": ["NA", "US"], "size": [1.5, 2]}


@pytest.mark.parametrize(
    "cells", [["1 kWh", "2 MWh", "3 kWh"], ["1 kg", "2 kgf", "3 kg"], ["1", "2 mn", "3 mn"]]
)
def test_a_change_of_unit_is_named(read, cells):
    with pytest.raises(InputError, match=rf"'{cells[1]}' \(line 3\)"):
        read(table(cells))
