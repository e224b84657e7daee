"""The sheet of a workbook that holds its table, as rows of text."""

import io
import re
import warnings
import zipfile
import zlib
from functools import reduce
from itertools import chain

from trueband.data.files.compression import ZIP
from trueband.support.errors import unknown
from trueband.support.messages import Origin, names, option, quoted

MAX_CELLS = 50_000_000  # From A1 to the last cell, empty ones included.


def workbook_rows(raw: bytes, sheet: str | None, origin: Origin) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = {}
    try:
        if raw.startswith(ZIP):
            _check_unopened(zipfile.ZipFile(io.BytesIO(raw)), origin)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        named = [title for title in book.sheet_names if title.casefold() == str(sheet).casefold()]
        if sheet and not named:
            raise origin.error(str(unknown("sheet", sheet, book.sheet_names)))
        for title in named or book.sheet_names:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                page = book.get_sheet_by_name(title)
            last_row, last_column = page.end or (0, 0)
            _check_size(last_row + 1, last_column + 1, origin)
            sheets[title] = page.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise origin.error(f"cannot be read as a workbook: {quoted(error)}.") from None
    # A sheet of notes holds nothing but text.
    tables = [title for title in sheets if any(not isinstance(cell, str) for cell in chain(*sheets[title]))]
    tables = tables or [title for title in sheets if sheets[title]]
    if not tables:
        raise origin.error("the workbook is empty.")
    if len(tables) > 1:
        raise origin.error(f"the sheets {names(tables)} all hold data. Name one with {option('sheet')}.")
    return [[_cell_text(cell) for cell in row] for row in sheets[tables[0]]]


def _check_unopened(archive: zipfile.ZipFile, origin: Origin) -> None:
    """An open .xlsx sheet takes memory for every cell up to its last, so a far-off one is sought first."""
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
        # A cell that has only a format closes its own tag, and takes no memory.
        cells = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>', archive.read(name))
        letters = {column for column, _ in cells}
        columns = (reduce(lambda number, letter: 26 * number + letter - 64, each, 0) for each in letters)
        _check_size(int(cells[-1][1]) if cells else 0, max(columns, default=0), origin)


def _check_size(rows: int, columns: int, origin: Origin) -> None:
    if rows * columns > MAX_CELLS:
        raise origin.error(
            f"a sheet reaches row {rows:,} and column {columns:,}, and the limit is {MAX_CELLS:,} cells. "
            "Delete any stray cell out there."
        )


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal shows that the point in 1.234 does not mark thousands.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
