import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from trueband.data.files import compression as packing
from trueband.data.files.table import read_table
from trueband.data.series import ReadOptions, read_series
from trueband.support.errors import InputError

ROWS = "2024-01-01,1.5\n2024-01-02,2.5\n2024-01-03,4\n"
CLEAN = "date,y\n" + ROWS


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


SAME_AS_CLEAN = {
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "end-of-file mark": CLEAN + "\x1a",
    "pipes": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": '"date", "y"\n"2024-01-01", "1.5"\n"2024-01-02", "2.5"\n"2024-01-03", "4"\n',
    "padded header in capitals": " DATE , Y \n" + ROWS,
    "no header": ROWS,
    "title but no header": "Sales\n" + ROWS,
    "title with commas": "Sales, by day, 2024\n\n" + CLEAN,
    "title with an apostrophe": "Ann's shop, Bob's figures\n" + CLEAN,
    "export details": "Exported,2024-05-01\nRows,3\nSource,Bank\n" + CLEAN,
    "a small table above": "latitude,longitude,elevation\n52.5,13.4,38\n\n" + CLEAN,
    "long preamble": "# note 1, of many\n" * 300 + CLEAN,
    "commented header": "# date,y\n" + ROWS,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": "date,y\n(UTC),kWh\n" + ROWS,
    "group names": "When,How much\n" + CLEAN,
    "empty rows": "\n\ndate,y\n\n2024-01-01,1.5\n  \n,\n2024-01-02,2.5\n2024-01-03,4\n,\n\n",
    "separator at each end": CLEAN.replace("\n", ",\n"),
    "separator after data only": "date,y\n" + ROWS.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "total": CLEAN + "Total,8\n",
    "total with a year": CLEAN + "Total 2024,8\n",
    "total set apart": CLEAN + ",\n,8\n",
    "total without a label": CLEAN + ",8\n",
    "grand total": CLEAN + "Grand Total,8\n",
    "total first": "date,y\nTotal,8\n" + ROWS,
    "total first, labelled aside": "Date,y\n,8,Grand total\n" + ROWS.replace("-", ""),
    "subtotals": CLEAN.replace("2024-01-02", "January Total,1.5\n2024 Total,1.5\n2024-01-02"),
    "notes below": CLEAN + "\nSource: Bureau, 2024, table 3\nDownloaded,2024-05-01\n",
    "two files joined": CLEAN.replace("2024-01-03", "date,y\n2024-01-03"),
    "row numbers": ",date,sales\n0,2024-01-01,1.5\n1,2024-01-02,2.5\n2,2024-01-03,4\n",
    "newest first": "date,y\n" + "".join(reversed(ROWS.splitlines(keepends=True))),
    "short rows": "date,y,note\n2024-01-01,1.5\n2024-01-02,2.5,late\n2024-01-03,4\n",
    "line break in a cell": 'date,y,note\n2024-01-01,1.5,"a\nb"\n2024-01-02,2.5,\n2024-01-03,4,"c\n"\n',
    "semicolons in a cell": "date,y,tags\n" + ROWS.replace("\n", ',"a;b"\n'),
    "a remark beside the table": "date,y,\n2024-01-01,1.5,\n2024-01-02,2.5,check\n2024-01-03,4,\n",
    "Markdown": "| date | y |\n|---|---|\n" + "".join(f"| {r.replace(',', ' | ')} |\n" for r in ROWS.split()),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(table=CLEAN),
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-32")},
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_an_ordinary_form_gives_the_clean_series(read, form):
    frame = read(SAME_AS_CLEAN[form])
    assert list(frame.index) == list(pd.date_range("2024-01-01", periods=3))
    assert frame["y"].tolist() == [1.5, 2.5, 4]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *[
            (name, "cp1252")
            for name in ("Größe", "Température °C", "Año Último", "£ sales", "€", "São Paulo")
        ],
        *[(name, "utf-8") for name in ("é", "µg/m³", "売上", "✅ 93 ℃ ㎡", "Sprzedaż")],
        ("売上", "utf-16"),
    ],
)
def test_a_name_survives_its_encoding(save, name, encoding):
    assert read_table(save(f"date,{name}\n{ROWS}".encode(encoding))).columns == ["date", name]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("days", [1, 3])
def test_a_sign_in_every_row_does_not_change_the_encoding(save, encoding, days):
    text = "day;shop;y\n" + "".join(f"2024-01-0{day + 1};À \u2013 Ñ;1,5\u00a0€\n" for day in range(days))
    table = read_table(save(text.encode(encoding)))
    assert (table.text("shop")[0].as_py(), table.numbers("y")[0]) == ("À \u2013 Ñ", 1.5)


def test_utf_16_without_its_mark_needs_its_name(read):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode("utf-16-le"))
    assert read(CLEAN.encode("utf-16-le"), encoding="utf-16-le")["y"].tolist() == [1.5, 2.5, 4]


def test_one_accent_deep_in_a_long_file_is_decoded(save):
    text = "t,y,town\n" + "".join(f"{t},1,{'Genève' if t == 7777 else 'Bern'}\n" for t in range(20_000))
    for encoding in ("utf-8", "cp1252"):
        assert read_table(save(text.encode(encoding))).text("town")[7777].as_py() == "Genève"


def test_a_stated_encoding_and_separator_are_used(save):
    path = save(f"date,Sprzedaż\n{ROWS}".replace(",", "~").encode("cp1250"))
    assert read_table(path, ReadOptions(encoding="windows-1250", separator="~")).columns == [
        "date",
        "Sprzedaż",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("date,y,tags\n" + ROWS.replace("\n", ",a;b\n"), "--separator"),
        ("y\n1,5\n2,5\n3,25\n", "line 2 has more cells than the header.*decimal comma"),
        ("date,y\n", "no rows of data"),
        (bytes(range(256)) * 4, "table.csv"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        (b"PAR1 cut short", "cannot be read"),
        (b"\xd0\xcf\x11\xe0 cut short", "cannot be read"),
        (zipped(a=CLEAN, b=CLEAN), "'a', 'b'"),
        (CLEAN + "2024-01-04,1,234.5\n", "line 5 has more cells than the header"),
        ("date,y\n2024-01-01,1,5\n2024-01-02,2,5\n", "line 2 has more cells than the header"),
        ('date,y,note\n2024-01-01,1,"oops\n2024-01-02,2,\n2024-01-03,3,\n', "line 2 is never closed"),
        (CLEAN + "2024-O1-04,5\n", r"'2024-O1-04' \(line 5\)"),
        (CLEAN + ",5\n", r"'' \(line 5\)"),
        (CLEAN + "\n2024-O1-04,5\n", r"'2024-O1-04' \(line 6\)"),
        ("date,y\n2023-12-3l,5\n" + ROWS, r"\(line 2\)"),
        ("date,y\n2023-12-31,about 5\n" + ROWS, r"'about 5' \(line 2\)"),
        ("y\nabout 5\n1\n2\n3\n", r"'about 5' \(line 2\)"),
        ('Title\n\ndate,y,note\n2024-01-01,1,"a\nb"\n\n2024-01-02,x,\n2024-01-03,3,\n', r"'x' \(line 7\)"),
        ("date,y,y\n2024-01-01,1,2\n2024-01-02,3,4\n", r"'y \(column 2\)', 'y \(column 3\)'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_faulty_file_is_refused_by_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_columns_lined_up_with_spaces_are_read_when_told(read):
    assert read("  t     y \n  1   1.5\n  2  12.5\n", separator="space")["y"].tolist() == [1.5, 12.5]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read"):
        read_series(tmp_path / "absent.csv")


def test_an_empty_line_in_a_single_column_is_a_missing_value(read):
    np.testing.assert_array_equal(read("y\n1\n\n3\n4\n\n")["y"], [1, np.nan, 3, 4])


def test_a_workbook_is_read_past_its_notes_and_its_rows_are_named(read):
    days = pd.date_range("2024-01-01", periods=3).to_pydatetime()
    rows = [["Sales"], [], ["Day", "Sold"], *map(list, zip(days, [987, 1.234, 2.345], strict=True))]
    assert read(workbook(notes=[["About these figures"]], data=rows))["y"].tolist() == [987, 1.234, 2.345]
    rows[4][1] = "closed"
    with pytest.raises(InputError, match=r"'closed' \(row 5\)"):
        read(workbook(data=rows))


def test_a_workbook_with_two_tables_needs_a_sheet(read):
    book = workbook(north=[["y"], [1], [2]], south=[["y"], [3], [4]])
    with pytest.raises(InputError, match=r"'north', 'south'.*--sheet"):
        read(book)
    assert read(book, sheet="South")["y"].tolist() == [3, 4]


@pytest.mark.parametrize("kind", ["datetimes", "zoned", "dates", "periods"])
def test_a_parquet_index_is_the_time_and_cells_may_be_quantiles(read, kind):
    days = pd.date_range("2024-03-30", periods=3, tz="Europe/Paris" if kind == "zoned" else None)
    index = {"dates": days.date, "periods": days.tz_localize(None).to_period()}.get(kind, days)
    table = pd.DataFrame({"sales": np.float32([1, -999.99, 3]), "forecasts": [[0.0, 2.0]] * 3}, index)
    frame = read(table.to_parquet(), missing=-999.99)
    assert list(frame.index) == list(days)
    np.testing.assert_array_equal(frame["y"], [1, np.nan, 3])
    assert frame["forecasts"].iloc[2].tolist() == [0, 2]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, lambda raw: zipped(table=raw)])
def test_a_file_that_unpacks_beyond_the_limit_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr(packing, "MAX_UNPACKED", 1_000_000)
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read(pack(CLEAN.encode() + b"\n" * 2_000_000))


@pytest.mark.parametrize("cells", [["XFD1048576"], ["A1", "XFD1048576"], ["A1", "CA1000000"]])
def test_a_workbook_with_a_far_off_cell_is_refused(read, cells):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for cell in cells:
        book.active[cell] = 1
    book.save(buffer)
    with pytest.raises(InputError, match="limit is 50,000,000 cells"):
        read(buffer.getvalue())


def test_a_parquet_column_of_string_views_is_text(read):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"y": pa.array(["1", None, "3"], pa.string_view())}), buffer)
    np.testing.assert_array_equal(read(buffer.getvalue())["y"], [1, np.nan, 3])


def test_a_blank_cell_between_spaces_is_refused_but_a_short_last_row_is_not(read):
    text = "year    Q1    Q2    Q3    Q4  mean\n2022   1.5   2.5   3.5   4.5   3.0\n2023   5.5"
    assert read(text, separator="space")["y"].tolist() == [1.5, 2.5, 3.5, 4.5, 5.5]
    with pytest.raises(InputError, match="line 3 has blank cells"):
        read(text + " " * 21 + "5.5\n", separator="space")


def test_a_column_of_tensors_where_the_time_should_be_is_named(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.zeros((5, 2)))
    pq.write_table(pa.table({"a": tensors, "y": range(5)}), tmp_path / "table.parquet")
    with pytest.raises(InputError, match="'a' must hold single values"):
        read_series(tmp_path / "table.parquet")
