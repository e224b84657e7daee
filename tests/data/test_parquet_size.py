"""Small Parquet files that stand for gigabytes, beside real ones that pack very well."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from trueband import InputError
from trueband.data.files import compression as packing
from trueband.data.files.table import read_table

LONG = "x" * 100_000
DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}

PROGRAM = """
import pathlib, pyarrow, trueband
from trueband.data.files.table import read_table
for path in pathlib.Path().iterdir():
    try:
        read_table(path)
    except trueband.InputError as error:
        print(error)
print(pyarrow.default_memory_pool().max_memory())
"""


def parquet(column, groups=1, **options):
    """A file that holds the column once in each row group. Its footer repeats one group, which is quick."""
    file, notes = io.BytesIO(), []
    pq.write_table(pa.table({"y": column}), file, compression="zstd", metadata_collector=notes, **options)
    raw, footer, whole = file.getvalue(), io.BytesIO(), pq.read_metadata(file)
    for _ in range(groups - 1):
        whole.append_row_groups(notes[0])
    whole.write_metadata_file(footer)
    return raw[: -8 - int.from_bytes(raw[-8:-4], "little")] + footer.getvalue()[4:]


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


def one_list(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


def deep_lists(depth, rows):
    lists = pa.array(np.zeros(rows))
    for _ in range(depth):
        lists = pa.ListArray.from_arrays(np.arange(rows + 1), lists)
    return lists


def bombs():
    return {
        "rows": parquet(np.zeros(10**6), 400),
        "missing rows": parquet(pa.nulls(10**6, pa.float64()), 400),
        "flags": parquet(np.zeros(10**6, bool), 400),
        "categories": parquet(repeated(LONG, 20_000)),
        "texts in a dictionary": parquet(repeated(LONG, 20_000), store_schema=False),
        "texts in full": parquet([LONG] * 50, 400, use_dictionary=False),
        "texts that repeat the one before": parquet([LONG] * 200, 100, **DELTA),
        "texts of fixed size": parquet(pa.array([LONG.encode()] * 50, pa.binary(len(LONG))), 400),
        "texts in a record": parquet(pa.StructArray.from_arrays([repeated(LONG, 20_000)], ["a"])),
        "texts in a list": parquet(one_list(repeated(LONG, 20_000)), store_schema=False),
        "texts in a list that repeat": parquet(one_list([LONG] * 200), 100, **DELTA),
        "long lists": parquet(one_list(one_list(np.zeros(10**6))), 400),
        "deep lists": parquet(deep_lists(20, 50_000), 400),
        "missing lists of fixed size": parquet(pa.nulls(10, pa.list_(pa.float64(), 10**5)), 400),
        "such lists in a list": parquet(one_list(pa.nulls(10, pa.list_(pa.float64(), 10**5))), 400),
        "packed twice": gzip.compress(parquet(np.zeros(10**6), 400)),
    }


def test_every_kind_of_bomb_is_refused_in_little_memory(tmp_path):
    for name, raw in (files := bombs()).items():
        (tmp_path / name).write_bytes(raw)
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    *messages, peak = done.stdout.splitlines()
    assert {line.split(": it unpacks to more than")[0] for line in messages} == set(files)
    assert int(peak) < 200e6


@pytest.mark.parametrize(
    "options", [{}, {"use_dictionary": False}, DELTA | {"column_encoding": {"id": "DELTA_BYTE_ARRAY"}}]
)
def test_sparse_daily_sales_are_read_on_their_ratio_alone(tmp_path, monkeypatch, options):
    monkeypatch.setattr(packing, "MAX_PARQUET_UNPACKED", 0, raising=False)
    items, days = np.divmod(np.arange(400_000), 2000)
    sales = {
        "id": pa.array([f"FOODS_3_{item:03}_CA_1_evaluation" for item in range(200)]).take(items),
        "day": days.astype("datetime64[D]"),
        "y": np.random.default_rng(0).poisson(0.002, len(days)),
    }
    pq.write_table(pa.table(sales), tmp_path / "sales", compression="zstd", **options)
    assert read_table(tmp_path / "sales").cells.equals(pa.table(sales))


def test_a_damaged_footer_is_refused(tmp_path):
    optional, required = b"\x25\x02\x18\x01y", b"\x25\x00\x18\x01y"  # The column's entry in the schema.
    (tmp_path / "damaged").write_bytes(parquet([1.0, None]).replace(optional, required))
    with pytest.raises(InputError, match="histogram size mismatch"):
        read_table(tmp_path / "damaged")


def test_columns_of_every_layout_are_still_read(tmp_path):
    columns = {
        "map": pa.array([[("a", "b")], None], pa.map_(pa.string(), pa.string())),
        "record": [{"a": "b", "c": [1.0]}, None],
        "pair": pa.array([[1.0, 2.0]] * 2, pa.list_(pa.float64(), 2)),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 3, 3))),
        "json": pa.array(["{}", None], pa.json_()),
        "view": pa.array(["a", None], pa.string_view()),
        "blank": pa.nulls(2, pa.string()),
        "y": [1.0, 2.0],
    }
    pq.write_table(pa.table(columns), tmp_path / "all")
    cells, stored = read_table(tmp_path / "all").cells, pq.read_table(tmp_path / "all")
    assert cells.drop_columns("view").equals(stored.drop_columns("view"))
    assert cells["view"].to_pylist() == ["a", None]
