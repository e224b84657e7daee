"""How much memory a Parquet file's table would take, found without building the table.

A run of equal values is stored once, and so is a text that many rows share. So a few kilobytes can stand for
gigabytes. The footer counts the values, but only a pass over shared texts can tell their length.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

_NUMBER_BYTES = 8  # Narrower numbers become 64-bit floats when they are used.
_SHARING_ENCODINGS = {"PLAIN_DICTIONARY", "RLE_DICTIONARY", "DELTA_BYTE_ARRAY"}
_NO_DICTIONARY_ENCODINGS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # pyarrow spells these out.
_PAGE_COPIES = 4  # pyarrow holds about so many copies of a dictionary while it decodes it.


class _Unreadable(io.BytesIO):
    def read(self, size: int | None = -1) -> bytes:
        raise EOFError


def exceeds(raw: bytes, limit: int) -> bool:
    """Whether the table takes more than `limit` bytes. The count stops as soon as it does."""
    return any(total > limit for total in accumulate(_sizes(raw, limit)))


def _sizes(raw: bytes, limit: int) -> Iterator[int]:
    """The bytes that each piece of the table takes, starting with all that the footer shows."""
    file = ParquetFile(pa.BufferReader(raw))
    # Asking about a damaged column aborts the process, while starting to read it raises an error. So a read
    # is started first. It looks at every column's entry in the footer, and is stopped before any data.
    with suppress(EOFError):
        ParquetFile(_Unreadable(raw), metadata=file.metadata, pre_buffer=True).read(use_threads=False)
    nestings = [each for field in file.schema_arrow for each in _nestings(field.type)]
    shared = []
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        for at, (slots, ragged) in enumerate(nestings):
            column, chunk = file.schema.column(at), group.column(at)
            # A missing list of fixed size is stored as one value, but takes all its slots when it is read.
            values = max(chunk.num_values, slots * (chunk.num_values if ragged else group.num_rows))
            # Each level of lists keeps an offset, at most one for each value.
            yield values * (max(column.length, _NUMBER_BYTES) + _NUMBER_BYTES * column.max_repetition_level)
            if chunk.physical_type == "BYTE_ARRAY":
                shares = not _SHARING_ENCODINGS.isdisjoint(chunk.encodings)
                yield chunk.total_uncompressed_size * (_PAGE_COPIES if shares else 1)
                shared += [(number, at, chunk, group.num_rows)] * shares

    coded = ParquetFile(pa.BufferReader(raw), read_dictionary=range(len(nestings)))
    for number, at, chunk, rows in shared:
        if _NO_DICTIONARY_ENCODINGS.isdisjoint(chunk.encodings):
            reader, batch_rows = coded.reader, 1 << 20
        else:
            # No text is longer than its chunk, and a row may hold all the values that the others do not.
            largest_row = chunk.total_uncompressed_size * (chunk.num_values - rows + 1)
            if largest_row > limit:
                yield largest_row
            reader, batch_rows = file.reader, limit // (16 * largest_row + 1) + 1
        for batch in reader.iter_batches(batch_rows, [number], [at], use_threads=False):
            yield _text_bytes(batch.column(0))


def _nestings(kind: pa.DataType, slots: int = 1, ragged: bool = False) -> list[tuple[int, bool]]:
    """For each stored column of a type: the product of its fixed list sizes, and whether any list varies."""
    kind = getattr(kind, "storage_type", kind)
    if not kind.num_fields:
        return [(slots, ragged)]
    slots *= getattr(kind, "list_size", 1)
    ragged |= not (pa.types.is_struct(kind) or pa.types.is_fixed_size_list(kind))
    return [each for at in range(kind.num_fields) for each in _nestings(kind.field(at).type, slots, ragged)]


def _text_bytes(array: pa.Array) -> int:
    """The size of one stored column once its texts are spelt out."""
    while array.type.num_fields:
        array = array.field(0) if pa.types.is_struct(array.type) else array.values
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py()
    return array.nbytes
