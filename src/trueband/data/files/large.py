"""A large CSV that a program wrote, whose dates and numbers are converted as it is read.

The usual reader holds the whole file, and then all of its cells as text. Here it sees only the first rows, to
find their types. If any later cell does not suit its type, the usual reader takes over and names the fault.
"""

import csv
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from trueband.data.files.cells import TIME_NAMES, key
from trueband.data.files.headers import find_header
from trueband.data.files.layout import find_table
from trueband.data.files.numbers import shown_mark
from trueband.data.files.options import ReadOptions
from trueband.data.files.sheets import block_size, delimited
from trueband.data.files.table import Table
from trueband.support.errors import InputError
from trueband.support.messages import Origin

LARGE_BYTES = 10_000_000
_HEAD_BYTES = 100_000
_WIDE_COLUMNS = 100
_TIMESTAMP = pa.timestamp("us")


def read_large_table(path: Path, options: ReadOptions) -> Table | None:
    """None for a small file, and for one with anything but a header and rows under it."""
    is_usual = not (options.missing or options.date_format or options.encoding or options.decimal == ",")
    with suppress(InputError, pa.ArrowException, csv.Error, OSError, UnicodeError):
        if is_usual and path.stat().st_size >= LARGE_BYTES:
            return _typed(path, options)
    return None


def _typed(path: Path, options: ReadOptions) -> Table | None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).rpartition(b"\n")[0].decode().encode()  # This checks that it is UTF-8.
    origin = Origin(str(path), "line", lambda row: row + 2)
    sheet = delimited(head, options, origin)
    first, _ = find_table(sheet)
    counts = dict.fromkeys(_columns_of_counts(Table(first, origin, options)), pa.int32())
    types = {name: counts.get(name) or _type_of(name, first[name], options) for name in first.column_names}
    # A second header or a row of notes does not suit these types, so it cannot pass as data.
    if not (counts or _TIMESTAMP in types.values()) or first.shape != sheet.cells[1:].shape:
        return None
    cells = pyarrow.csv.read_csv(
        pa.OSFile(str(path)),
        pyarrow.csv.ReadOptions(
            column_names=first.column_names, skip_rows=1, block_size=block_size(len(types))
        ),
        pyarrow.csv.ParseOptions(delimiter=sheet.separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    has_same_start = cells[: len(first)].equals(first.cast(cells.schema))
    if not (has_same_start and all(map(_is_plain, cells.columns))) or cells[0].null_count:
        return None
    options = replace(options, decimal=".") if pa.float64() in types.values() else options
    return Table(cells, origin, options, sheet.separator)


def _columns_of_counts(first: Table) -> list[str]:
    """The many columns of a wide table such as daily sales, if they hold whole numbers and are not years."""
    header = find_header(first) if len(first.columns) >= _WIDE_COLUMNS and not first.options.y else None
    if not (header and header.has_series_in_rows) or any(map(str.isdecimal, header.labels)):
        return []
    with suppress(pa.ArrowInvalid):
        first.cells.select(list(header.labels)).cast(pa.schema(dict.fromkeys(header.labels, pa.int32())))
        return list(header.labels)
    return []


def _type_of(name: str, cells: pa.ChunkedArray, options: ReadOptions) -> pa.DataType:
    """Other whole numbers stay text, since they may be names such as 06."""
    is_id = key(name) in key(options.id or "") or key(name).endswith("id")
    with suppress(pa.ArrowInvalid):
        if key(name) in {*TIME_NAMES, "cutoff"}:
            return cells.cast(_TIMESTAMP).type
        if shown_mark(cells) == "." and not is_id:
            return cells.cast(pa.float64()).type
    return pa.string()


def _is_plain(column: pa.ChunkedArray) -> bool:
    """Whether no cell needs the usual reader: an absent time, a word such as NaN, or a line break in text."""
    if column.type == pa.float64():
        return pc.all(pc.is_finite(column)).as_py()
    if column.type == pa.string():  # A quotation mark that is never closed would swallow the rows after it.
        return not pc.any(pc.match_substring(column, "\n")).as_py()
    return column.type != _TIMESTAMP or not column.null_count
