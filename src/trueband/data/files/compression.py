"""A file's bytes, unpacked if they are compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from trueband.support.errors import InputError
from trueband.support.messages import Origin, names

# A file may unpack to this many bytes, or to this many times its own size if that is more.
MAX_UNPACKED = 250_000_000
MAX_RATIO = 100
# The same for Parquet, which packs far better. Sparse daily sales come to 600 to 1, and a constant to 1,900.
MAX_PARQUET_UNPACKED = 100_000_000
MAX_PARQUET_RATIO = 1000

ZIP, PARQUET = b"PK\x03\x04", b"PAR1"
_OPENERS: dict[bytes, Callable] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def unpacked_limit(size: int) -> int:
    return max(MAX_UNPACKED, MAX_RATIO * size)


def parquet_limit(size: int) -> int:
    return max(MAX_PARQUET_UNPACKED, MAX_PARQUET_RATIO * size)


def read_unpacked(path: Path, origin: Origin) -> bytes:
    """The first bytes say how a file is packed, whatever its name. Workbooks and Parquet stay as they are."""
    try:
        raw = path.read_bytes()
        unpacked = _unpacked(raw, unpacked_limit(len(raw)), origin)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise origin.error(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if unpacked.startswith(PARQUET):
        from trueband.data.files.parquet_size import exceeds

        if exceeds(unpacked, limit := parquet_limit(len(raw))):
            raise too_large(limit, origin)
    return unpacked


def _unpacked(raw: bytes, limit: int, origin: Origin) -> bytes:
    for magic, opener in _OPENERS.items():
        if raw.startswith(magic):
            stream, unpacked = opener(io.BytesIO(raw)), io.BytesIO()
            while unpacked.write(stream.read(1 << 20)):  # In pieces, so as to stop at the limit.
                if unpacked.tell() > limit:
                    raise too_large(limit, origin)
            return unpacked.getvalue()
    return _unzipped(raw, limit, origin) if raw.startswith(ZIP) else raw


def _unzipped(raw: bytes, limit: int, origin: Origin) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(raw))
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise too_large(limit, origin)
    members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if {"[Content_Types].xml", "mimetype"} & set(members):
        return raw
    if len(members) != 1:
        raise origin.error(f"the archive holds {names(members)}. Unpack it and name one file.")
    return archive.read(members[0])


def too_large(limit: int, origin: Origin) -> InputError:
    return origin.error(
        f"it unpacks to more than {limit // 10**6:,} MB, which is the limit for a file of its size. "
        "If it is a real table, save it as a plain CSV."
    )
