"""Arrays as short strings for a page."""

import base64
import zlib

import numpy as np


def encode_array(values: np.ndarray, bits: int | None = None) -> str:
    """The type, a colon, and the deflated bytes in Base64. `bits` rounds float32 to so many binary places.

    `unpack` in series.js reverses it.
    """
    if bits is not None:
        dropped = 23 - bits
        rounded = ((values.view(np.uint32) + (1 << dropped - 1)) >> dropped << dropped).view(np.float32)
        values = np.where(np.isfinite(values), rounded, values)
    # Store all first bytes, then all second bytes, and so on. The high bytes repeat, and so compress well.
    planes = values.astype(values.dtype.newbyteorder("<")).view(np.uint8).reshape(len(values), -1).T
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = compressor.compress(planes.tobytes()) + compressor.flush()
    return f"{values.dtype.name}:{base64.b64encode(deflated).decode()}"
